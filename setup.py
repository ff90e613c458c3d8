"""What pyproject.toml cannot say: that graphs/ is installed as `dmp.graphs`.

The build ignores the symlink dmp/graphs, which a zip or Git on Windows turns into a text file.
"""

from setuptools import find_packages, setup

setup(
    packages=[
        *find_packages(include=["dmp", "dmp.*"], exclude=["dmp.graphs", "dmp.graphs.*"]),
        *(f"dmp.{name}" for name in find_packages(include=["graphs", "graphs.*"])),
    ],
    package_dir={"dmp.graphs": "graphs"},
)
