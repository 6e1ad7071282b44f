"""The instruction set that every supported CPython's bytecode is normalised to.

Stack effects are written `before -- after`, with the top on the right. The stack holds ordinary
objects only: no NULL, no unbound method with its `self`, no loop index, no saved local.
"""

from enum import Enum, auto
from typing import Any, NamedTuple


class Opcode(Enum):
    """What an instruction does. `arg` is the instruction's argument."""

    __hash__ = object.__hash__  # That of `Enum` runs Python.

    # The stack.
    NOP = auto()  # --
    LOAD_CONST = auto()  # -- arg
    POP = auto()  # value --
    COPY = auto()  # -- stack[-arg]
    SHUFFLE = auto()  # top = the last len(arg) values -- *(top[i] for i in arg)

    # Variables. arg is a name.
    LOAD_LOCAL = auto()  # -- value                  raises if unbound
    STORE_LOCAL = auto()  # value --
    DELETE_LOCAL = auto()  # --                      raises if unbound
    CLEAR_LOCAL = auto()  # --                       unbinds, bound or not
    MAKE_CELL = (
        auto()
    )  # --                         the local becomes a new cell of its value, if any
    LOAD_CLOSURE = (
        auto()
    )  # -- cell                 of a local that is a cell, or of a free variable
    LOAD_CELL = auto()  # -- contents                the same two kinds of name
    STORE_CELL = auto()  # contents --
    DELETE_CELL = auto()  # --
    LOAD_GLOBAL = auto()  # -- value                 or a builtin
    STORE_GLOBAL = auto()  # value --
    DELETE_GLOBAL = auto()  # --

    # Attributes (arg is a name) and items.
    LOAD_ATTR = auto()  # owner -- value             a method comes bound
    STORE_ATTR = auto()  # value owner --
    DELETE_ATTR = auto()  # owner --
    LOAD_ITEM = auto()  # container key -- value
    STORE_ITEM = auto()  # value container key --
    DELETE_ITEM = auto()  # container key --

    # Operators. For the first three, arg is a function of the `operator` module.
    UNARY = auto()  # a -- arg(a)                    neg, pos, invert
    BINARY = auto()  # a b -- arg(a, b)              add, iadd, truediv, matmul, ...
    COMPARE = auto()  # a b -- arg(a, b)             lt, le, eq, ne, gt, ge; not made a bool
    IS = auto()  # a b -- (a is b) != arg
    CONTAINS = auto()  # a b -- (a in b) != arg
    NOT = auto()  # a -- not a
    TRUTH = auto()  # a -- bool(a)

    # Containers and strings.
    BUILD_TUPLE = auto()  # arg items -- tuple
    BUILD_LIST = auto()  # arg items -- list
    BUILD_SET = auto()  # arg items -- set
    BUILD_DICT = auto()  # arg times (key value) -- dict
    BUILD_KEYED_DICT = auto()  # len(arg) values -- dict(zip(arg, values))
    BUILD_SLICE = auto()  # arg (2 or 3) bounds -- slice
    BUILD_STRING = auto()  # arg strings -- their concatenation
    FORMAT = auto()  # value [spec] -- string        arg is a Format
    LIST_TO_TUPLE = auto()  # list -- tuple
    UNPACK = auto()  # iterable -- arg items         the first item ends on top
    UNPACK_STAR = auto()  # iterable -- items        arg is (before, after) the starred list

    # These pop their operands, then change the container at stack[-arg].
    LIST_APPEND = auto()  # item --
    LIST_EXTEND = auto()  # iterable --
    SET_ADD = auto()  # item --
    SET_UPDATE = auto()  # iterable --
    DICT_ADD = auto()  # key value --
    DICT_UPDATE = auto()  # mapping --
    DICT_MERGE = auto()  # mapping --                a repeated key raises

    # Functions.
    CALL = auto()  # callable arg.count values -- result          arg is a Call
    CALL_UNPACKED = auto()  # callable iterable [mapping if arg] -- result
    MAKE_FUNCTION = auto()  # len(arg.parts) values -- function   arg is a Function
    ENTER_WITH = auto()  # manager -- bound __exit__, result of __enter__
    # A `with` block is left by an ordinary CALL of that __exit__ on three Nones, and a POP.

    # Control. arg is the index of the target.
    JUMP = auto()  # --
    JUMP_IF_TRUE = auto()  # value --                takes the truth of any object
    JUMP_IF_FALSE = auto()  # value --
    JUMP_IF_NONE = auto()  # value --
    JUMP_IF_NOT_NONE = auto()  # value --
    GET_ITER = auto()  # iterable -- iterator
    FOR_ITER = auto()  # iterator -- iterator item;  when exhausted: iterator --, and jumps
    RETURN = auto()  # value --
    RAISE = auto()  # arg (0 to 2) values --         exception, cause
    YIELD = auto()  # value -- value sent

    # Imports. arg is a name.
    IMPORT = auto()  # level names -- module          as `__import__` gives it
    IMPORT_FROM = auto()  # module -- module value

    # Everything else: classes, `match`, the machinery of handlers. arg is CPython's name.
    UNSUPPORTED = auto()


class Call(NamedTuple):
    """How many arguments a call has, and the names of the last ones."""

    count: int  # type: ignore[assignment]
    keywords: tuple[str, ...]


class Format(NamedTuple):
    """One field of an f-string."""

    conversion: Any  # None, str, repr or ascii
    has_spec: bool


class Function(NamedTuple):
    """A `def` or `lambda`, and which of its parts are on the stack, deepest first.

    The parts are "defaults" (a tuple), "kwdefaults" (a dict), "annotations" (a flat tuple of names
    and values), "annotate" (a function) and "closure" (a tuple of cells).
    """

    code: Any
    parts: tuple[str, ...]


class Handler(NamedTuple):
    """Where an exception goes, and how many values stay on the stack beneath it."""

    target: int
    depth: int


class Instruction(NamedTuple):
    """One step of a normalised program."""

    op: Opcode
    arg: Any
    line: int
    depth: int  # of the stack before it
    successors: tuple[int, ...]  # without exceptions; the next instruction first, if it is one
    handler: Handler | None
    resumable: bool  # false only in generators, and while an exception is being handled


class Loop(NamedTuple):
    """A natural loop: every way into `body` from the function's entry passes `header`."""

    header: int
    body: frozenset[int]  # with the header and any inner loops
    assigned: frozenset[str]  # locals and cells that the body stores, deletes or makes
