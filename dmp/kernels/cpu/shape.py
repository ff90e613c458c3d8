"""The shape of the hot loops, which the CPU's registers decide."""

from dmp.kernels.vectors import REGISTER_BYTES

# A walk follows REGISTERS registers of neighbouring diagonals down STRIPS strips of rows, so that a load
# of column terms serves every strip. Their product is the running bounds, and half of the CPU's
# registers: 16 with AVX-512 and NEON, 8 with AVX2.
STRIPS = 4
REGISTERS = 2 if REGISTER_BYTES == 32 else 4
# Rounding is accounted for in legs of so many steps: a power of two. A longer leg costs less, but
# restarts further from a large value, and makes a patch of many dimensions outgrow the cache.
LEG = 32
# The lanes of a strip in fp32. It has half as many in fp64.
MAX_LANES = REGISTERS * REGISTER_BYTES // 4
# Steps that one test of their windows' overlap can rule out. Hops of 8 are quicker in the hot loop,
# but let so many more pairs through that most real series run slower.
HOP = 4


def tallest_strip(window: int) -> int:
    """Tall strips spread the cost of a walk's first dot product."""
    return min(max(4 * window, 1024), max(window, 8192))
