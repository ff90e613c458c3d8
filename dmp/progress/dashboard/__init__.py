"""The dmp page on the Dask dashboard.

    client                          scheduler
    publisher ── a snapshot/s ──▶   board ──▶ page ──▶ browser
       ▲                              ▲
    envelope of the profile         finished tasks, which it tallies by tile and by worker

No job depends on any of it. Only `page` and `panels` load Bokeh.
"""
