"""What a pass needs of a graph, what it leaves true, and the check of a sequence of passes."""

from collections.abc import Callable, Iterable
from enum import Flag, auto
from functools import partial
from typing import NamedTuple

from guardjit.compiler.ir.graph import Graph


class Property(Flag):
    """Something that holds of a graph from the pass that gives it until one that invalidates it."""

    NONE = 0
    REACHABLE = auto()  # Every block is.
    VIEWS_BOXED = auto()  # A view whose identity can be seen has its object, so views may move.
    NO_DEAD_CODE = auto()
    SIGNED_ZEROS = auto()  # The reductions that depend on them are marked.
    ISOLATED = auto()  # Every operation can read its operands where they are.
    FUSED = auto()  # Array operations are in kernels, and the snapshot nodes are gone.
    DEPENDENCES = auto()  # Each kernel's write knows which reads it may overlap.
    BUFFERS = auto()  # `empty` makes every new array.
    OWNERSHIP = auto()  # Retains and releases are in place.
    STORAGE = auto()  # Each managed array has a place on the stack or in the arena.


class Pass(NamedTuple):
    """A change to a graph. It must come before whatever gives a property in `precedes`."""

    name: str
    run: Callable[..., None]
    needs: Property
    precedes: Property
    gives: Property
    invalidates: Property

    def __call__(self, graph: Graph) -> None:
        self.run(graph)

    def using(self, **options: object) -> "Pass":
        return self._replace(run=partial(self.run, **options))


def graph_pass(
    *,
    needs: Property = Property.NONE,
    precedes: Property = Property.NONE,
    gives: Property = Property.NONE,
    invalidates: Property = Property.NONE,
) -> Callable[[Callable[..., None]], Pass]:
    return lambda run: Pass(run.__name__, run, needs, precedes, gives, invalidates)


class Misordered(AssertionError):
    """A fault in a sequence of passes."""


def check_order(passes: Iterable[Pass], holding: Property = Property.NONE) -> Property:
    """What holds after `passes`. Raises `Misordered` if one of them stands in a wrong place."""
    for each in passes:
        if missing := each.needs & ~holding:
            raise Misordered(f"{each.name} needs {missing.name}, which does not hold before it")
        if early := each.precedes & holding:
            raise Misordered(f"{each.name} must run before {early.name} holds")
        holding = holding & ~each.invalidates | each.gives
    return holding
