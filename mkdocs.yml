site_name: dmp
site_description: Matrix profiles of long time series, on Dask

# The site opens from a folder, and loads nothing from the network.
use_directory_urls: false
theme:
  name: mkdocs
  highlightjs: false
markdown_extensions:
  - codehilite: { guess_lang: false, noclasses: true, pygments_style: friendly }

exclude_docs: |
  *.py
  __pycache__/
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Tasks:
      - Inputs: inputs.md
      - Joins: joins.md
      - Trees: trees.md
      - Streams: streams.md
      - Analysis: analysis.md
      - Plots: plots.md
  - At scale:
      - Clusters: clusters.md
      - The dashboard: dashboard.md
      - Faults: faults.md
      - Sizing: sizing.md
      - GPUs: gpus.md
      - Trees on GPUs: gpu-trees.md
  - Reference:
      - Python API: api.md
      - The command line: command-line.md
      - From STUMPY and SCAMP: switching.md
      - Limits: limits.md
      - The store: store.md
      - Benchmarks: benchmarks.md
  - Development:
      - Contributing: contributing.md
      - Architecture: architecture.md
      - CPU kernels: kernels.md
      - GPU kernels: gpu-kernels.md
