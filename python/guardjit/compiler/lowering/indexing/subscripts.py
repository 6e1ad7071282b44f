"""Takes a subscript apart into a view and the index arrays that still apply to it."""

from typing import NamedTuple

from guardjit.compiler import reasons
from guardjit.compiler.ir.building.arrays import Walk
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import Size
from guardjit.compiler.lowering.core import operands, options, slices
from guardjit.compiler.lowering.core.options import is_array
from guardjit.compiler.lowering.core.table import Tree, unhandled
from guardjit.compiler.reasons import Decline


class Subscript(NamedTuple):
    """What the integers, slices and new axes select; axes with an index array are left whole."""

    starts: list[Size]
    walks: list[Walk]
    shape: list[Size]
    arrays: dict[int, Value]  # By the first axis of the view that each applies to.
    is_element: bool
    adjacent: bool  # No slice, new axis or ellipsis stands between index arrays and integers.

    @property
    def place(self) -> int:
        """Where the axes of the index arrays come in the result."""
        return min(self.arrays) if self.adjacent else 0

    def view(self, builder: Builder, base: Value) -> Value:
        source = base.array.shape
        moving = [size for size, walk in zip(self.shape, self.walks, strict=True) if walk]
        steps_by_one = all(abs(step) == 1 for walk in self.walks for _, step in walk)
        whole = steps_by_one and tuple(moving) == source
        return builder.arrays.view(base, self.starts, self.walks, self.shape, whole=whole)


def _item(builder: Builder, item: Tree) -> Tree:
    if item is None or item is ... or type(item) is slice or options.is_integer(item):
        return item
    array = operands.array(builder, item)
    if array.dtype.kind not in "biu" or not array.array.ndim:
        raise unhandled("this index")
    return array


def _axes_taken(item: Tree) -> int:
    if is_array(item) and item.dtype.kind == "b":
        return int(item.array.ndim)
    return 0 if item is None or item is ... else 1


def parse(builder: Builder, base: Value, index: Tree) -> Subscript:
    """Checks the integers, but not yet the index arrays."""
    sizes = base.array.shape
    items = [_item(builder, item) for item in (index if type(index) is tuple else [index])]
    spare = len(sizes) - sum(map(_axes_taken, items))
    ellipses = sum(item is ... for item in items)
    if spare < 0 or ellipses > 1:
        raise Decline(reasons.WILL_RAISE, "too many indices")
    if len(items) + spare > options.MOST_AXES:
        raise unhandled(f"more than {options.MOST_AXES} axes")
    advanced = [at for at, item in enumerate(items) if is_array(item) or options.is_integer(item)]
    adjacent = not advanced or advanced[-1] - advanced[0] == len(advanced) - 1
    is_element = not spare and all(map(options.is_integer, items))
    found = Subscript([], [], [], {}, is_element, adjacent)
    for item in items if ellipses else [*items, ...]:
        if item is None:
            found.walks.append(())
            found.shape.append(1)
        elif type(item) is slice:
            _keep(found, slices.resolve(builder, item, sizes[len(found.starts)]))
        elif options.is_integer(item):
            found.starts.append(slices.position(builder, item, sizes[len(found.starts)]))
        else:
            if item is not ...:
                found.arrays[len(found.shape)] = item
            for _ in range(spare if item is ... else _axes_taken(item)):
                _keep(found, slices.Range(0, sizes[len(found.starts)], 1))
    return found


def _keep(found: Subscript, positions: slices.Range) -> None:
    found.walks.append(((len(found.starts), positions.step),))
    found.starts.append(positions.start)
    found.shape.append(positions.length)
