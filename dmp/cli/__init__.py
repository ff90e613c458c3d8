"""The command line. It uses only the public names of dmp."""

from dmp.cli.commands import main

__all__ = ["main"]
