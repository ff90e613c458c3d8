"""The version of dmp, which stores record."""

__version__ = "0.2.0"
