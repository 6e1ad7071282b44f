"""Operations on Python's own containers and instances, which are changed in place.

None of them lets other code run. Where Python would raise, call a method of the user's or run a
finalizer, they exit with nothing done. Those that the executor has are in runtime/primitives.cpp.
"""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from guardjit import _runtime
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.effects import Heap, May, Result
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.materialisation import Materialisation
from guardjit.compiler.ir.op import Failed, Op
from guardjit.compiler.ir.types import BOOL, INT, NOTHING, OBJECT, Type

# `layout` names the kind of sequence, and `path` says where a class keeps a field, for machine code
# to go there itself. A `fresh` write is to an object that was built since the last snapshot. A
# `borrowed` result is not counted: see passes/memory/borrowing.py. With `parts`, the second operand
# is a tuple that has not been built, and so many items stand in its place.
_ATTRIBUTES = {"layout": str, "path": tuple, "fresh": bool, "borrowed": bool, "parts": int}


class Primitive(Op):
    """A function of the executor.

    The signature has a letter for each operand: `o` for an object, `i` for an integer, and `v` for
    an item, which is an object or a number of up to eight bytes.
    """

    def __init__(
        self,
        name: str,
        signature: str,
        gives: Type = NOTHING,
        *,
        reads: Heap = Heap.NONE,
        writes: Heap = Heap.NONE,
        exits: bool = True,
        symbol: str = "",
    ) -> None:
        may = May.NEED_GIL | May.TRAP | (May.RAISE if exits else May.NOTHING)
        super().__init__(
            name,
            self._evaluate,
            optional=_ATTRIBUTES,
            reads=reads | writes,
            writes=writes,
            may=may | May.KEEP_OPERANDS if writes else may,
            result=Result.OWNED if gives == OBJECT else Result.COMPUTED,
        )
        self.signature, self.gives, self.symbol = signature, gives, symbol or name

    def lettered(self, node: Value, operands: Sequence[Any]) -> list[tuple[str, Any]]:
        """Each operand with its letter. The parts of a key come as one tuple."""
        if parts := node.attrs.get("parts"):
            operands = [operands[0], tuple(operands[1 : 1 + parts]), *operands[1 + parts :]]
        return list(zip(self.signature, operands, strict=True))

    def _evaluate(self, node: Value, *operands: Any) -> Any:
        words: list[int] = []
        held = self.lettered(node, operands)  # Alive for as long as their addresses are in use.
        for letter, operand in held:
            words += [operand] if letter == "i" else [0] * (letter == "v") + [id(operand)]
        found = _runtime.run_primitive(_runtime.SYMBOLS[self.symbol], self.gives == OBJECT, *words)
        if self.exits and found in ((), -1):
            raise Failed
        return found[0] if self.gives == OBJECT else bool(found) if self.gives == BOOL else found


def _load_packed(node: Value, owner: Any, index: int) -> Any:
    try:
        return owner[index]
    except IndexError:
        raise Failed from None


def _store_packed(node: Value, owner: Any, index: int, number: Any) -> None:
    try:
        owner[index] = number
    except (IndexError, OverflowError, ValueError):
        raise Failed from None


_LISTS, _DICTS = Heap.LIST_ITEMS, Heap.DICT_ITEMS  # Deques count as lists, and sets as dicts.
_CONTAINERS = _LISTS | _DICTS

# Any object. A literal is never an object of the user's.
LITERAL = Op(
    "literal",
    lambda node: node.attrs["object"],
    required={"object": object},
    result=Result.BORROWED,
)
IS_SAME = Op("is_same", lambda node, left, right: operator.is_(left, right))
HAS_TYPE = Op("has_type", lambda node, found, kind: type(found) is kind)
BUILD = Op(  # Runs a materialisation that changes nothing and calls no code of the user's.
    "build",
    ops.CALL.evaluate,
    required={"materialisation": Materialisation},
    reads=_CONTAINERS | Heap.ARRAY_DATA,
    may=May.RAISE | May.NEED_GIL | May.BOX_OPERANDS | May.KEEP_OPERANDS,
    result=Result.OWNED,
)
# Anything else that a container can do. What it raises is thrown at its snapshot, not met again.
CALL_USER = ops.Call(
    "call_user", reads=Heap.OBJECTS | Heap.ARRAY_DATA, writes=Heap.OBJECTS | Heap.ARRAY_DATA
)
COUNT_ITEMS = Primitive("count_items", "o", INT, reads=_CONTAINERS, exits=False)
IS_PLAIN = Primitive("is_plain", "o", BOOL, reads=_LISTS, exits=False)
ITEMS_EQUAL = Primitive("items_equal", "oo", BOOL, reads=_LISTS)
ITEM_LESS = Primitive("item_less", "oo", BOOL, reads=_LISTS)
CODE_POINT = Primitive("code_point", "oi", INT)

# Instances: (owner, name). A field that is not there gives `_runtime.ABSENT`.
LOAD_FIELD = Primitive("load_field", "oo", OBJECT, reads=Heap.FIELDS)
SET_FIELD = Primitive("set_field", "oov", writes=Heap.FIELDS)

# Sequences. An index may be negative. What removes an item is given the item that was read there.
LOAD_ITEM = Primitive("load_item", "oi", OBJECT, reads=_LISTS)
SET_ITEM = Primitive("set_item", "oiv", writes=_LISTS)
FIND_ITEM = Primitive("find_item", "ov", INT, reads=_LISTS)  # One more than the index, or zero.
LIST_APPEND = Primitive("list_append", "ov", writes=_LISTS)
LIST_INSERT = Primitive("list_insert", "oiv", writes=_LISTS)
LIST_EXTEND = Primitive("list_extend", "oo", writes=_LISTS)  # By a list or a tuple.
LIST_REMOVE = Primitive("list_remove", "oio", writes=_LISTS)
DEQUE_PUSH = Primitive("deque_push", "ooiv", writes=_LISTS)  # (deque, method, far end, item)
DEQUE_POP = Primitive("deque_pop", "ooio", writes=_LISTS)  # (deque, method, end, item)
HEAP_PUSH = Primitive("heap_push", "ov", writes=_LISTS)
HEAP_POP = Primitive("heap_pop", "oo", writes=_LISTS)

# `array.array` and `bytearray`, whose memory an ndarray may share.
ARRAY_FORMAT = Primitive("array_format", "oo", INT, exits=False)  # (object, `array.array`)
LOAD_BOXED = Primitive("load_boxed", "oi", OBJECT, reads=Heap.ARRAY_DATA, symbol="load_item")
STORE_BOXED = Primitive("store_boxed", "oiv", writes=Heap.ARRAY_DATA, symbol="set_item")
_PACKED = {"layout": str, "element": np.dtype}
LOAD_PACKED = Op(
    "load_packed",
    _load_packed,
    required=_PACKED,
    reads=Heap.ARRAY_DATA | _LISTS,
    may=May.RAISE | May.NEED_GIL,
)
STORE_PACKED = Op(  # The number is known to fit.
    "store_packed",
    _store_packed,
    required=_PACKED,
    reads=_LISTS,
    writes=Heap.ARRAY_DATA,
    may=May.RAISE | May.NEED_GIL,
)

# Dicts and sets. A key that is not there gives `_runtime.ABSENT`.
HAS_KEY = Primitive("has_key", "ov", BOOL, reads=_DICTS)
DICT_GET = Primitive("dict_get", "ov", OBJECT, reads=_DICTS)
DICT_SET = Primitive("dict_set", "ovv", writes=_DICTS)
DICT_REMOVE = Primitive("dict_remove", "ovo", writes=_DICTS)
SET_ADD = Primitive("set_add", "ov", writes=_DICTS)
SET_DISCARD = Primitive("set_discard", "ov", writes=_DICTS)

# Loops over dicts, sets and deques. cpython/layouts/containers.h explains cursors and versions.
ITERATION_VERSION = Primitive("iteration_version", "o", INT, reads=_CONTAINERS, exits=False)
ADVANCE_CURSOR = Primitive("advance_cursor", "oii", INT, reads=_CONTAINERS, exits=False)
LOAD_ENTRY = Primitive("load_entry", "oiii", OBJECT, reads=_CONTAINERS)
