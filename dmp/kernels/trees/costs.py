"""What the work of trees costs, in pairs of the exact CPU kernel.

Counts decide between the engines and clocks do not, so that a job repeats on a busy machine and while it
compiles. The weights were measured on one AVX2 core, where a pair takes about 0.18 ns.
"""

# In each iteration: describing a row twice and merging it; picking, splitting and moving a landmark.
ROW, LANDMARK = 450.0, 3500.0
# A row against one window, by an FFT.
SCANNED = 70.0


def products(pairs: float, count: int) -> float:
    return pairs * 0.16 * (count + 9)


def features(windows: int, window: int, count: int) -> float:
    return windows * (250 + window * (2.5 + 0.15 * count))


def walks(count: int, steps: int, window: int) -> float:
    return count * (600 + 5.0 * window) + steps * 45.0


def distances(count: int, window: int) -> float:
    return count * (200 + 3.5 * window)
