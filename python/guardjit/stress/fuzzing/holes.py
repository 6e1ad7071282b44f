"""Fills the holes of templates from the variables that are in scope."""

import re
from collections.abc import Callable
from random import Random
from typing import Any, Protocol

import numpy as np

from guardjit.stress.fuzzing import phrases

LARGEST_ARRAY = 100_000
# The results of these can be as large as the product of their operands' sizes.
_GROWING = re.compile(r"outer|eye|meshgrid|diag|tri[lu]|convolve|dot|inner|matmul|@|\{J\}")
_LARGEST_FACTOR = 2200


class Scope(Protocol):
    """The variables of the program that is being written."""

    random: Random
    weights: dict[str, float]
    values: dict[str, Any]
    scope: list[str]
    counters: list[str]

    def names(self, test: Callable[[Any], object]) -> list[str]: ...
    def pick(self, test: Callable[[Any], object]) -> str: ...


def is_array(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.ndim > 0


def _broadcasts(value: Any, shape: tuple[int, ...]) -> bool:
    pairs = zip(value.shape[::-1], shape[::-1], strict=False)
    fits = all(size == other or 1 in (size, other) for size, other in pairs)
    return fits and int(np.prod(np.broadcast_shapes(value.shape, shape))) <= LARGEST_ARRAY


class Holes:
    """Fills the holes of one template. All its `{A}` are one array."""

    def __init__(self, author: Scope, template: str) -> None:
        self.author, self.random = author, author.random
        self.largest = _LARGEST_FACTOR if _GROWING.search(template) else LARGEST_ARRAY
        self.array = self._pick(lambda value: True)
        self.shape = author.values[self.array].shape
        self.subscript = self._subscript()

    def __getitem__(self, hole: str) -> object:
        choice = self.random.choice
        words = {"op": phrases.OPERATORS, "cmp": phrases.COMPARISONS, "unary": phrases.UNARY}
        words |= {"binary": phrases.BINARY, "reduction": phrases.REDUCTIONS, "math": phrases.MATH}
        fillers: dict[str, Callable[[], object]] = {
            "A": lambda: self.array,
            "V": lambda: self.subscript,
            "B": lambda: self._partner(self.shape),
            "X": lambda: self._partner(self.shape) if self.random.random() < 0.65 else self["S"],
            "M": lambda: self._partner(self.shape, "b"),
            "J": lambda: self._pick(lambda v: v.dtype.kind in "iu"),
            "K": lambda: choice("0 1 1 2 3 -1".split()),
            "D": lambda: f"np.{choice(phrases.CASTS)}",
            "E": self._element,
            "W": self._window,
            "C": self._column,
            "sum": lambda: choice("++-*"),
            "latest": lambda: self.author.scope[-1],
            "S": self._number,
            "I": self._index,
            "part": self._part,
            "element": lambda: self._indices(len(self.shape)),
            "axis": lambda: self.random.randrange(-1, len(self.shape)),
            "reduce": lambda: choice(["", f"axis={self['axis']}", "axis=-1, keepdims=True"]),
        }
        return choice(words[hole]) if hole in words else fillers[hole]()

    def _pick(self, test: Callable[[Any], object]) -> str:
        return self.author.pick(lambda v: is_array(v) and v.size <= self.largest and test(v))

    def _partner(self, shape: tuple[int, ...], kinds: str = "biufc") -> str:
        return self._pick(lambda v: v.dtype.kind in kinds and _broadcasts(v, shape))

    def _element(self) -> str:
        name = self.random.choice(self.author.names(is_array))
        return f"{name}[{self._indices(self.author.values[name].ndim)}]"

    def _indices(self, count: int) -> str:
        """Often as a kernel would have them: the innermost counter goes with the last axis."""
        if "element" not in self.author.weights or self.random.random() < 0.15:
            return ", ".join(self._index() for _ in range(count))
        counters = ["1"] * count + self.author.counters
        shifts = self.random.choices(["", " - 1", " + 1"], [5, 1, 1], k=count)
        return ", ".join(map(str.__add__, counters[-count:], shifts))

    def _window(self) -> str:
        names = [name for name in self.author.names(is_array) if name.startswith("a")]
        name = self.random.choice(names)
        windows = self.random.choices(
            ["1:-1", "1:-1", "2:", ":-2"], k=self.author.values[name].ndim
        )
        return f"{name}[{', '.join(windows)}]"

    def _column(self) -> str:
        """A slice that moves with the innermost counter, along an axis that goes with its name."""
        name = self.random.choice([n for n in self.author.names(is_array) if n.startswith("a")])
        counter, ndim = self.author.counters[-1], self.author.values[name].ndim
        items = self.random.choices(["1:-1", "2:", ":-2"], [20, 1, 1], k=ndim)
        forms = [counter, f"{counter} - 1", f"{counter} + 1", "0", "-1"]
        (items[int(counter[1:]) % ndim],) = self.random.choices(forms, [8, 5, 3, 1, 1])
        return f"{name}[{', '.join(items)}]"

    def _part(self) -> str:
        target = eval(f"{self.array}[{self.subscript}]", self.author.values)
        return self._partner(np.shape(target)) if self.random.random() < 0.7 else self._number()

    def _number(self) -> str:
        if self.random.random() < 0.7 and self.author.names(np.isscalar):
            return self.author.pick(np.isscalar)
        return self.random.choice(phrases.CONSTANTS)

    def _index(self) -> str:
        luck, counters = self.random.random(), self.author.counters
        if counters and luck < 0.7:
            return self.random.choice(counters) + self.random.choice(["", "", "", " - 1", " + 1"])
        if luck > 0.85 and self.author.names(lambda v: isinstance(v, int | np.integer)):
            return self.author.pick(lambda v: isinstance(v, int | np.integer))
        return self.random.choice(["0", "0", "1", "-1", "2"])

    def _subscript(self) -> str:
        forms = [
            ":",
            ":",
            "1:",
            ":-1",
            "1:-1",
            "2:",
            ":-2",
            "::2",
            "::-1",
            "{}",
            "{}",
            "{}:",
            ":{}",
        ]
        count = self.random.randint(1, len(self.shape))
        items = [self.random.choice(forms).format(self._index()) for _ in range(count)]
        if self.random.random() < 0.15:
            items.insert(self.random.randint(0, count), self.random.choice(["None", "..."]))
        return ", ".join(items)
