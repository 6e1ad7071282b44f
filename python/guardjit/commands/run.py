"""Runs a program with all its threads sampled, the way `python` itself would have run it."""

import atexit
import builtins
import collections
import functools
import importlib
import importlib.machinery
import os
import pkgutil
import runpy
import sys
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import NamedTuple

from guardjit import _cache, whole_program

_USAGE_ERROR = 2


class Target(NamedTuple):
    """The program to run."""

    name: str
    is_module: bool
    arguments: list[str]


def run(target: Target, wants_report: bool) -> int:
    """Run the program as `__main__`. Its `SystemExit` or other exception passes through."""
    if not target.is_module and not os.path.exists(target.name):
        print(f"guardjit: there is no file {os.path.abspath(target.name)!r}", file=sys.stderr)
        return _USAGE_ERROR
    ours = vars(sys.modules["__main__"])
    names: dict[str, object] = {"__annotations__": {}} if "__annotations__" in ours else {}
    # The module stays in place afterwards, for threads, pickles and exit handlers.
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(names, __builtins__=builtins, __loader__=importlib.machinery.BuiltinImporter)
    try:
        start = _prepare(target, main)
        _begin_sampling(wants_report)
        _cache.call_as_outermost(start)
    except BaseException:
        sys.excepthook = _without_our_frames(sys.excepthook)
        raise
    return 0


def _begin_sampling(wants_report: bool) -> None:
    """It goes on until the process exits, for the threads that outlast the main one."""
    if wants_report:
        atexit.register(_print_report, os.getpid())
    session = whole_program.session()
    if wants_report:
        session.selection.profile = collections.Counter()
    session.begin(all_threads=True)


def _print_report(process: int) -> None:
    if os.getpid() == process:  # The program may have forked.
        report = importlib.import_module("guardjit.commands.report").report
        print(report(whole_program.session().selection), file=sys.stderr)


def _prepare(target: Target, main: ModuleType) -> Callable[[], object]:
    # What `python -m` calls. The public run_module would take the module away again.
    run_module = runpy._run_module_as_main  # type: ignore[attr-defined]
    sys.argv = ["-m" if target.is_module else target.name, *target.arguments]
    if target.is_module:
        return functools.partial(run_module, target.name)
    path = os.path.abspath(target.name)
    if not sys.flags.safe_path:
        del sys.path[0]  # The working directory, which `-m guardjit` put there.
    if pkgutil.get_importer(path) is not None:  # A folder or an archive.
        sys.path.insert(0, path)
        return functools.partial(run_module, "__main__", False)
    if not sys.flags.safe_path:
        sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    main.__file__ = path
    if "__cached__" in globals():
        vars(main)["__cached__"] = None
    main.__loader__ = importlib.machinery.SourceFileLoader("__main__", path)
    with open(path, "rb") as file:
        code = compile(file.read(), path, "exec", dont_inherit=True)
    return FunctionType(code, vars(main))


def _without_our_frames(hook: Callable[..., object]) -> Callable[..., object]:
    def show(kind: type, error: BaseException, _: object) -> object:
        shown = trace = error.__traceback__
        while trace is not None:
            if trace.tb_frame.f_code.co_filename == __file__:
                shown = trace.tb_next
            trace = trace.tb_next
        return hook(kind, error.with_traceback(shown), shown)

    return show
