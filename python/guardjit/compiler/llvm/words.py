"""Integer arithmetic and counted loops, folded where the numbers are known."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from guardjit.compiler.llvm.writer import Writer

Word: TypeAlias = int | str  # A known integer, or the name of an i64.
Body: TypeAlias = Callable[[Word, list[str]], Sequence[str]]


class Words:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer

    def add(self, left: Word, right: Word) -> Word:
        if isinstance(left, int) and isinstance(right, int):
            return left + right
        if 0 in (left, right):
            return left or right
        return self._writer.let(f"add i64 {left}, {right}")

    def subtract(self, left: Word, right: Word) -> Word:
        if isinstance(right, int):
            return self.add(left, -right)
        return self._writer.let(f"sub i64 {left}, {right}")

    def multiply(self, left: Word, right: Word) -> Word:
        if isinstance(left, int) and isinstance(right, int):
            return left * right
        if 0 in (left, right):
            return 0
        if 1 in (left, right):
            return left if right == 1 else right
        return self._writer.let(f"mul i64 {left}, {right}")

    def product(self, factors: Sequence[Word]) -> Word:
        total: Word = 1
        for factor in factors:
            total = self.multiply(total, factor)
        return total

    def less(self, left: Word, right: Word) -> str:
        return self._writer.let(f"icmp slt i64 {left}, {right}")

    def select(self, condition: str, then: Word, otherwise: Word) -> str:
        return self._writer.let(f"select i1 {condition}, i64 {then}, i64 {otherwise}")

    def minimum(self, left: Word, right: Word) -> Word:
        if isinstance(left, int) and isinstance(right, int):
            return min(left, right)
        return self.select(self.less(left, right), left, right)

    def wrap(self, index: Word, size: Word) -> Word:
        """Count a negative index from the end."""
        if isinstance(index, int):
            return self.add(index, size) if index < 0 else index
        return self.select(self.less(index, 0), self.add(index, size), index)

    def step(self, pointer: str, index: Word, stride: Word) -> str:
        return self._writer.offset(pointer, self.multiply(index, stride))

    def loop(
        self,
        span: tuple[Word, Word],
        step: int,
        body: Body,
        carried: Sequence[tuple[str, str]] = (),
    ) -> tuple[Word, list[str]]:
        """Run `body` for each whole step within `span`, passing on (type, value) pairs.

        Returns the index that was reached, and the final values.
        """
        start, stop = span
        last = self.subtract(stop, step - 1)

        def advance(index: Word, values: list[str]) -> tuple[Word, Sequence[str]]:
            following = body(index, values)
            return self.add(index, step), following

        reached, values = self.repeat((start, last), advance, carried)
        if isinstance(start, int) and isinstance(stop, int):
            return start + (stop - start) // step * step, values
        return reached, values

    def repeat(
        self,
        span: tuple[Word, Word],
        body: Callable[[Word, list[str]], tuple[Word, Sequence[str]]],
        carried: Sequence[tuple[str, str]] = (),
    ) -> tuple[Word, list[str]]:
        """Run `body`, which gives the next index, until the index reaches the end of `span`."""
        writer = self._writer
        before, header, inside, after = writer.label, writer.fresh(), writer.fresh(), writer.fresh()
        writer.jump(header)
        writer.start(header)
        phis = [writer.phi(kind) for kind in ["i64", *[kind for kind, _ in carried]]]
        index, *values = [phi.name for phi in phis]
        writer.branch(self.less(index, span[1]), inside, after)
        writer.start(inside)
        following, updated = body(index, values)
        firsts = [span[0], *[value for _, value in carried]]
        for phi, first, later in zip(phis, firsts, [following, *updated], strict=True):
            phi.add(str(first), before)
            phi.add(str(later), writer.label)
        writer.jump(header)
        writer.start(after)
        return index, values
