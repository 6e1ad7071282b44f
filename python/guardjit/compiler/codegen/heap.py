"""Writes stores to Python's objects. cpp/heap/places.h has the other half."""

from collections.abc import Hashable
from typing import Any

from guardjit._runtime import OFFSETS
from guardjit.compiler.codegen.context import SPILL, Context, Pointer, address
from guardjit.compiler.ir import heap, materialisation, ops
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import Number, is_ordinary

# In the order of PlaceKind.
STORES = (
    heap.STORE_FIELD,
    heap.STORE_CLASS_FIELD,
    heap.STORE_DICT_ITEM,
    heap.STORE_CELL,
)
_ONCE, _NUMBER_IN_LOOP, _OBJECT_IN_LOOP = range(3)  # StoreMode.
_STORE_WORK = 50


def _is_number(store: Value, values: list[Value]) -> bool:
    """Whether the value can be boxed at any time, and then die at any time."""
    first, *rest = store.attrs["materialisation"].steps
    if first.kind == materialisation.CONSTANT:
        return not rest and type(first.constant) in (int, float, bool, complex, type(None))
    if rest or not values:
        return False
    return isinstance(values[0].type, Number) and is_ordinary(values[0].type)


def _name(operand: Any) -> Hashable:
    """The same for an input in every function of the plan, so that they share its places."""
    is_input = isinstance(operand, Value) and operand.op is ops.INPUT
    return (ops.INPUT, operand.attrs["index"]) if is_input else operand


def write_store(context: Context, node: Value) -> None:
    """In a loop, a number waits unboxed in its place until other code is about to run."""
    writer, (owner, *values) = context.writer, node.args
    key = node.attrs["key"] if "key" in node.attrs else values.pop(0)
    key_object = context.objects[key] if isinstance(key, Value) else address(id(key))
    index = context.tables.add_place(node.op, _name(owner), _name(key))
    may_buffer = context.in_loop and _is_number(node, values)
    done = writer.fresh()
    if may_buffer:
        place = writer.offset("%places", OFFSETS["next_place"] * index)
        buffer, through = writer.fresh(), writer.fresh()
        is_buffered = context.field(place, "is_buffered", "i64")
        writer.branch(context.is_zero(is_buffered), through, buffer, rare=True)
        writer.start(through)
    site = context.site(node.attrs["materialisation"], values)
    target = index, STORES.index(node.op), context.objects[owner], key_object
    mode = _NUMBER_IN_LOOP if may_buffer else _OBJECT_IN_LOOP if context.in_loop else _ONCE
    stored = context.runtime("i64", "store", *target, site, Pointer(SPILL), mode)
    context.exit_if(context.is_zero(stored), node)
    if not may_buffer:
        context.charge(_STORE_WORK)
        return
    writer.jump(done)
    writer.start(buffer)
    for value in values:
        context.lanes.store(context.number(value), writer.offset(place, OFFSETS["words"]))
    writer.do(f"store i64 {site}, ptr {writer.offset(place, OFFSETS['waiting_site'])}")
    writer.jump(done)
    writer.start(done)


def write_revalidate(context: Context, node: Value) -> None:
    writer = context.writer
    check, done = writer.fresh(), writer.fresh()
    writer.branch(context.is_exposed(), check, done, rare=True)
    writer.start(check)
    context.exit_if(context.is_zero(context.runtime("i64", "revalidate")), node)
    writer.jump(done)
    writer.start(done)
