"""The exception of a signal handler, or of another thread, always gets out of a compile."""

import _thread
import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import textwrap
import threading

import numpy as np
import pytest

import guardjit
from guardjit import settings
from guardjit.cache.interrupts import check_interrupts, defer_interrupts
from guardjit.compiler.client import BuiltInClient
from guardjit.compiler.options import Options
from guardjit.wrapper import wrap


class Expired(Exception):
    pass


def expire(*_):
    raise Expired


def send_exception(kind=Expired):
    thread, kind = ctypes.c_ulong(threading.get_ident()), ctypes.py_object(kind)
    assert ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, kind) == 1


SENDERS = {
    "signal": lambda: signal.raise_signal(signal.SIGUSR1),
    "interrupt_main": lambda: _thread.interrupt_main(signal.SIGUSR1),
    "asynchronous": send_exception,
}


@pytest.fixture(params=SENDERS)
def interrupt(request, monkeypatch):
    monkeypatch.setattr(settings, "STRICT", False)
    before = signal.signal(signal.SIGUSR1, expire)
    yield SENDERS[request.param]
    signal.signal(signal.SIGUSR1, before)


def in_a_suppress_block(action):
    with contextlib.suppress(BaseException):
        action()
        len("")


def in_a_callback(action):
    ctypes.CFUNCTYPE(None)(lambda: in_a_suppress_block(action))()


def in_a_finalizer(action):
    type("Dying", (), {"__del__": lambda self: action()})()


def before_a_fault(action):
    action()
    raise IndexError("a fault of the compiler's own")


def compiled_by(compiler):
    return wrap(lambda: "original", BuiltInClient(compiler, Options()))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("where", [in_a_suppress_block, in_a_callback, in_a_finalizer])
@pytest.mark.parametrize("has_safe_point", [False, True])
def test_it_reaches_the_caller_and_the_next_call_is_compiled(interrupt, where, has_safe_point):
    pending, finished = [interrupt], []

    def compiler(frame, options):
        if pending:
            where(pending.pop())
        if has_safe_point:
            with contextlib.suppress(Exception):
                check_interrupts()
        finished.append(True)
        return lambda: "compiled"

    function = compiled_by(compiler)
    with pytest.raises(Expired):
        function()
    assert finished == [True] * (not has_safe_point)
    assert (function(), guardjit.cache_info(function).fallbacks) == ("compiled", 0)


def test_it_replaces_an_exception_of_the_deferring_code(interrupt):
    with pytest.raises(Expired):
        defer_interrupts(before_a_fault, interrupt)


def test_a_swallowed_unwinding_still_ends_in_the_exception(interrupt):
    def work():
        defer_interrupts(interrupt)
        in_a_suppress_block(check_interrupts)

    with pytest.raises(Expired):
        defer_interrupts(work)
    assert defer_interrupts(check_interrupts) is None


def test_a_memory_error_from_another_thread_is_not_the_compilers_own():
    function = compiled_by(lambda frame, options: send_exception(MemoryError) or check_interrupts())
    with pytest.raises(MemoryError):
        function()


def test_a_handler_that_returns_runs_once_and_the_compile_goes_on():
    log = []

    def work():
        signal.raise_signal(signal.SIGUSR1)
        log.append("sent")
        check_interrupts()
        return log

    before = signal.signal(signal.SIGUSR1, lambda *_: log.append(threading.current_thread().name))
    try:
        assert defer_interrupts(work) == ["sent", "MainThread"]
    finally:
        signal.signal(signal.SIGUSR1, before)


def test_it_is_not_taken_for_a_failed_guard(interrupt):
    pending = []

    def key(_):
        if pending:
            pending.pop()()
        return len("")

    def compiler(frame, options):
        frame.function.guard_key(key)
        return lambda: "compiled"

    function = compiled_by(compiler)
    function()
    pending.append(interrupt)
    with pytest.raises(Expired):
        function()
    assert (function(), guardjit.cache_info(function).compiles) == ("compiled", 1)


@pytest.mark.parametrize("handler", [expire, lambda number, frame: expire()])
def test_a_handlers_exception_gets_out_of_a_users_guard(handler):
    pending = []

    class Options:
        @property
        def size(self):
            if pending:
                signal.raise_signal(pending.pop())
            return 3

    def compiler(frame):
        size = frame.local("options").attr("size").guard_value()
        return lambda options: size

    function = guardjit.specialize(compiler)(lambda options: None)
    function(Options())
    pending.append(signal.SIGUSR1)
    before = signal.signal(signal.SIGUSR1, handler)
    try:
        with pytest.raises(Expired):
            function(Options())
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert (function(Options()), guardjit.cache_info(function).misses) == (3, 1)


def test_it_reaches_the_handlers_of_a_function_that_is_resumed(interrupt, monkeypatch):
    def work(x):
        try:
            os.getpid()
            for _ in range(20):
                x = np.sqrt(x * x + 1)
        except Expired:
            return "handled"
        return x

    compile_locked, pending = BuiltInClient._compile_locked, [interrupt]

    def interrupted(client, miss):
        if miss.code is not work.__code__ and pending:
            in_a_suppress_block(pending.pop())
        return compile_locked(client, miss)

    monkeypatch.setattr(BuiltInClient, "_compile_locked", interrupted)
    function, x = guardjit.compile(work), np.ones(1000)
    assert [type(function(x)) for _ in range(3)].count(str) == 1
    assert not pending


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_fork_inside_a_deferral():
    if (child := defer_interrupts(os.fork)) == 0:
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("module", ["guardjit.compiler.ir.graph", "llvmlite.binding.value"])
def test_the_first_import_of_the_compiler_is_not_left_half_done(module):
    script = """
        import signal, sys, threading, numpy as np, guardjit
        def expire(*_):
            raise TimeoutError
        signal.signal(signal.SIGUSR1, expire)
        pending = {sys.argv[1]}
        def audit(event, arguments):
            if event == "import" and arguments[0] in pending:
                pending.remove(arguments[0])
                signal.raise_signal(signal.SIGUSR1)
        sys.addaudithook(audit)
        f, caught = guardjit.compile(lambda x: np.sqrt(x * x + 1), fullgraph=True), 0
        for _ in range(4):
            try:
                assert f(np.zeros(9)).sum() == 9
            except TimeoutError:
                caught += 1
        print(caught, guardjit.cache_info(f).fallbacks, threading.current_thread().name)
    """
    command = [sys.executable, "-Werror", "-c", textwrap.dedent(script), module]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.stdout, done.stderr) == ("1 0 MainThread\n", "")
