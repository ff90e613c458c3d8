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
  - Guide:
      - Anomalies, alerts and regimes: guide/findings.md
      - Recipes: guide/recipes.md
      - Reading your data: guide/inputs.md
      - Files, fleets and gaps: guide/recordings.md
      - Computing a profile: guide/joins.md
      - Finding patterns: guide/analysis.md
      - Motifs of long series: guide/exact.md
      - Plots: guide/plots.md
      - The explorer: guide/explorer.md
      - Trees: guide/trees.md
      - Streams: guide/streams.md
      - Clusters: guide/clusters.md
      - The dashboard: guide/dashboard.md
      - Sizing: guide/sizing.md
      - GPUs: guide/gpus.md
      - Faults: guide/faults.md
      - From STUMPY and SCAMP: guide/switching.md
  - Reference:
      - Python API: reference/api.md
      - The command line: reference/command-line.md
      - Join keywords: reference/joins.md
      - Input formats: reference/inputs.md
      - Findings: reference/findings.md
      - Analyses: reference/analysis.md
      - The store: reference/store.md
      - Limits: reference/limits.md
  - Internals:
      - Architecture: internals/architecture.md
      - Contributing: internals/contributing.md
      - CPU kernels: internals/kernels.md
      - Ruling pairs out: internals/pruning.md
      - GPU kernels: internals/gpu-kernels.md
      - How trees work: internals/trees.md
      - Trees on GPUs: internals/gpu-trees.md
      - How an append runs: internals/streams.md
      - Benchmarks:
          - Method: internals/benchmarks/index.md
          - The exact join: internals/benchmarks/exact.md
          - No profile: internals/benchmarks/questions.md
          - Trees: internals/benchmarks/trees.md
          - Streams: internals/benchmarks/streams.md
          - Analysis: internals/benchmarks/analysis.md
          - Findings: internals/benchmarks/findings.md
          - Recordings: internals/benchmarks/recordings.md
          - Reading files: internals/benchmarks/files.md
          - Stores: internals/benchmarks/stores.md
          - The explorer: internals/benchmarks/explorer.md
          - Large clusters: internals/benchmarks/scale.md
          - Faults: internals/benchmarks/faults.md
