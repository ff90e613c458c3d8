"""CSV and other delimited text.

`lines` decodes it. From its first lines, `dialect` and `heading` find the `settings` with which `reader` has
pandas parse the rest. `feed` does the same for a stream, with the lines that `arrivals` gathers.
"""
