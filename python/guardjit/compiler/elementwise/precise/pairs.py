"""Elementary functions as sums of two doubles, within about 0.01 of the last digit of one."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from guardjit.compiler.elementwise import constants
from guardjit.compiler.elementwise.constants import TABLE_STEPS
from guardjit.compiler.elementwise.series import Series, split_octave
from guardjit.compiler.elementwise.terms import FLOAT64, Term

_SHIFTER = 1.5 * 2**52  # Adding it rounds to an integer, which is left in the last bits.
_COARSE_BITS = 42  # So that an exponent times the logarithm of two, plus a table entry, is exact.

# Each is what follows the leading terms of the function, divided by the square of its operand.
_EXP = Series(lambda n: 1 / math.factorial(n + 2), -0.00271, 0.00271, 0, 4)
_LOG = Series(lambda n: -((-1) ** n) / (n + 2), -0.0056, 0.0056, 0, 7)
_SIN = Series(lambda n: -((-1) ** n) / math.factorial(2 * n + 3), 0, 0.000151, 0, 3)
_COS = Series(lambda n: -((-1) ** n) / math.factorial(2 * n + 2), 0, 0.000151, 0, 3)


class Pair(NamedTuple):
    high: Term
    low: Term

    def normalised(self) -> "Pair":
        """The rounded sum, and what the rounding lost."""
        total = self.high + self.low
        return Pair(total, self.high - total + self.low)


def _look_up(name: str, table: Sequence[tuple[float, float]], index: Term, ahead: int = 0) -> Pair:
    """One load for each lane, which is quicker than gathering the halves."""
    lanes, writer = index.lanes, index.lanes.writer
    start = writer.offset(writer.module.table(name, [x for row in table for x in row]), 16 * ahead)
    offsets = (index << 4).lane
    rows = [
        writer.let(f"load <2 x double>, ptr {writer.offset(start, offset.text)}, align 16")
        for offset in [lanes.element(offsets, lane) for lane in range(lanes.width)]
    ]
    halves, size = [rows[0::2], rows[1::2]], 2
    while size < lanes.width:
        kind, picks = f"<{size} x double>", list(range(2 * size))
        halves = [
            [lanes.shuffle(kind, half[i], half[i + 1], picks) for i in range(0, len(half), 2)]
            for half in halves
        ]
        size *= 2
    (even,), (odd,) = halves
    picks = [lane // 2 * 2 + lane % 2 * size for lane in range(size)]
    parts = [lanes.shuffle(f"<{size} x double>", even, odd, [p + k for p in picks]) for k in (0, 1)]
    return Pair(*[index.named(part, FLOAT64) for part in parts])


def exp(x: Term, correction: Term | None = None) -> tuple[Pair, Term]:
    """The exponential, of a magnitude up to 700, as a pair near one and a power of two."""
    step, fine_step = constants.split(constants.LN2 // TABLE_STEPS)
    shifted = x.fma(1 / step, _SHIFTER + 1023 * TABLE_STEPS)
    count = shifted - (_SHIFTER + 1023 * TABLE_STEPS)
    rest = count.fma(-step, x)  # Exact.
    fine = count * -fine_step if correction is None else count.fma(-fine_step, correction)
    whole = rest + fine
    base = _look_up("powers_of_two", constants.powers_of_two(), shifted.bits() & (TABLE_STEPS - 1))
    growth = _EXP.at(whole).fma(whole * whole, whole)
    scale = (shifted.bits("u") >> (TABLE_STEPS.bit_length() - 1) << 52).view(x.dtype)
    return Pair(base.high, growth.fma(base.high, base.low)).normalised(), scale


def log(x: Term) -> Pair:
    """The logarithm of a normal positive number."""
    count, near_one = split_octave(x)
    shifted = 1 / near_one + _SHIFTER / TABLE_STEPS
    inverse = shifted - _SHIFTER / TABLE_STEPS
    rest = near_one.fma(inverse, -1)  # Exact, as `inverse` is short.
    table = constants.logarithms(_COARSE_BITS)
    base = _look_up("logarithms", table, shifted.bits() & (len(table) - 1))
    coarse, fine = constants.split(constants.LN2, _COARSE_BITS)
    head = Pair(count.fma(coarse, base.high), rest).normalised()
    tail = _LOG.at(rest).fma(rest * rest, count.fma(fine, base.low) + head.low)
    return Pair(head.high, tail).normalised()


def sin(x: Term, quarter_turns: int) -> Pair:
    """The sine of a shifted angle. It is also off by up to `x / 2**104`."""
    step, fine_step = constants.split(constants.PI // TABLE_STEPS)
    shifter = _SHIFTER + quarter_turns * TABLE_STEPS // 2
    shifted = x.fma(1 / step, shifter)
    count, index = shifted - shifter, shifted.bits() & (2 * TABLE_STEPS - 1)
    rest, fine = Pair(count.fma(-step, x), count * -fine_step).normalised()
    sine = _look_up("sines", constants.sines(), index)
    cosine = _look_up("sines", constants.sines(), index, TABLE_STEPS // 2)
    square = rest * rest
    head = cosine.high.fma(rest, sine.high)
    lost = cosine.high.fma(rest, sine.high - head)
    small = cosine.high.fma(fine, cosine.low.fma(rest, sine.low))
    bend = (cosine.high * rest).fma(_SIN.at(square), sine.high * _COS.at(square))
    return Pair(head, bend.fma(square, (-sine.high * rest).fma(fine, small) + lost)).normalised()


def small_power(base: Term, exponent: float) -> Pair:
    """For a whole exponent from two up, or one of a half."""
    if exponent == 0.5:
        root = base.sqrt()
        return Pair(root, (-root).fma(root, base) / (root + root))
    high = base * base
    low = base.fma(base, -high)
    for _ in range(int(exponent) - 2):
        product = high * base
        high, low = Pair(product, low.fma(base, high.fma(base, -product))).normalised()
    return Pair(high, low)
