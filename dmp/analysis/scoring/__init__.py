"""Anomaly scores with no window given.

Each sensor, and each close relation between two, is a `channel`. It is seen in several `views`, whose
`distances` to what is usual are put on one scale by a `model`. `stretches` and `alerts` read the result.
"""
