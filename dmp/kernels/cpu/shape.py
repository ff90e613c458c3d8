"""The shape of the hot loops, which the CPU's registers decide."""

from dmp.kernels.vectors import REGISTER_BYTES

# A walk follows REGISTERS registers of neighbouring diagonals from each of BANDS rows, so that a load
# of column terms serves every band. Their product is the running bounds, and half of the CPU's
# registers: 16 with AVX-512 and NEON, 8 with AVX2.
BANDS = 4
REGISTERS = 2 if REGISTER_BYTES == 32 else 4
# Rounding is accounted for in legs of so many steps: a power of two. A longer leg costs less, but is
# wary of a loud stretch from further off, and makes a patch of many dimensions outgrow the cache.
LEG = 32
# The lanes of a band in fp32. It has half as many in fp64.
MAX_LANES = REGISTERS * REGISTER_BYTES // 4
# Steps that one test of their windows' common core can rule out. Hops of 8 are quicker in the hot loop,
# but let so many more pairs through that most real series run slower.
HOP = 4
