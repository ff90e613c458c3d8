"""The version of dmp, which stores record."""

__version__ = "0.1.0"
