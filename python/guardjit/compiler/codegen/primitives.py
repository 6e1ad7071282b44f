"""Writes the operations on containers and instances: a path in line, and a call for the rest."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from guardjit._runtime import ABSENT, LAYOUT, OFFSETS
from guardjit.compiler.codegen import references
from guardjit.compiler.codegen.context import (
    SPILL,
    Context,
    Pointer,
    address,
    call_runtime,
    store_words,
)
from guardjit.compiler.codegen.heap import write_revalidate
from guardjit.compiler.codegen.references import INLINE, load
from guardjit.compiler.ir import materialisation, primitives
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.op import TABLE, Op
from guardjit.compiler.ir.primitives import Primitive
from guardjit.compiler.ir.types import BOOL, INT, OBJECT, Number
from guardjit.compiler.llvm.lanes import Lane, part_type
from guardjit.compiler.llvm.words import Word

# Towards the next poll. A search or a copy takes as long as its container.
_WORK, _LONG_WORK = 10, 2000
_SCANS = (primitives.FIND_ITEM, primitives.IS_PLAIN, primitives.LIST_EXTEND, primitives.LIST_INSERT)


class _FieldPath(NamedTuple):
    """As cpython/layouts/attributes.h describes it, with the number that `name_count` points to."""

    test: int
    mask: int
    is_indirect: bool
    offset: int
    name_count: int
    names: int


class _Paths:
    """An operation that is tried in line, and left to the executor if any test fails."""

    def __init__(self, context: Context) -> None:
        self._writer = context.writer
        self.slow = context.writer.fresh()

    def unless(self, condition: str) -> None:
        following = self._writer.fresh()
        self._writer.branch(condition, self.slow, following, rare=True)
        self._writer.start(following)

    def require(self, condition: str) -> None:
        self.unless(self._writer.let(f"xor i1 {condition}, true"))

    def finish(self, result: str | None, call: Callable[[], str]) -> str:
        writer, after = self._writer, self._writer.fresh()
        edges = [(result, writer.label)]
        writer.jump(after)
        writer.start(self.slow)
        edges.append((call(), writer.label))
        writer.jump(after)
        writer.start(after)
        if result is None:
            return ""
        merged = writer.phi("ptr")
        for value, label in edges:
            merged.add(str(value), label)
        return merged.name


def _item(context: Context, value: Value) -> tuple[Word, Word]:
    """The two words of heap/items.h."""
    let = context.writer.let
    if not isinstance(value.type, Number):
        return address(0), let(f"ptrtoint ptr {context.objects[value]} to i64")
    dtype, text = value.dtype, context.number(value).text
    if dtype.kind == "b":
        return address(0), context.words.select(text, id(value.type.box(1)), id(value.type.box(0)))
    bits = f"i{8 * dtype.itemsize}"
    text = let(f"bitcast {part_type(dtype)} {text} to {bits}") if dtype.kind == "f" else text
    return address(id(value.type.box)), text if bits == "i64" else let(f"zext {bits} {text} to i64")


def _call(context: Context, node: Value) -> str:
    assert isinstance(node.op, Primitive)
    words: list[Word] = []
    for letter, arg in node.op.lettered(node, node.args):
        if type(arg) is tuple:
            parts = [len(arg), *[word for part in arg for word in _item(context, part)]]
            stored = store_words(context.writer, context.writer.stack(8 * len(parts)), parts)
            words += address(id(tuple)), context.writer.let(f"ptrtoint ptr {stored} to i64")
        elif letter == "v":
            words += _item(context, arg)
        else:
            words.append(context.word(arg) if letter == "i" else context.objects[arg])
    kind = "ptr" if node.type == OBJECT else "i64"
    result = call_runtime(context.writer, kind, node.op.symbol, *words)
    if node.op.exits:
        failed = (
            context.is_zero(Pointer(result)) if kind == "ptr" else context.words.less(result, 0)
        )
        context.exit_if(failed, node)
    if node.attrs.get("borrowed"):
        references.count(context, result, "sub")
    return result


def _element(context: Context, node: Value, size: int, unless: Callable[[str], None]) -> str:
    """The address of an item of a sequence. `unless` is given the test for a bad index."""
    owner, layout = context.objects[node.args[0]], node.attrs["layout"]
    length = load(context, "i64", owner, LAYOUT["size"])
    index = context.word(node.args[1])
    if isinstance(index, int) or node.op in (primitives.LOAD_PACKED, primitives.STORE_PACKED):
        index = context.words.wrap(index, length)  # The executor does that for the rest.
    unless(context.writer.let(f"icmp uge i64 {index}, {length}"))
    start = context.writer.offset(owner, LAYOUT[layout])
    return context.words.step(
        start if layout == "tuple" else load(context, "ptr", start), index, size
    )


def _field(context: Context, node: Value, paths: _Paths) -> str:
    owner, path, let = (
        context.objects[node.args[0]],
        _FieldPath(*node.attrs["path"]),
        context.writer.let,
    )
    if not path.mask:
        return context.writer.offset(owner, path.offset)
    word = load(context, "i64", owner, path.test)
    paths.unless(context.is_zero(word if path.mask == -1 else let(f"and i64 {word}, {path.mask}")))
    base = let(f"inttoptr i64 {word} to ptr") if path.is_indirect else owner
    return context.writer.offset(base, path.offset)


def _occupant(context: Context, node: Value, paths: _Paths) -> tuple[str, str]:
    """The address of an item or a field, and the object that is there."""
    if "layout" in node.attrs:
        place = _element(context, node, 8, paths.unless)
        return place, load(context, "ptr", place)
    place = _field(context, node, paths)
    found = load(context, "ptr", place)
    paths.unless(context.is_zero(Pointer(found)))
    return place, found


def _load(context: Context, node: Value) -> str:
    paths = _Paths(context)
    if "path" in node.attrs and (path := _FieldPath(*node.attrs["path"])).name_count:
        _field(context, node, paths)
        names = load(context, "i64", address(path.name_count))
        paths.unless(context.writer.let(f"icmp ne i64 {names}, {path.names}"))
        found: str = address(id(ABSENT))
    else:
        _, found = _occupant(context, node, paths)
    if not node.attrs.get("borrowed"):
        references.count(context, found, "add")
    return paths.finish(found, lambda: _call(context, node))


def _can_store_in_line(node: Value) -> bool:
    return not ("path" in node.attrs and _FieldPath(*node.attrs["path"]).name_count)


def _is_bool(value: Value) -> bool:
    return value.type == BOOL or (
        value.op is primitives.LITERAL and type(value.attrs["object"]) is bool
    )


def _store(context: Context, node: Value) -> None:
    """Find the place of a field or an item, and put another object there."""
    paths, value = _Paths(context), node.args[2]
    place, old = _occupant(context, node, paths)
    if "path" in node.attrs and LAYOUT["instance_dict"] and _FieldPath(*node.attrs["path"]).mask:
        held = load(context, "i64", context.objects[node.args[0]], LAYOUT["instance_dict"])
        paths.require(context.is_zero(held))  # The dict may have watchers.
    if _is_bool(value) or (isinstance(value.type, Number) and value.type != INT):
        quick = _Paths(context)
        _overwrite(context, value, place, old, quick)
        quick.finish(None, lambda: _replace(context, node, place))
    else:
        _replace(context, node, place)
    paths.finish(None, lambda: _call(context, node))


def _overwrite(context: Context, value: Value, place: str, old: str, paths: _Paths) -> None:
    """Swap one bool for another, or change a number that nothing else holds."""
    writer, kind = context.writer, value.type.box if isinstance(value.type, Number) else bool
    paths.require(references.has_type(context, old, address(id(kind))))
    if kind in (bool, np.bool_):
        new = writer.let(f"inttoptr i64 {_item(context, value)[1]} to ptr")
        writer.do(f"store ptr {new}, ptr {place}")
        references.count(context, new, "add")
        references.count(context, old, "sub")
    else:
        paths.require(references.is_only_reference(context, old))
        context.lanes.store(context.number(value), writer.offset(old, OFFSETS["number"]))


def _replace(context: Context, node: Value, place: str) -> str:
    item = _item(context, node.args[2])
    result = call_runtime(context.writer, "i64", "replace_at", Pointer(place), *item)
    context.exit_if(context.words.less(result, 0), node)
    return result


def _begin(context: Context, node: Value) -> None:
    """Revalidating may run code, so it is done before the first load that could be borrowed."""
    if node.op.exits and not context.is_validated:
        write_revalidate(context, node)
        context.holds_gil = context.is_validated = True
    references.hold_gil(context)


def _primitive(context: Context, node: Value) -> None:
    op, is_direct = node.op, INLINE and ("layout" in node.attrs or "path" in node.attrs)
    if op is primitives.COUNT_ITEMS and is_direct:
        result = load(context, "i64", context.objects[node.args[0]], LAYOUT["size"])
        context.numbers[node] = Lane(node.dtype, (result,))
        return
    _begin(context, node)
    if is_direct and op.writes and _can_store_in_line(node):
        _store(context, node)
        return
    if is_direct and not op.writes:
        result = _load(context, node)
    else:
        result = _call(context, node)
        context.charge(_LONG_WORK if op in _SCANS else _WORK)
    if node.type == OBJECT:
        context.objects[node] = Pointer(result)
    elif isinstance(node.type, Number):
        result = context.is_set(result) if node.type == BOOL else result
        context.numbers[node] = Lane(node.dtype, (result,))


def _packed(context: Context, node: Value) -> None:
    _begin(context, node)
    element, let = node.attrs["element"], context.writer.let
    place = _element(context, node, element.itemsize, lambda bad: context.exit_if(bad, node))
    narrow, is_float = part_type(element), element.kind == "f"
    if node.op is primitives.STORE_PACKED:
        text = context.number(node.args[2]).text
        text = text if element.itemsize == 8 else let(f"trunc i64 {text} to {narrow}")
        context.writer.do(f"store {narrow} {text}, ptr {place}, align 1")
        return
    text = let(f"load {narrow}, ptr {place}, align 1")
    if not is_float and element.itemsize < 8:
        text = let(f"{'sext' if element.kind == 'i' else 'zext'} {narrow} {text} to i64")
    context.numbers[node] = Lane(node.dtype, (text,))


def _literal(context: Context, node: Value) -> None:
    context.tables.keys.append(node.attrs["object"])
    context.objects[node] = address(id(node.attrs["object"]))


def _test(context: Context, node: Value) -> None:
    left, right = (context.objects[arg] for arg in node.args)
    found = context.field(left, "type") if node.op is primitives.HAS_TYPE else left
    context.numbers[node] = Lane(node.dtype, (context.writer.let(f"icmp eq ptr {found}, {right}"),))


def _build(context: Context, node: Value) -> None:
    steps = node.attrs["materialisation"]
    site = context.site(steps, node.args)
    context.objects[node] = made = Pointer(context.runtime("ptr", "build", site, Pointer(SPILL)))
    context.exit_if(context.is_zero(made), node)
    calls = any(step.kind == materialisation.CALL for step in steps.steps)
    context.charge(_LONG_WORK if calls else _WORK * len(steps.steps))


HANDLERS: dict[Op, Callable[[Context, Value], None]] = {
    **{op: _primitive for op in TABLE.values() if isinstance(op, Primitive)},
    primitives.LOAD_PACKED: _packed,
    primitives.STORE_PACKED: _packed,
    primitives.LITERAL: _literal,
    primitives.IS_SAME: _test,
    primitives.HAS_TYPE: _test,
    primitives.BUILD: _build,
}
