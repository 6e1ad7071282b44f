"""Mathematical constants and tables, worked out in fixed point to far more digits than floats."""

from functools import cache
from math import isqrt

BITS = 128
ONE = 1 << BITS
TABLE_STEPS = 128  # Of an octave, and of half a turn.


def _odd_series(top: int, bottom: int, sign: int) -> int:
    """The arctanh of a small fraction or, with a `sign` of -1, its arctan."""
    total, power, odd = 0, ONE * abs(top) // bottom, 1
    while power:
        total += sign ** (odd // 2) * (power // odd)
        power, odd = power * top**2 // bottom**2, odd + 2
    return total if top > 0 else -total


LN2 = 2 * _odd_series(1, 3, 1)
PI = 16 * _odd_series(1, 5, -1) - 4 * _odd_series(1, 239, -1)


def split(number: int, coarse_bits: int = BITS) -> tuple[float, float]:
    """Two doubles that add up to a number. The first has at most so many bits after the point."""
    high = (number >> (BITS - coarse_bits)) / 2**coarse_bits
    return high, (number - int(high * ONE)) / ONE


@cache
def powers_of_two() -> list[tuple[float, float]]:
    """Two to the power of each step of an octave."""
    root, powers = 2 * ONE, [ONE]
    for _ in range(TABLE_STEPS.bit_length() - 1):
        root = isqrt(root * ONE)
    while len(powers) < TABLE_STEPS:
        powers.append(powers[-1] * root >> BITS)
    return list(map(split, powers))


@cache
def logarithms(coarse_bits: int) -> list[tuple[float, float]]:
    """The logarithm of `TABLE_STEPS / n`, for each `n` within half an octave of `TABLE_STEPS`."""
    steps, table = TABLE_STEPS, [(0.0, 0.0)] * (2 * TABLE_STEPS)
    for n in range(int(steps * 0.7), int(steps * 1.43)):
        table[n] = split(2 * _odd_series(steps - n, steps + n, 1), coarse_bits)
    return table


@cache
def sines() -> list[tuple[float, float]]:
    """The sine of each step of a turn and a quarter."""
    twice_cosine = 0  # Of a right angle, which is then halved down to one step.
    for _ in range(TABLE_STEPS.bit_length() - 2):
        twice_cosine = isqrt((2 * ONE + twice_cosine) * ONE)
    rising = [0, isqrt(4 * ONE**2 - twice_cosine**2) // 2]
    while len(rising) < TABLE_STEPS // 2:
        rising.append((twice_cosine * rising[-1] >> BITS) - rising[-2])
    half = [*rising, ONE, *rising[:0:-1]]
    return list(map(split, [*half, *[-sine for sine in half], *rising]))
