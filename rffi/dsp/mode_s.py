"""Mode S replies: a preamble of four pulses, then 56 or 112 bits in pulse-position code that end in a CRC."""

CHIP_S = 0.5e-6
PREAMBLE_CHIPS = 16
PULSES = (0, 2, 7, 9)
"""The chips of the preamble that are on. A 1 is then a chip on and a chip off, and a 0 the reverse."""
SHORT_BITS, LONG_BITS = 56, 112
GENERATOR = 0x1FFF409
"""Of the 24-bit CRC."""
