"""Pages, in Bokeh. `page`, `findings`, `live` and `explorer` put the same `lines` together.

Nothing is imported here, since `cards` and `extremes` serve programs that never load Bokeh.
"""
