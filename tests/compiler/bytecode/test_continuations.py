"""Continuations and the trampoline, driven by a compiler that does nothing but leave."""

import dis
import gc
import sys
import traceback
import weakref
from types import FunctionType

import pytest

import guardjit
import resumable
from guardjit._cache import UNBOUND, RangeIterator, Resume
from guardjit.compiler.bytecode import Opcode, Role, point, program_of
from guardjit.compiler.client import BuiltInClient
from guardjit.compiler.options import Options
from guardjit.compiler.tiering.continuations import table_of
from guardjit.compiler.tiering.osr import location_of
from guardjit.wrapper import wrap


def leaving(function, leave):
    """Wrap `function`: its start and each OSR entry call `leave(function, index, values)`."""

    def compiler(frame, options):
        location = location_of(frame.code)
        index = location.index if location else 0
        missing = 0 if location else len(program_of(frame.code).locals) - len(frame.parameters)
        frame.forward(frame.function)
        return lambda *given: leave(given[-1], index, given[:-1] + (UNBOUND,) * missing)

    return wrap(function, BuiltInClient(compiler, Options(max_entries=10_000)))


def at_every_step(function, index, values):
    program = program_of(function.__code__)
    assert len(values) == len(program.locals) + program.instructions[index].depth
    return Resume(None, point(index, Role.BREAK), function, values)


def without_dead_locals(function, index, values):
    program = program_of(function.__code__)
    live, count = program.live(index), len(program.locals)
    kept = [v if name in live else UNBOUND for name, v in zip(program.locals, values, strict=False)]
    return at_every_step(function, index, (*kept, *values[count:]))


def with_inlined_calls(function, index, values):
    """Leave from inside `double`, wherever that is about to be called."""
    instruction = program_of(function.__code__).instructions[index]
    if (
        instruction.op is Opcode.CALL
        and instruction.arg == (1, ())
        and values[-2] is resumable.double
    ):
        inner = point(0, Role.BREAK), resumable.double, (values[-1], UNBOUND)
        return Resume(None, point(index, Role.CALLER), function, values[:-2], *inner)
    if instruction[:2] == (Opcode.LOAD_ATTR, "doubler"):
        inner = point(0, Role.BREAK), resumable.Derived.doubler.fget, values[-1:]
        return Resume(None, point(index, Role.CALLER), function, values[:-1], *inner)
    return at_every_step(function, index, values)


def outcome(function, *leading):
    log = []
    try:
        return function(*leading, log), log
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)[1:]
        return repr(error), log, [(f.filename, f.name, f.lineno, f.colno) for f in frames]


CASES = [(function, ()) for function in resumable.CORPUS]
CASES += [
    (m, (resumable.Derived(),)) for m in (resumable.Derived.describe, resumable.Derived.enclose)
]
every_case = pytest.mark.parametrize("function, leading", CASES, ids=[f.__name__ for f, _ in CASES])


@pytest.fixture(autouse=True)
def eager_osr_entries(monkeypatch):
    monkeypatch.setattr("guardjit.compiler.tiering.parameters.OSR_THRESHOLD", 0)


@every_case
def test_a_break_at_every_instruction_changes_nothing(function, leading):
    want = outcome(function, *leading)
    for leave in (at_every_step, without_dead_locals, with_inlined_calls):
        seen = []

        def counted(function, index, values, leave=leave, seen=seen):
            seen.append(index)
            return leave(function, index, values)

        assert outcome(leaving(function, counted), *leading) == want
        assert len(seen) > 4


@every_case
def test_a_side_exit_anywhere_changes_nothing(function, leading):
    want, steps, taken = outcome(function, *leading), [], {-1}

    def leave(function, index, values):
        if index in taken or steps:
            return at_every_step(function, index, values)
        steps.append(index)
        return Resume(None, point(index, Role.SIDE), function, values)

    wrapped = leaving(function, leave)
    for _ in range(25):
        assert outcome(wrapped, *leading) == want
        taken.update(range(max(taken), max([*steps, *taken]) + 5))
        steps.clear()


def test_long_jumps_and_many_locals():
    function = resumable.long_function
    program = program_of(function.__code__)
    middle = next(
        n for n, i in enumerate(program.instructions) if i[:2] == (Opcode.STORE_LOCAL, "v260")
    )
    table_of(function.__code__).expect_break(middle)
    seen = []

    def leave(function, index, values):
        seen.append(index)
        return Resume(None, point(index, Role.ONWARD), function, values)

    assert leaving(function, leave)([]) == function([])
    assert seen == [0, middle + 1, middle + 1]


def test_a_thrown_exception_meets_the_handlers_of_its_place():
    def f(log):
        with resumable.Manager(log):
            for n in range(3):
                log.append(n)

    (header,) = program_of(f.__code__).loops
    log = []

    def leave(function, index, values):
        if index == header and len(log) == 3:
            return Resume(KeyboardInterrupt(), point(index, Role.POLL), function, values)
        return at_every_step(function, index, values)

    with pytest.raises(KeyboardInterrupt) as caught:
        leaving(f, leave)(log)
    assert log == ["enter", 0, 1, ("exit", KeyboardInterrupt)]
    assert caught.traceback[-1].lineno + 1 == f.__code__.co_firstlineno + 2


def test_an_error_of_compiled_code_meets_the_handlers_of_its_osr_entry():
    def f(log):
        try:
            log.append(1)
            log.append(2)
        finally:
            log.append("finally")

    log = []

    def leave(function, index, values):
        if log == [1]:
            raise MemoryError
        return at_every_step(function, index, values)

    with pytest.raises(MemoryError):
        leaving(f, leave)(log)
    assert log == [1, "finally"]


def test_a_callee_sees_the_true_frames_and_locals():
    def look():
        frame = sys._getframe(1)
        names = {name: value for name, value in frame.f_locals.items() if name != "look"}
        return frame.f_code.co_qualname, frame.f_lineno, names, frame.f_back.f_code.co_name

    def f(a, *rest, b=2):
        _sum, cell = a + b, 5
        return look(), (lambda: cell)()

    assert leaving(f, at_every_step)(1, 9) == f(1, 9)


def test_a_frame_that_is_held_stays_true():
    def grab():
        return sys._getframe(1)

    def f():
        frame = grab()
        x = abs(1)
        first = frame.f_lineno, frame.f_locals["x"]
        x += 1
        return first, frame.f_lineno, frame.f_locals["x"], frame is grab()

    assert leaving(f, at_every_step)() == f()


def test_locals_die_when_they_would_have():
    class Noisy:
        def __init__(self, log):
            self.log = log

        def __del__(self):
            self.log.append("dead")

    def f(log):
        a = Noisy(log)
        log.append(1)
        a = Noisy(log)
        log.append(2)
        del a
        for _ in [Noisy(log)]:
            log.append(3)
        _ = None
        log.append(4)

    assert outcome(leaving(f, at_every_step)) == outcome(f)


def test_the_stack_does_not_grow_with_trips():
    def depth():
        return len(traceback.extract_stack())

    def f(depths):
        for _ in range(100):
            depths.add(depth())

    plain, resumed = set(), set()
    f(plain), leaving(f, at_every_step)(resumed)
    assert resumed == plain


def test_deep_recursion_through_continuations_is_an_error():
    def f(n):
        return wrapped(n + 1) + 1

    wrapped = leaving(f, at_every_step)
    with pytest.raises(RecursionError):
        wrapped(0)


def test_a_reset_in_the_middle_of_a_call_is_harmless():
    def f(log):
        for n in range(3):
            guardjit.reset()
            log.append(n * 2)

    assert outcome(leaving(f, at_every_step)) == outcome(f)


def test_continuations_die_with_their_code():
    names = {}
    exec("def f(log):\n    for n in range(3):\n        log.append(n + 1)", names)
    code = weakref.ref(names["f"].__code__)
    assert outcome(leaving(names.pop("f"), at_every_step)) == (None, [1, 2, 3])
    gc.collect()
    continuations = [weakref.ref(c) for c in table_of(code()).values()] if code() else []
    for _ in range(3):
        gc.collect()
    assert code() is None and not any(ref() for ref in continuations)


def test_a_continuation_cannot_be_run_on_its_own():
    leaving(resumable.double, at_every_step)(1)
    continuation = table_of(resumable.double.__code__)[point(0, Role.BREAK)]
    assert "RESUME" in dis.Bytecode(continuation).dis()
    with pytest.raises(SystemError, match="without the values"):
        FunctionType(continuation, {})(1)


@pytest.mark.parametrize(
    "arguments",
    [(), (None, 0, len, ()), (None, 0, resumable.double, []), (1, 0, resumable.double, ())],
)
def test_a_malformed_resume_is_refused(arguments):
    with pytest.raises(TypeError, match="expected Resume"):
        Resume(*arguments)


@pytest.mark.parametrize("bounds", [(0, 5, 2), (5, -1, -3), (3, 3, 1), (2**62, 2**63 - 1, 2**62)])
def test_a_range_iterator_counts_as_a_range_does(bounds):
    assert list(RangeIterator(*bounds)) == list(range(*bounds))
