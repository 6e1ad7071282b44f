"""The meaning of CPython's instructions: the normalised form and stack effect of each."""

import dis
import opcode
import operator
from collections.abc import Callable
from types import CodeType
from typing import Any

from guardjit.compiler.bytecode.groups import Group
from guardjit.compiler.bytecode.instructions import Call, Format, Function, Opcode
from guardjit.compiler.bytecode.native import VERSION
from guardjit.compiler.bytecode.stack import (
    CALLABLE,
    METHOD,
    VISIBLE,
    Saved,
    Slot,
    Stack,
    depth_of,
    name_at,
)

VALUE = Slot.VALUE
_EAGER = 2  # The mode of an import that is never lazy.


class Translation:
    """A group being translated. A rule changes `stack` to what it is afterwards."""

    def __init__(self, code: CodeType, names: list[str], index: int, group: Group, stack: Stack):
        self.code = code
        self.names = names  # of the places in the frame
        self.index = index
        self.steps = group.steps
        self.name = group.main.name
        self.arg = group.main.arg
        self.stack = stack

    def replace(self, count: int, *slots: Slot | Saved) -> Stack:
        """Put `slots` in place of the top `count`, and return those."""
        cut = len(self.stack) - count
        if cut < 0:
            raise SystemError(f"{self.name} underflows the stack of {self.code.co_qualname}")
        removed, self.stack = self.stack[cut:], self.stack[:cut] + slots
        return removed

    def reach(self, count: int) -> int:
        """Turn a distance down the stack into its normalised one."""
        return depth_of(self.stack[-count:])

    def variable(self) -> str:
        return name_at(self.arg, self.stack, self.names)

    def leading_constant(self) -> Any:
        return self.code.co_consts[self.steps[0].arg]


Meaning = tuple[Opcode, Any]
Rule = Callable[[Translation], Meaning]
_RULES: dict[str, Rule] = {}


def translate(site: Translation) -> Meaning:
    """Give the normalised operation and argument; a jump's argument is filled in later."""
    return _RULES.get(site.name, _unsupported)(site)


def _translates(*names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(names, rule))
        return rule

    return register


def _unsupported(site: Translation) -> Meaning:
    number = dis.opmap[site.name]
    change = dis.stack_effect(number, site.arg if number in _HAS_ARGUMENT else None)
    site.replace(max(-change, 0), *[VALUE] * change)
    return Opcode.UNSUPPORTED, site.name


_HAS_ARGUMENT = frozenset(getattr(dis, "hasarg", range(dis.HAVE_ARGUMENT, 256)))


def _fixed(
    op: Opcode, pops: int, pushes: int, arg: Callable[[Translation], Any] = lambda site: None
) -> Rule:
    def rule(site: Translation) -> Meaning:
        meaning = op, arg(site)
        site.replace(pops, *[VALUE] * pushes)
        return meaning

    return rule


def _gathering(op: Opcode, per_item: int = 1) -> Rule:
    def rule(site: Translation) -> Meaning:
        site.replace(site.arg * per_item, VALUE)
        return op, site.arg

    return rule


def _adding(op: Opcode, pops: int = 1) -> Rule:
    def rule(site: Translation) -> Meaning:
        site.replace(pops)
        return op, site.reach(site.arg)

    return rule


def _name(site: Translation) -> str:
    return site.code.co_names[site.arg]


def _comparison(site: Translation) -> Any:
    shift = {(3, 11): 0, (3, 12): 4}.get(VERSION, 5)
    return getattr(operator, ("lt", "le", "eq", "ne", "gt", "ge")[site.arg >> shift])


def _common_constant(site: Translation) -> Any:
    return opcode._common_constants[site.arg]  # type: ignore[attr-defined]


_CONVERSIONS = (None, str, repr, ascii)

_RULES |= {
    "LOAD_CONST": _fixed(Opcode.LOAD_CONST, 0, 1, lambda site: site.code.co_consts[site.arg]),
    "LOAD_SMALL_INT": _fixed(Opcode.LOAD_CONST, 0, 1, lambda site: site.arg),
    "LOAD_COMMON_CONSTANT": _fixed(Opcode.LOAD_CONST, 0, 1, _common_constant),
    "LOAD_ASSERTION_ERROR": _fixed(Opcode.LOAD_CONST, 0, 1, lambda site: AssertionError),
    "COPY": _fixed(Opcode.COPY, 0, 1, lambda site: site.reach(site.arg)),
    "LOAD_FAST": _fixed(Opcode.LOAD_LOCAL, 0, 1, Translation.variable),
    "DELETE_FAST": _fixed(Opcode.DELETE_LOCAL, 0, 0, Translation.variable),
    "MAKE_CELL": _fixed(Opcode.MAKE_CELL, 0, 0, Translation.variable),
    "LOAD_CLOSURE": _fixed(Opcode.LOAD_CLOSURE, 0, 1, Translation.variable),
    "LOAD_DEREF": _fixed(Opcode.LOAD_CELL, 0, 1, Translation.variable),
    "STORE_DEREF": _fixed(Opcode.STORE_CELL, 1, 0, Translation.variable),
    "DELETE_DEREF": _fixed(Opcode.DELETE_CELL, 0, 0, Translation.variable),
    # Code with these is captured only at the top level of a module, whose locals are its globals.
    "LOAD_NAME": _fixed(Opcode.LOAD_GLOBAL, 0, 1, _name),
    "STORE_NAME": _fixed(Opcode.STORE_GLOBAL, 1, 0, _name),
    "DELETE_NAME": _fixed(Opcode.DELETE_GLOBAL, 0, 0, _name),
    "STORE_GLOBAL": _fixed(Opcode.STORE_GLOBAL, 1, 0, _name),
    "DELETE_GLOBAL": _fixed(Opcode.DELETE_GLOBAL, 0, 0, _name),
    "STORE_ATTR": _fixed(Opcode.STORE_ATTR, 2, 0, _name),
    "DELETE_ATTR": _fixed(Opcode.DELETE_ATTR, 1, 0, _name),
    "IMPORT_FROM": _fixed(Opcode.IMPORT_FROM, 0, 1, _name),
    "BINARY_SUBSCR": _fixed(Opcode.LOAD_ITEM, 2, 1),
    "STORE_SUBSCR": _fixed(Opcode.STORE_ITEM, 3, 0),
    "DELETE_SUBSCR": _fixed(Opcode.DELETE_ITEM, 2, 0),
    "UNARY_NEGATIVE": _fixed(Opcode.UNARY, 1, 1, lambda site: operator.neg),
    "UNARY_POSITIVE": _fixed(Opcode.UNARY, 1, 1, lambda site: operator.pos),
    "UNARY_INVERT": _fixed(Opcode.UNARY, 1, 1, lambda site: operator.invert),
    "UNARY_NOT": _fixed(Opcode.NOT, 1, 1),
    "TO_BOOL": _fixed(Opcode.TRUTH, 1, 1),
    "COMPARE_OP": _fixed(Opcode.COMPARE, 2, 1, _comparison),
    "IS_OP": _fixed(Opcode.IS, 2, 1, lambda site: bool(site.arg)),
    "CONTAINS_OP": _fixed(Opcode.CONTAINS, 2, 1, lambda site: bool(site.arg)),
    "BUILD_TUPLE": _gathering(Opcode.BUILD_TUPLE),
    "BUILD_LIST": _gathering(Opcode.BUILD_LIST),
    "BUILD_SET": _gathering(Opcode.BUILD_SET),
    "BUILD_MAP": _gathering(Opcode.BUILD_DICT, 2),
    "BUILD_SLICE": _gathering(Opcode.BUILD_SLICE),
    "BUILD_STRING": _gathering(Opcode.BUILD_STRING),
    "CONVERT_VALUE": _fixed(
        Opcode.FORMAT, 1, 1, lambda site: Format(_CONVERSIONS[site.arg], False)
    ),
    "FORMAT_SIMPLE": _fixed(Opcode.FORMAT, 1, 1, lambda site: Format(None, False)),
    "FORMAT_WITH_SPEC": _fixed(Opcode.FORMAT, 2, 1, lambda site: Format(None, True)),
    "LIST_TO_TUPLE": _fixed(Opcode.LIST_TO_TUPLE, 1, 1),
    "LIST_APPEND": _adding(Opcode.LIST_APPEND),
    "LIST_EXTEND": _adding(Opcode.LIST_EXTEND),
    "SET_ADD": _adding(Opcode.SET_ADD),
    "SET_UPDATE": _adding(Opcode.SET_UPDATE),
    "MAP_ADD": _adding(Opcode.DICT_ADD, 2),
    "DICT_UPDATE": _adding(Opcode.DICT_UPDATE),
    "DICT_MERGE": _adding(Opcode.DICT_MERGE),
    "BEFORE_WITH": _fixed(Opcode.ENTER_WITH, 1, 2),
    "JUMP": _fixed(Opcode.JUMP, 0, 0),
    "JUMP_NO_INTERRUPT": _fixed(Opcode.JUMP, 0, 0),
    "POP_JUMP_IF_TRUE": _fixed(Opcode.JUMP_IF_TRUE, 1, 0),
    "POP_JUMP_IF_FALSE": _fixed(Opcode.JUMP_IF_FALSE, 1, 0),
    "POP_JUMP_IF_NONE": _fixed(Opcode.JUMP_IF_NONE, 1, 0),
    "POP_JUMP_IF_NOT_NONE": _fixed(Opcode.JUMP_IF_NOT_NONE, 1, 0),
    "FOR_ITER": _fixed(Opcode.FOR_ITER, 0, 1),
    "RETURN_VALUE": _fixed(Opcode.RETURN, 1, 0),
    "RAISE_VARARGS": _fixed(Opcode.RAISE, 0, 0, lambda site: site.arg),
    "YIELD_VALUE": _fixed(Opcode.YIELD, 1, 1),
    "RETURN_GENERATOR": _fixed(Opcode.NOP, 0, 0),
}

# The stack.


@_translates("PUSH_NULL")
def _push_null(site: Translation) -> Meaning:
    site.replace(0, Slot.NULL)
    return Opcode.NOP, None


@_translates("POP_TOP")
def _pop(site: Translation) -> Meaning:
    (slot,) = site.replace(1)
    if type(slot) is Saved:  # The local is about to be overwritten, so it is not put back.
        return Opcode.CLEAR_LOCAL, slot.inner
    return (Opcode.POP if slot in VISIBLE else Opcode.NOP), None


@_translates("SWAP")
def _swap(site: Translation) -> Meaning:
    top = site.stack[-site.arg :]
    moved = [site.arg - 1, *range(1, site.arg - 1), 0]
    site.replace(site.arg, *(top[i] for i in moved))
    order = tuple(depth_of(top[:i]) for i in moved if top[i] in VISIBLE)
    return (Opcode.NOP, None) if list(order) == sorted(order) else (Opcode.SHUFFLE, order)


@_translates("PUSH_EXC_INFO")
def _begin_handling(site: Translation) -> Meaning:
    site.replace(1, Slot.HANDLING, VALUE)
    return Opcode.UNSUPPORTED, site.name


# Variables.


@_translates("LOAD_FAST_AND_CLEAR")
def _put_aside(site: Translation) -> Meaning:
    site.replace(0, Saved(site.arg, site.variable(), f"{site.names[site.arg]}.{site.index}"))
    return Opcode.NOP, None


@_translates("STORE_FAST")
def _store_local(site: Translation) -> Meaning:
    (slot,) = site.replace(1)
    return (
        (Opcode.CLEAR_LOCAL, slot.inner)
        if type(slot) is Saved
        else (Opcode.STORE_LOCAL, site.variable())
    )


@_translates("LOAD_GLOBAL")
def _load_global(site: Translation) -> Meaning:
    site.replace(0, *(CALLABLE if site.arg & 1 else [VALUE]))
    return Opcode.LOAD_GLOBAL, site.code.co_names[site.arg >> 1]


@_translates("LOAD_ATTR", "LOAD_METHOD")
def _load_attribute(site: Translation) -> Meaning:
    if VERSION >= (3, 12):
        name, is_method = divmod(site.arg, 2)
    else:
        name, is_method = site.arg, site.name == "LOAD_METHOD"
    site.replace(1, *(METHOD if is_method else [VALUE]))
    return Opcode.LOAD_ATTR, site.code.co_names[name]


@_translates("IMPORT_NAME")
def _import(site: Translation) -> Meaning:
    name, mode = divmod(site.arg, 4) if VERSION >= (3, 15) else (site.arg, _EAGER)
    if mode != _EAGER:
        return _unsupported(site)
    site.replace(2, VALUE)
    return Opcode.IMPORT, site.code.co_names[name]


# Operators and containers.

_BINARY = "add and_ floordiv lshift matmul mul mod or_ pow rshift sub truediv xor".split()
_BINARY += ["i" + name.rstrip("_") for name in _BINARY]


@_translates("BINARY_OP")
def _binary(site: Translation) -> Meaning:
    site.replace(2, VALUE)
    if site.arg == len(_BINARY):
        return Opcode.LOAD_ITEM, None
    return Opcode.BINARY, getattr(operator, _BINARY[site.arg])


@_translates("CALL_INTRINSIC_1")
def _intrinsic(site: Translation) -> Meaning:
    name = opcode._intrinsic_1_descs[site.arg].removeprefix("INTRINSIC_")  # type: ignore[attr-defined]
    return _RULES[name](site) if name in _RULES else (Opcode.UNSUPPORTED, name)


@_translates("BUILD_CONST_KEY_MAP")
def _keyed_dict(site: Translation) -> Meaning:
    site.replace(site.arg, VALUE)
    return Opcode.BUILD_KEYED_DICT, site.leading_constant()


@_translates("FORMAT_VALUE")
def _format(site: Translation) -> Meaning:
    has_spec = bool(site.arg & 4)
    site.replace(1 + has_spec, VALUE)
    return Opcode.FORMAT, Format(_CONVERSIONS[site.arg & 3], has_spec)


@_translates("UNPACK_SEQUENCE")
def _unpack(site: Translation) -> Meaning:
    site.replace(1, *[VALUE] * site.arg)
    return Opcode.UNPACK, site.arg


@_translates("UNPACK_EX")
def _unpack_star(site: Translation) -> Meaning:
    after, before = divmod(site.arg, 256)
    site.replace(1, *[VALUE] * (before + 1 + after))
    return Opcode.UNPACK_STAR, (before, after)


# Calls and loops.


@_translates("CALL", "CALL_KW")
def _call(site: Translation) -> Meaning:
    has_keywords = site.steps[0].name in ("KW_NAMES", "LOAD_CONST")
    count = depth_of(site.replace(site.arg + 2, VALUE)) - 1
    return Opcode.CALL, Call(count, site.leading_constant() if has_keywords else ())


@_translates("CALL_FUNCTION_EX")
def _call_unpacked(site: Translation) -> Meaning:
    operands = site.replace(4 if VERSION >= (3, 14) else 3 + (site.arg & 1), VALUE)
    return Opcode.CALL_UNPACKED, depth_of(operands) == 3


_FUNCTION_PARTS = {1: "defaults", 2: "kwdefaults", 4: "annotations", 8: "closure", 16: "annotate"}


@_translates("MAKE_FUNCTION")
def _make_function(site: Translation) -> Meaning:
    if VERSION >= (3, 13):
        flags = [step.arg for step in reversed(site.steps[2:])]
    else:
        flags = [flag for flag in _FUNCTION_PARTS if site.arg & flag]
    site.replace(len(flags), VALUE)
    parts = tuple(_FUNCTION_PARTS[flag] for flag in flags)
    return Opcode.MAKE_FUNCTION, Function(site.leading_constant(), parts)


@_translates("LOAD_SPECIAL")
def _enter_with(site: Translation) -> Meaning:
    site.replace(1, *METHOD, VALUE)
    return Opcode.ENTER_WITH, None


ITERATOR: Stack = (Slot.OWNER, Slot.INDEX) if VERSION >= (3, 15) else (VALUE,)


@_translates("GET_ITER")
def _get_iterator(site: Translation) -> Meaning:
    site.replace(1, *ITERATOR)
    return Opcode.GET_ITER, None


@_translates("POP_ITER")
def _pop_iterator(site: Translation) -> Meaning:
    site.replace(len(ITERATOR))
    return Opcode.POP, None
