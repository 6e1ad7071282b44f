"""Stores to Python's own objects, and the check that lets earlier reads of them be reused.

Capture reads the heap through guards, and forwards each store to the loads that follow it. Both
hold only until other code runs, so a store, and a load after such a point, first `REVALIDATE`.
"""

import operator
from collections.abc import Callable
from typing import Any

from guardjit.compiler.ir.effects import Heap, May, Result
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.materialisation import Materialisation
from guardjit.compiler.ir.op import Op
from guardjit.compiler.ir.ops import Call

_EVERYTHING = Heap.ARRAY_DATA | Heap.OBJECTS | Heap.RANDOM_STATE | Heap.ERROR_STATE


class Store(Op):
    """(owner, *values): puts what the `materialisation` makes of the values under `key`.

    With no such attribute, the key is the operand after the owner. The owner is an input. The
    store exits, undone, if a read has gone stale or a finalizer of what it replaces is due.
    """

    def __init__(self, name: str, writes: Heap, assign: Callable[[Any, Any, Any], None]) -> None:
        def evaluate(node: Value, owner: object, *values: object) -> None:
            key, *rest = (node.attrs["key"], *values) if "key" in node.attrs else values
            assign(owner, key, node.attrs["materialisation"].run(rest))

        super().__init__(
            name,
            evaluate,
            required={"materialisation": Materialisation},
            optional={"key": object},
            writes=writes,
            may=May.EXIT | May.NEED_GIL | May.BOX_OPERANDS | May.KEEP_OPERANDS,
        )


STORE_FIELD = Store("store_field", Heap.FIELDS, object.__setattr__)
STORE_CLASS_FIELD = Store("store_class_field", Heap.FIELDS, setattr)
STORE_DICT_ITEM = Store("store_dict_item", Heap.DICT_ITEMS, operator.setitem)
STORE_CELL = Store("store_cell", Heap.CELLS, setattr)

# Changes an object that the graph made, and has since stored.
UPDATE = Call("update", writes=Heap.OBJECTS, light=True)

# Has Python run some instructions in the frames that its materialisation builds, and revalidates.
# If Python goes on from there instead, the exit gives the outcome. One that is `watched` also exits
# if call-outs come too close together.
CALL_OUT = Op(
    "call_out",
    required={"materialisation": Materialisation},
    optional={"watched": bool},
    reads=_EVERYTHING,
    writes=_EVERYTHING,
    may=May.RAISE | May.RUN_CODE | May.NEED_GIL | May.BOX_OPERANDS | May.KEEP_OPERANDS,
    result=Result.OWNED,
)

# Exits if other code has run and has changed anything that was read. `key` names the place that
# is about to be loaded, if that is the occasion.
REVALIDATE = Op(
    "revalidate", lambda node: None, optional={"key": object}, reads=Heap.OBJECTS, may=May.EXIT
)
