"""The shape of the hot loops, which the CPU's registers decide."""

from dmp.kernels.vectors import REGISTER_BYTES

# A walk follows REGISTERS registers of neighbouring diagonals from each of BANDS rows, so that a load
# of column terms serves every band. Their product is the running bounds, and half of the CPU's
# registers: 16 with AVX-512 and NEON, 8 with AVX2.
BANDS = 4
REGISTERS = 2 if REGISTER_BYTES == 32 else 4
# Steps between two additions of slack: a power of two. Each addition costs a quarter of a step, and a
# longer leg loosens the bound earlier before a loud stretch.
LEG = 32
# Missing windows on each side of a block, for lanes that hang over its edge.
MARGIN = REGISTERS * REGISTER_BYTES // 4
