"""Writes the steps of a plan's main function, one handler for each operation."""

from collections.abc import Callable

import numpy as np

from guardjit import _runtime
from guardjit.compiler.analysis.kernel_groups import static_size
from guardjit.compiler.codegen import integers, primitives, references
from guardjit.compiler.codegen.calls import write_check_depth, write_result
from guardjit.compiler.codegen.context import (
    SLOT_BIT,
    SPILL,
    VIEW_BIT,
    Context,
    Held,
    Pointer,
    address,
    call_runtime,
)
from guardjit.compiler.codegen.draws import write_draw
from guardjit.compiler.codegen.heap import STORES, write_revalidate, write_store
from guardjit.compiler.codegen.kernels.inner_loops import call_on_numbers
from guardjit.compiler.codegen.kernels.launch import write_kernel
from guardjit.compiler.codegen.products import write_dot, write_matmul
from guardjit.compiler.codegen.routines import (
    through_memo,
    without_memo,
    write_library_routine,
    write_routine,
)
from guardjit.compiler.ir import calls, draws, heap, ops
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.library_routines import LibraryRoutine
from guardjit.compiler.ir.op import TABLE, Elementwise, Op
from guardjit.compiler.ir.primitives import CALL_USER
from guardjit.compiler.ir.routines import Routine
from guardjit.compiler.ir.types import BOOL, INT, Number, is_native
from guardjit.compiler.llvm.lanes import Lane, Lanes

Handler = Callable[[Context, Value], None]
_HANDLERS: dict[Op, Handler] = {}

# NumPy's array flags.
_LAYOUT_FLAGS = {"A": 0, "C": 1, "F": 2}
_WRITEABLE, _WARNS_ON_WRITE = 0x400, 1 << 31

_NUMPY, _ERRSTATE, _LIGHT, _USER = range(4)  # The kinds of call in cpp/runtime/activation.h.
_LIGHT_WORK = 50
_ALL_THE_BUDGET = 1 << 30  # The length of a call is unknown, so the clock is read after each.


def _writes(*operations: Op) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        _HANDLERS.update(dict.fromkeys(operations, handler))
        return handler

    return register


def write_step(context: Context, node: Value) -> None:
    default = write_routine if isinstance(node.op, Routine) else _scalar
    _HANDLERS.get(node.op, default)(context, node)
    if node.op not in primitives.HANDLERS and ops.may_free(node):
        context.holds_gil = context.is_validated = False


_HANDLERS |= primitives.HANDLERS
_HANDLERS |= {ops.KERNEL: write_kernel, ops.MATMUL: write_matmul, ops.DOT: write_dot}
_HANDLERS |= {heap.REVALIDATE: write_revalidate} | dict.fromkeys(STORES, write_store)
_HANDLERS |= dict.fromkeys((draws.DRAW, draws.DRAW_MANY), write_draw)
_HANDLERS |= {calls.RESULT: write_result, calls.CHECK_DEPTH: write_check_depth}
_HANDLERS |= {op: write_library_routine for op in TABLE.values() if type(op) is LibraryRoutine}
_HANDLERS |= dict.fromkeys(integers.OPS, integers.write_integer)


def _define(context: Context, node: Value, text: str) -> None:
    context.numbers[node] = Lane(node.dtype, (text,))


def _scalar(context: Context, node: Value) -> None:
    assert isinstance(node.op, Elementwise), f"{node.op} is no step"
    operands = [context.number(arg) for arg in node.args]
    if (emit := node.op.lower(node)) is None:
        context.numbers[node] = call_on_numbers(context.lanes, node, operands)
        return
    matter = context.lanes.flags_matter
    lanes = Lanes(context.writer, 1, lambda failed: context.exit_if(failed, node), matter)
    context.numbers[node] = emit(lanes, node, *operands)._replace(constant=None)


# Objects.


@_writes(ops.INPUT)
def _input(context: Context, node: Value) -> None:
    place = context.writer.offset("%arguments", 8 * node.attrs["index"])
    context.objects[node] = Pointer(context.writer.let(f"load ptr, ptr {place}"))


@_writes(ops.IS_INSTANCE)
def _is_instance(context: Context, node: Value) -> None:
    kind, boxed, writer = node.attrs["kind"], context.objects[node.args[0]], context.writer
    assert is_native(kind[0]), "only its class is compared, which does not tell the dtype"
    if kind == INT:
        answer = references.is_int64(context, boxed)
    elif isinstance(kind, Number):
        answer = writer.let(f"icmp eq ptr {context.field(boxed, 'type')}, {address(id(kind.box))}")
    else:
        wanted = kind[0].num, kind[1], _LAYOUT_FLAGS[kind[2]]
        answer = context.is_set(call_runtime(writer, "i64", "is_array", boxed, *wanted))
    _define(context, node, answer)


@_writes(ops.SIZE, ops.STRIDE)
def _extent(context: Context, node: Value) -> None:
    table = context.field(
        context.objects[node.args[0]], "shape" if node.op is ops.SIZE else "strides"
    )
    place = context.writer.offset(table, 8 * node.attrs["axis"])
    _define(context, node, context.writer.let(f"load i64, ptr {place}"))


@_writes(ops.LENGTH, ops.CHARACTER)
def _read_string(context: Context, node: Value) -> None:
    operands = context.objects[node.args[0]], *context.all_words(node.args[1:])
    _define(context, node, call_runtime(context.writer, "i64", node.op.name, *operands))


@_writes(ops.UNBOX)
def _unbox(context: Context, node: Value) -> None:
    boxed, writer = context.objects[node.args[0]], context.writer
    if node.is_array:
        context.arrays[node] = Held(boxed, Pointer(context.field(boxed, "data")))
    elif node.type == INT:
        _define(context, node, references.unbox_int(context, boxed))
    elif node.type == BOOL:
        _define(context, node, writer.let(f"icmp eq ptr {boxed}, {address(id(True))}"))
    else:
        place = writer.offset(boxed, _runtime.OFFSETS["number"])
        context.numbers[node] = context.lanes.load(node.dtype, place)


def _with_bits(context: Context, handle: str, operation: str, bits: int) -> Pointer:
    let = context.writer.let
    changed = let(f"{operation} i64 {let(f'ptrtoint ptr {handle} to i64')}, {bits}")
    return Pointer(let(f"inttoptr i64 {changed} to ptr"))


@_writes(ops.IS_WRITEABLE)
def _is_writeable(context: Context, node: Value) -> None:
    array, let = ops.root(node.args[0]), context.writer.let
    if array.op is ops.EMPTY:
        _define(context, node, "true")
        return
    flags = context.field(_with_bits(context, context.handle(array), "and", ~3), "flags", "i32")
    relevant = let(f"and i32 {flags}, {_WRITEABLE - _WARNS_ON_WRITE}")
    _define(context, node, let(f"icmp eq i32 {relevant}, {_WRITEABLE}"))


def _receive(context: Context, node: Value, result: str, work: int) -> None:
    """Take a new reference from the runtime, which gives null where Python would raise."""
    context.objects[node] = Pointer(result)
    context.exit_if(context.is_zero(Pointer(result)), node)
    context.charge(work)


@_writes(*[op for op in TABLE.values() if isinstance(op, ops.Call)])
def _call(context: Context, node: Value) -> None:
    assert isinstance(node.op, ops.Call)
    operands, memo = without_memo(context, node)
    kind = _LIGHT if node.op.light else _ERRSTATE if node.op is ops.ERRSTATE else _NUMPY
    kind = _USER if node.op is CALL_USER else kind

    def call() -> str:
        site = context.site(node.attrs["materialisation"], operands)
        return context.runtime("ptr", "call", site, Pointer(SPILL), kind, int(bool(node.op.writes)))

    result = through_memo(context, node, operands, memo, call) if "memo" in node.attrs else call()
    _receive(context, node, result, _LIGHT_WORK if node.op.light else _ALL_THE_BUDGET)


@_writes(ops.MEMO)
def _memo(context: Context, node: Value) -> None:
    _receive(context, node, context.runtime("ptr", "new_memo"), 0)


@_writes(heap.CALL_OUT)
def _call_out(context: Context, node: Value) -> None:
    site = context.site(node.attrs["materialisation"], node.args)
    result = context.runtime("ptr", "call_out", site, Pointer(SPILL), int("watched" in node.attrs))
    _receive(context, node, result, _LIGHT_WORK)


@_writes(ops.RETAIN)
def _retain(context: Context, node: Value) -> None:
    (value,) = node.args
    if references.INLINE and not value.is_array:
        references.retain(context, context.handle(value))
    else:
        context.runtime("void", "retain", context.handle(value))


@_writes(ops.RELEASE)
def _release(context: Context, node: Value) -> None:
    (value,) = node.args
    if references.INLINE and not value.is_array:
        references.release(context, context.handle(value))
    elif not value.attrs.get("managed"):
        recycle = context.in_loop and value.is_array
        context.runtime("void", "release", context.handle(value), int(recycle))


# Checks.


@_writes(ops.CHECK)
def _check(context: Context, node: Value) -> None:
    test, holds = context.test(node.args[0])
    failed = context.writer.let(f"xor i1 {test}, true") if holds else test
    if len(node.args) == 1:
        context.exit_if(failed, node)
        return
    with context.writer.when(failed, rare=True):
        context.runtime("void", "note_miss", context.objects[node.args[1]])
        context.exit_if("true", node)


@_writes(ops.NO_FLAGS)
def _no_flags(context: Context, node: Value) -> None:
    context.exit_if(context.is_set(context.runtime("i64", "has_flags")), node)


@_writes(ops.DISJOINT)
def _disjoint(context: Context, node: Value) -> None:
    layouts = context.spill([w for a in node.args for w in (context.handle(a), *context.layout(a))])
    _define(context, node, context.is_set(call_runtime(context.writer, "i64", "disjoint", layouts)))


# Memory.


@_writes(ops.EMPTY)
def _empty(context: Context, node: Value) -> None:
    zeroed, writer = int(node.attrs.get("zeroed", False)), context.writer
    if node.attrs.get("stack"):
        size = static_size([*node.array.shape, node.dtype.itemsize]) or 1
        context.arrays[node] = Held(address(0), Pointer(writer.stack(size)))
        if zeroed:
            writer.do(f"store [{size} x i8] zeroinitializer, ptr {context.arrays[node].data}")
        return
    layout = context.layout(node, "null")
    if node.attrs.get("managed"):
        slot = node.attrs["slot"]
        context.tables.slot_count = max(context.tables.slot_count, slot + 1)
        sizes = context.spill(layout[: 3 + node.array.ndim])
        if node in context.chains.waiting:
            cache = context.module.target.second_cache_bytes
            data = Pointer(context.runtime("ptr", "acquire_zeros_for_chain", slot, sizes, cache))
        else:
            data = Pointer(context.runtime("ptr", "acquire", slot, sizes, zeroed))
        context.exit_if(context.is_zero(data), node)
        context.arrays[node] = Held(address(slot << 2 | SLOT_BIT), data)
    else:
        # For a native dtype this is NumPy's own object, by which arrays are recycled.
        kept = np.dtype(node.dtype.char) if is_native(node.dtype) else node.dtype
        context.tables.keys.append(kept)
        dtype = address(id(kept))
        array = Pointer(context.runtime("ptr", "new_array", dtype, context.spill(layout), zeroed))
        context.exit_if(context.is_zero(array), node)
        context.arrays[node] = Held(array, Pointer(context.field(array, "data")))
    if zeroed:
        context.charge(context.words.product(layout[3 : 3 + node.array.ndim]))


def element(context: Context, array: Value, index: list[Value]) -> str:
    pointer: str = context.arrays[array].data
    for position, stride in zip(index, array.array.strides, strict=True):
        pointer = context.words.step(pointer, context.word(position), context.word(stride))
    return pointer


@_writes(ops.VIEW, ops.RESHAPE, ops.FIELD)
def _view(context: Context, node: Value) -> None:
    base = node.args[0]
    data: str = context.arrays[base].data
    if node.op is ops.VIEW:
        data = element(context, base, node.args[1:])
    elif node.op is ops.FIELD:
        data = context.writer.offset(data, node.attrs["offset"])
    handle = context.handle(base)
    if not base.op.is_view:
        handle = _with_bits(context, handle, "or", VIEW_BIT)
    context.arrays[node] = Held(handle, Pointer(data))


@_writes(ops.LOAD)
def _load(context: Context, node: Value) -> None:
    place = element(context, node.args[0], node.args[1:])
    context.numbers[node] = context.lanes.load(node.dtype, place)


@_writes(ops.STORE)
def _store(context: Context, node: Value) -> None:
    place = element(context, node.args[0], node.args[2:])
    context.lanes.store(context.number(node.args[1]), place)
