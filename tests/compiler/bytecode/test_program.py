"""Normalised programs: the same on every CPython, and true to the stack effects they document."""

import argparse
import dataclasses
import gc
import inspect
import operator
import weakref
from types import CodeType

import pytest

import resumable
from guardjit.compiler.bytecode import Call, Format, Opcode, program_of

FIXED_EFFECTS = {
    -3: "STORE_ITEM",
    -2: "STORE_ATTR DELETE_ITEM DICT_ADD",
    -1: "POP STORE_LOCAL STORE_CELL STORE_GLOBAL DELETE_ATTR LOAD_ITEM BINARY COMPARE IS CONTAINS "
    "LIST_APPEND LIST_EXTEND SET_ADD SET_UPDATE DICT_UPDATE DICT_MERGE JUMP_IF_TRUE JUMP_IF_FALSE "
    "JUMP_IF_NONE JUMP_IF_NOT_NONE IMPORT",
    0: "NOP SHUFFLE DELETE_LOCAL CLEAR_LOCAL MAKE_CELL DELETE_CELL DELETE_GLOBAL LOAD_ATTR UNARY "
    "NOT TRUTH LIST_TO_TUPLE JUMP GET_ITER YIELD",
    1: "LOAD_CONST COPY LOAD_LOCAL LOAD_CLOSURE LOAD_CELL LOAD_GLOBAL ENTER_WITH FOR_ITER "
    "IMPORT_FROM",
}
EFFECTS = {
    **{
        Opcode[name]: lambda arg, n=n: n
        for n, names in FIXED_EFFECTS.items()
        for name in names.split()
    },
    **dict.fromkeys(
        [
            Opcode.BUILD_TUPLE,
            Opcode.BUILD_LIST,
            Opcode.BUILD_SET,
            Opcode.BUILD_SLICE,
            Opcode.BUILD_STRING,
        ],
        lambda count: 1 - count,
    ),
    Opcode.BUILD_DICT: lambda count: 1 - 2 * count,
    Opcode.BUILD_KEYED_DICT: lambda keys: 1 - len(keys),
    Opcode.FORMAT: lambda field: -field.has_spec,
    Opcode.UNPACK: lambda count: count - 1,
    Opcode.UNPACK_STAR: sum,
    Opcode.CALL: lambda call: -call.count,
    Opcode.CALL_UNPACKED: lambda has_mapping: -1 - has_mapping,
    Opcode.MAKE_FUNCTION: lambda function: 1 - len(function.parts),
}


def functions_in(code):
    if code.co_flags & inspect.CO_OPTIMIZED:
        yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from functions_in(constant)


def listing(function):
    return [i[:2] for i in program_of(function.__code__).instructions if i.op is not Opcode.NOP]


def index_of(program, op, arg):
    return next(n for n, i in enumerate(program.instructions) if i[:2] == (op, arg))


@pytest.mark.parametrize("module", [resumable, argparse, dataclasses], ids=lambda m: m.__name__)
def test_stack_effects_and_order_hold_for_whole_modules(module):
    for code in functions_in(compile(inspect.getsource(module), "module", "exec")):
        program = program_of(code)
        for index, (op, arg, _, depth, successors, _, ok) in enumerate(program.instructions):
            if not ok or op in (Opcode.UNSUPPORTED, Opcode.RAISE):
                continue
            if op is Opcode.RETURN:
                assert depth == 1
            for position, later in enumerate(successors):
                change = -1 if op is Opcode.FOR_ITER and position else EFFECTS[op](arg)
                assert program.instructions[later].depth == depth + change, (code, index)
                goes_back = program.rank[later] <= program.rank[index]
                assert goes_back == (later in program.loops and index in program.loops[later].body)
        for header, loop in program.loops.items():
            ranks = sorted(program.rank[index] for index in loop.body)
            assert ranks == list(range(program.rank[header], program.rank[header] + len(ranks)))


def test_calls_slices_and_fields_look_the_same_everywhere():
    assert listing(lambda a, b: len(a.m(a[b:b], k=f"{a:{b}}") + b)) == [
        (Opcode.LOAD_GLOBAL, "len"),
        (Opcode.LOAD_LOCAL, "a"),
        (Opcode.LOAD_ATTR, "m"),
        *[(Opcode.LOAD_LOCAL, name) for name in "abb"],
        (Opcode.BUILD_SLICE, 2),
        (Opcode.LOAD_ITEM, None),
        *[(Opcode.LOAD_LOCAL, name) for name in "ab"],
        (Opcode.FORMAT, Format(None, False)),
        (Opcode.FORMAT, Format(None, True)),
        (Opcode.CALL, Call(2, ("k",))),
        (Opcode.LOAD_LOCAL, "b"),
        (Opcode.BINARY, operator.add),
        (Opcode.CALL, Call(1, ())),
        (Opcode.RETURN, None),
    ]


def test_a_loop_knows_what_it_assigns():
    def f(x, n):
        total = 0
        for i in range(n):
            total += x * i
        after = total
        return after, i

    (loop,) = program_of(f.__code__).loops.values()
    assert loop.assigned == {"i", "total"}


def test_what_a_handler_reads_is_live():
    def f(x, fallback, unused):
        try:
            y = x.size
        except AttributeError:
            y = fallback
        return y

    program = program_of(f.__code__)
    assert program.live(index_of(program, Opcode.LOAD_ATTR, "size")) == {"fallback"}


def test_everything_is_live_in_code_that_reads_its_frame():
    assert program_of((lambda a, b: locals()).__code__).live(0) == {"a", "b"}


def test_super_keeps_the_first_argument_live():
    program = program_of(resumable.Derived.describe.__code__)
    assert "self" in program.live(len(program.instructions) - 1)


def test_nothing_in_a_generator_is_resumable():
    async def later(x):
        await x

    for code in ((n for n in "ab").gi_code, later.__code__):
        program = program_of(code)
        assert program.is_generator and not any(i.resumable for i in program.instructions)


def test_a_program_is_shared_and_keeps_no_code_alive():
    function = eval("lambda x: [x for _ in x]")
    assert program_of(function.__code__) is program_of(function.__code__)
    code, program = weakref.ref(function.__code__), weakref.ref(program_of(function.__code__))
    del function
    gc.collect()
    assert code() is None and program() is None
