"""Loads and stores of some lanes only, on targets that have masks.

They end a row in one step, and they write elements that lie a few apart. A lane that is not loaded
repeats the first, so no work on it can raise a flag or fail a check that a real element does not.
"""

from guardjit.compiler.ir.types import DType
from guardjit.compiler.llvm.lanes import Lane, Lanes, part_type
from guardjit.compiler.llvm.words import Word, Words

WIDEST_GAP = 4  # Elements up to this far apart are reached by one wide access.
_MOST_LANES = 64  # A mask is made in one word.
_BYTE_ALIGNED = ("i32", "1")


def gap_of(dtype: DType, step: Word) -> int:
    """The distance between elements, as a number of them, or zero if it is large or unknown."""
    if not isinstance(step, int) or step % dtype.itemsize or dtype.kind == "c":
        return 0
    return step // dtype.itemsize if abs(step) <= WIDEST_GAP * dtype.itemsize else 0


def can_reach(lanes: Lanes, dtype: DType, step: Word) -> bool:
    return lanes.target.has_masks and 0 < gap_of(dtype, step) * lanes.width <= _MOST_LANES


class Prefix:
    """The first `count` lanes of a vector, which are at least one."""

    def __init__(self, lanes: Lanes, count: Word) -> None:
        self._lanes, self._writer, self.count = lanes, lanes.writer, count
        self._masks: dict[int, str] = {}

    def _spread(self, gap: int) -> int:
        """The lanes of memory that hold a vector of elements so far apart."""
        return 1 << (gap * self._lanes.width - 1).bit_length()

    def _mask(self, gap: int) -> str:
        if gap not in self._masks:
            words, let, size = Words(self._writer), self._writer.let, self._spread(gap)
            unused = words.subtract(_MOST_LANES, words.multiply(self.count, gap))
            bits = let(f"lshr i64 -1, {unused}")
            if gap > 1:
                bits = let(f"and i64 {bits}, {sum(1 << k * gap for k in range(self._lanes.width))}")
            bits = bits if size == _MOST_LANES else let(f"trunc i64 {bits} to i{size}")
            self._masks[gap] = let(f"bitcast i{size} {bits} to <{size} x i1>")
        return self._masks[gap]

    def select(self, inside: Lane, outside: Lane) -> Lane:
        return self._lanes.select(self._mask(1), inside, outside)

    def _access(self, name: str, dtype: DType, gap: int) -> tuple[str, str, tuple[str, str]]:
        """The intrinsic, the type of the vector in memory, and the mask."""
        size, element = self._spread(gap), "i8" if dtype.kind == "b" else part_type(dtype)
        suffix = {"float": "f32", "double": "f64"}.get(element, element)
        mask = f"<{size} x i1>", self._mask(gap)
        return f"llvm.masked.{name}.v{size}{suffix}.p0", f"<{size} x {element}>", mask

    def load(self, dtype: DType, pointer: str, step: Word) -> Lane:
        lanes, gap = self._lanes, gap_of(dtype, step)
        name, kind, mask = self._access("load", dtype, gap)
        text = self._writer.call(
            kind, name, ("ptr", pointer), _BYTE_ALIGNED, mask, (kind, "poison")
        )
        if gap > 1:
            text = lanes.shuffle(kind, text, "poison", [k * gap for k in range(lanes.width)])
        if dtype.kind == "b":
            text = self._writer.let(f"icmp ne {lanes.vector('i8')} {text}, zeroinitializer")
        first = Lanes(self._writer, 1).load(dtype, pointer)
        return self.select(Lane(dtype, (text,)), lanes.splat(first))

    def store(self, value: Lane, pointer: str, step: Word, chosen: str | None = None) -> None:
        """`chosen` is a vector of `i1` that leaves out more lanes."""
        lanes, gap = self._lanes, gap_of(value.dtype, step)
        name, kind, mask = self._access("store", value.dtype, gap)
        text, dense = value.text, lanes.type(value.dtype)
        if value.dtype.kind == "b":
            text = self._writer.let(f"zext {dense} {text} to {(dense := lanes.vector('i8'))}")
        if gap > 1:
            picks = [min(k // gap, lanes.width - 1) for k in range(self._spread(gap))]
            text = lanes.shuffle(dense, text, "poison", picks)
            chosen = chosen and lanes.shuffle(lanes.vector("i1"), chosen, "poison", picks)
        if chosen:
            mask = mask[0], self._writer.let(f"and {mask[0]} {mask[1]}, {chosen}")
        self._writer.call("void", name, (kind, text), ("ptr", pointer), _BYTE_ALIGNED, mask)
