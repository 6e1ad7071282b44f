"""A materialisation says how the executor makes Python objects out of graph values.

Each is written as a tree. Its leaves are values, which get boxed, and constants; its branches
are tuples, lists, dicts, slices and `Make` calls. A branch that appears twice is built once.
Constants are pinned by the plan, so none may be an object of the user's.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from guardjit.compiler.ir.graph import Value


class Make:
    """A call. The function and the arguments are trees themselves."""

    __slots__ = ("args", "function", "kwargs")

    def __init__(self, function: object, /, *args: object, **kwargs: object) -> None:
        self.function = function
        self.args = args
        self.kwargs: Mapping[str, object] = kwargs


class Pinned:
    """A constant that is taken as it is, even if it is a container."""

    __slots__ = ("constant",)

    def __init__(self, constant: object) -> None:
        self.constant = constant


THROWN = Pinned(None)  # In the exit of a poll: what a signal handler raised, or None.

# What a step does with its operands. The executor knows these numbers.
VALUE, CONSTANT, EXCEPTION, TUPLE, LIST, DICT, CALL = range(7)


class Step(NamedTuple):
    """Fills the next register. Operands are earlier registers, or for VALUE an index of a value."""

    kind: int
    operands: tuple[int, ...] = ()
    constant: Any = None  # For CALL, the names of the keyword arguments.


class Materialisation(NamedTuple):
    steps: tuple[Step, ...]
    result: int

    def run(self, values: Sequence[object], thrown: BaseException | None = None) -> Any:
        """The meaning of a materialisation, for the reference back end and for examples."""
        registers: list[Any] = []
        for kind, operands, constant in self.steps:
            if kind == VALUE:
                registers.append(values[operands[0]])
            elif kind in (CONSTANT, EXCEPTION):
                registers.append(constant if kind == CONSTANT else thrown)
            else:
                registers.append(_combine(kind, [registers[i] for i in operands], constant))
        return registers[self.result]


def _combine(kind: int, items: list[Any], names: Sequence[str]) -> Any:
    if kind == CALL:
        split = len(items) - len(names)
        return items[0](*items[1:split], **dict(zip(names, items[split:], strict=True)))
    if kind == DICT:
        return dict(zip(items[::2], items[1::2], strict=True))
    return tuple(items) if kind == TUPLE else items


class _Flattener:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.values: list[Value] = []
        self._registers: dict[int, tuple[int, object]] = {}  # Holds each tree, to pin its id.

    def register(self, tree: Any) -> int:
        if type(tree) is Value and tree.op.name == "unbox" and not tree.is_array:
            tree = tree.args[0]
        if id(tree) not in self._registers:
            step = self._step(tree)
            self._registers[id(tree)] = (len(self.steps), tree)
            self.steps.append(step)
        return self._registers[id(tree)][0]

    def _step(self, tree: Any) -> Step:
        kind = type(tree)
        if kind is Value:
            if tree.constant is not None:
                return Step(CONSTANT, (), tree.constant)
            self.values.append(tree)
            return Step(VALUE, (len(self.values) - 1,))
        if kind is Pinned:
            return Step(EXCEPTION if tree is THROWN else CONSTANT, (), tree.constant)
        if _is_constant(tree):
            return Step(CONSTANT, (), tree)
        if kind is Make:
            items = [tree.function, *tree.args, *tree.kwargs.values()]
            return Step(CALL, self._all(items), tuple(tree.kwargs))
        if kind is slice:
            return Step(CALL, self._all([slice, tree.start, tree.stop, tree.step]), ())
        if kind is dict:
            return Step(DICT, self._all([item for pair in tree.items() for item in pair]))
        return Step(TUPLE if kind is tuple else LIST, self._all(tree))

    def _all(self, trees: Sequence[object]) -> tuple[int, ...]:
        return tuple([self.register(tree) for tree in trees])


def _is_constant(tree: Any) -> bool:
    if type(tree) is slice:
        tree = (tree.start, tree.stop, tree.step)
    if type(tree) is tuple:
        return all(map(_is_constant, tree))
    return type(tree) not in (Value, Make, Pinned, list, dict)


def flatten(result: object, effects: Sequence[Make] = ()) -> tuple[Materialisation, list[Value]]:
    """The materialisation that makes the calls in `effects`, in order, and then builds `result`."""
    flattener = _Flattener()
    for effect in effects:
        flattener.register(effect)
    register = flattener.register(result)
    return Materialisation(tuple(flattener.steps), register), flattener.values
