"""Starts and stops the sampler, for `run`, `auto()` and notebooks. It imports no NumPy."""

import _thread
import atexit
import contextlib
import functools
import importlib
import os
import threading  # noqa: F401  Its import records the main thread, which a deferral hides.
import warnings
from collections.abc import Iterator
from types import CodeType

from guardjit import _cache, settings
from guardjit.compiler.tiering.budget import Budget, NoBudget
from guardjit.compiler.tiering.sampling.selection import Sample, Selection
from guardjit.compiler.tiering.sampling.spots import Spots
from guardjit.errors import CompileWarning


def _load_compiler(budget: Budget) -> None:
    decorators = importlib.import_module("guardjit.decorators")
    _cache.set_sampling_client(decorators.client_for_hook(1, budget))


class Session:
    """Samples while anything uses it. The native sampler calls `review` and `arrive`."""

    def __init__(self) -> None:
        self.selection = Selection(_load_compiler)
        self._uses: list[bool] = []  # For each, whether it covers all threads.
        self._has_ended = False
        self._lock = _thread.RLock()
        atexit.register(self._end)
        # From 3.12 on, os.fork() warns if the process has a second thread of any kind.
        os.register_at_fork(
            before=_cache.stop_sampling,
            after_in_parent=self._update,
            after_in_child=self._continue_in_child,
        )

    def begin(self, all_threads: bool) -> None:
        self._uses.append(all_threads)
        self._update()

    def end(self, all_threads: bool) -> None:
        self._uses.remove(all_threads)
        self._update()

    def reset(self) -> None:
        """Forget what has been hot, and what it cost."""
        self.selection.hook.drop_all()
        self.selection = Selection(_load_compiler)
        self._update()

    def _update(self) -> None:
        with self._lock:
            is_active = bool(self._uses) and not (self._has_ended or settings.DISABLE)
            _cache.set_policy(self)
            _cache.sample_all_threads(is_active and any(self._uses))
            self.selection.hook.apply(is_active)
            self.selection.budget.set_running(is_active)
            if is_active:
                _cache.start_sampling()
            else:
                _cache.pause_sampling()
                _cache.stop_watching_loops()

    def _continue_in_child(self) -> None:
        self._lock = _thread.RLock()
        self.selection.forget_other_threads()
        self._update()

    def _end(self) -> None:
        self._has_ended = True
        self._update()
        _cache.stop_sampling()

    def review(self, samples: tuple[Sample, ...]) -> None:
        with self._containing_faults():
            self.selection.review(samples)
        if self._has_ended or not self._uses:  # Another thread has ended the last use meanwhile.
            self._update()

    def arrive(self, code: CodeType, offset: int, loop: object) -> object:
        with self._containing_faults():
            return self.selection.arrive(code, offset, loop)
        return None

    @contextlib.contextmanager
    def _containing_faults(self) -> Iterator[None]:
        """The program is at an arbitrary instruction, where it expects no exception."""
        try:
            yield
        except (MemoryError, RecursionError):
            pass
        except Exception as error:
            if settings.STRICT:
                raise
            if not self.selection.obstacle:
                self.selection.obstacle = f"it failed with {type(error).__name__}: {error}"
                with contextlib.suppress(CompileWarning):
                    message = f"guardjit compiles nothing more: {self.selection.obstacle}"
                    warnings.warn(message, CompileWarning, stacklevel=1)


@functools.cache
def session() -> Session:
    """The one session of this process."""
    return Session()


def reset() -> None:
    """Forget all that sampling has found, if there has been any."""
    if session.cache_info().currsize:
        session().reset()


class _EveryLoop:
    """A policy that enters each loop at once."""

    def __init__(self) -> None:
        self._loop_entry = importlib.import_module("guardjit.compiler.tiering.sampling.loop_entry")
        self._spots = Spots()
        self.entered: list[tuple[str, int]] = []

    def review(self, samples: tuple[Sample, ...]) -> None:
        pass

    def arrive(self, code: CodeType, offset: int, loop: object) -> object:
        sampled = self._spots.of(code)
        headers = [header for nest in sampled.nests for header in nest.headers]
        if sampled.is_ours or sampled.suspends:
            headers = []
        if headers and offset not in headers:
            return None
        entry = self._loop_entry.plan(code, offset) if headers else None
        if entry is None:
            _cache.note_no_header(code)
        else:
            self.entered.append((code.co_qualname, offset))
        return entry


@contextlib.contextmanager
def entering_every_loop() -> Iterator[list[tuple[str, int]]]:
    """For tests: on this thread, compile each loop as it begins, whatever that costs.

    Gives a list to which the function's name and the header's offset are added at each entry.
    """
    _load_compiler(NoBudget())
    policy = _EveryLoop()
    _cache.set_policy(policy)
    _cache.sample_this_thread(True)
    _cache.watch_every_loop()
    try:
        yield policy.entered
    finally:
        _cache.stop_watching_loops()
        _cache.sample_this_thread(False)
        reset()
