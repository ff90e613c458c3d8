"""The dmp page on the Dask dashboard.

    client                       scheduler
    reporter ── a Report/s ──▶   board ──▶ page ──▶ browser
       ▲                           ▲
    sketch of the profile        finished tasks, which it tallies by tile and by worker

No job depends on any of it. A job imports only `report` and `reporter`, which load neither Bokeh nor
`distributed` until there is a cluster.
"""
