"""The frame hook on many threads, beside another tool's hook, and at the bottom of the stack."""

import contextlib
import sys
import threading
from collections.abc import Callable

import guardjit
from guardjit.stress.footprint import under_sanitizer
from guardjit.stress.foreign_hook import ForeignHook
from guardjit.stress.scenarios import Run, scenario


def answer(key: int) -> tuple[str, int]:
    return "original", key


def compiler_named(name: str) -> Callable[[guardjit.Frame], Callable[[int], object] | None]:
    def compiler(frame: guardjit.Frame) -> Callable[[int], object] | None:
        if frame.code is not answer.__code__:
            return None
        key = frame.local("key").guard_value()
        return lambda _: (name, key)

    return compiler


@scenario()
def hooks_on_threads(run: Run) -> None:
    def work(run: Run) -> None:
        name = threading.current_thread().name
        for key in range(8):
            run.check(answer(key), ("original", key))
            with guardjit.auto(compiler=compiler_named(name), after=0):
                run.check([answer(key) for _ in range(3)], [(name, key)] * 3)
                run.disturb()

    run.on_threads(3, work)


@scenario(alone=True)
def another_hook(run: Run) -> None:
    """Ours and another are installed and removed in any order."""
    other = ForeignHook()
    with contextlib.ExitStack() as ours:
        expected = {"original"}
        for key in range(40):
            step = run.rng.choice(["enter", "leave", "other"])
            if step == "enter":
                ours.enter_context(guardjit.auto(compiler=compiler_named("ours"), after=0))
                expected = {"ours"}
            elif step == "leave":
                ours.close()
                expected = {"original"}
            elif other.installed:
                other.remove()
                expected.add("original")  # It may have taken ours out with it.
            else:
                other.install()
            run.count("changes of hook")
            name, echoed = answer(key)
            run.check((name in expected, echoed), (True, key), f"after {step}")
            if other.installed:
                run.check(other.sees_frames(), True, "the other hook is called")
    other.remove_for_good()
    run.check(answer(0), ("original", 0))


@scenario(alone=True)
def deep_recursion(run: Run) -> None:
    def down(n: int) -> int:
        return n and 1 + down(n - 1)

    @guardjit.specialize(lambda frame: None)
    def dispatched(n: int) -> int:
        return n and 1 + dispatched(n - 1)

    def work(run: Run) -> None:
        for function in (down, dispatched):
            depth = run.rng.choice([50, 3000, 30_000])
            try:
                with guardjit.auto(compiler=lambda frame: None):
                    run.check(function(depth), depth)
            except RecursionError:
                run.count("RecursionErrors")

    taken = 768 << 10 if under_sanitizer() else 0  # TSan keeps its own state on a thread's stack.
    wanted = (run.rng.choice([1, 4]) << 20) + taken
    limit, size = sys.getrecursionlimit(), threading.stack_size(wanted)
    sys.setrecursionlimit(100_000)
    try:
        run.on_threads(1, work)
    finally:
        sys.setrecursionlimit(limit)
        threading.stack_size(size)
