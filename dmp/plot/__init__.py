"""Pictures of a profile, in Bokeh. `dmp.plot.page` puts them together, reading a chunk at a time.

Nothing is imported here, since `cards` and `extremes` serve programs that never load Bokeh.
"""
