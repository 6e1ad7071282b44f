"""Writes what any reference to an object needs: counting, tests of its type, and unboxing."""

from collections.abc import Callable

from guardjit._runtime import LAYOUT
from guardjit.compiler.codegen.context import Context, Pointer, address

INLINE = bool(LAYOUT["inline"])
_COUNT = "i32" if LAYOUT["immortals"] else "i64"


def load(context: Context, kind: str, base: str, offset: int | str = 0) -> str:
    return context.writer.let(f"load {kind}, ptr {context.writer.offset(base, offset)}")


def has_type(context: Context, boxed: str, kind: str) -> str:
    return context.writer.let(f"icmp eq ptr {context.field(boxed, 'type')}, {kind}")


def is_only_reference(context: Context, boxed: str) -> str:
    return context.writer.let(f"icmp eq {_COUNT} {load(context, _COUNT, boxed)}, 1")


def count(context: Context, boxed: str, operation: str) -> None:
    """`add` a reference, or `sub` one that is not the last."""
    let, present, step = context.writer.let, load(context, _COUNT, boxed), "1"
    if LAYOUT["immortals"]:
        step = let(f"zext i1 {let(f'icmp sge i32 {present}, 0')} to i32")
    context.writer.do(
        f"store {_COUNT} {let(f'{operation} {_COUNT} {present}, {step}')}, ptr {boxed}"
    )


def hold_gil(context: Context) -> None:
    """Take the GIL back, if work since the last such test may have dropped it."""
    if not context.holds_gil:
        with context.writer.when(context.is_exposed(), rare=True):
            context.runtime("void", "need_gil")
        context.holds_gil = True


def retain(context: Context, boxed: Pointer) -> None:
    hold_gil(context)
    count(context, boxed, "add")


def release(context: Context, boxed: Pointer) -> None:
    def free() -> list[str]:
        context.runtime("void", "release", boxed, 0)
        return []

    def drop() -> list[str]:
        count(context, boxed, "sub")
        return []

    hold_gil(context)
    context.writer.choose(is_only_reference(context, boxed), [], free, drop, rare=True)


def _on_small_int(
    context: Context, boxed: str, kind: str, small: Callable[[str], str], large: Callable[[], str]
) -> str:
    """Branch on whether an int has at most one digit. `small` is given a word with its sign."""
    let, head = context.writer.let, load(context, "i64", boxed, LAYOUT["size"])
    if LAYOUT["tagged_ints"]:
        is_large = let(f"icmp uge i64 {head}, 16")
    else:
        is_large = let(f"icmp uge i64 {context.words.add(head, 1)}, 3")
    return context.writer.choose(is_large, [kind], lambda: [large()], lambda: [small(head)], True)[
        0
    ]


def is_int64(context: Context, boxed: Pointer) -> str:
    def fits() -> list[str]:
        def large() -> str:
            return context.is_set(context.runtime("i64", "is_int64", boxed))

        return [_on_small_int(context, boxed, "i1", lambda head: "true", large)]

    is_int = has_type(context, boxed, address(id(int)))
    return context.writer.choose(is_int, ["i1"], fits, lambda: ["false"])[0]


def unbox_int(context: Context, boxed: Pointer) -> str:
    let = context.writer.let

    def small(head: str) -> str:
        sign = let(f"sub i64 1, {let(f'and i64 {head}, 3')}") if LAYOUT["tagged_ints"] else head
        digit = load(context, "i32", boxed, LAYOUT["digit"])
        return let(f"mul i64 {sign}, {let(f'zext i32 {digit} to i64')}")

    return _on_small_int(
        context, boxed, "i64", small, lambda: context.runtime("i64", "unbox_int", boxed)
    )
