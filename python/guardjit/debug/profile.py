"""`profile`: where the time of one call goes, step by step."""

import linecache
import os
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from guardjit import _cache, _runtime
from guardjit.cache.report import Report, Row
from guardjit.compiler.codegen.function import Timing
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.effects import Result
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.text.printer import callee_name
from guardjit.debug.line_times import COMPILING, LineTimes

_LINES_SHOWN = 20
_UNSPOKEN = ("write", "astype")


def _is_timed(node: Value) -> bool:
    is_routine = node.op.result is Result.BUFFERED
    return is_routine or node.op in (ops.KERNEL, ops.DOT) or isinstance(node.op, ops.Call)


def _name(step: Value) -> str:
    if isinstance(step.op, ops.Call):
        return "call " + callee_name(step.attrs["materialisation"])
    if step.op is not ops.KERNEL:
        return step.op.name
    body = step.attrs["body"]
    names = [f"{n.attrs['how']}.reduce" if n.op is ops.REDUCE else n.op.name for n in body]
    return "kernel " + (", ".join(n for n in dict.fromkeys(names) if n not in _UNSPOKEN) or "copy")


def _place(step: Value) -> str:
    file = step.origin.file
    lines = [n.origin.line for n in step.attrs.get("body", [step]) if n.origin.file == file]
    span = f"{min(lines)}-{max(lines)}" if min(lines) < max(lines) else str(lines[0])
    return f"{os.path.basename(file)}:{span}"


class _Timed:
    """A twin of a plan that reads the clock around each step."""

    def __init__(self, plan: _runtime.Plan) -> None:
        graph = plan.lowered()
        self._steps = [node for node in graph.all_nodes() if _is_timed(node)]
        self._clock = np.zeros((len(self._steps) + 2, 2), np.int64)
        self._clock[0, 0] = -1
        timing = Timing(self._clock.ctypes.data, self._steps)
        self.plan = plan.build(graph, lambda origin, reason: None, timing)

    def steps(self) -> Iterator[tuple[int, str, str]]:
        spent = self._clock[2:].tolist()
        for step, (nanoseconds, count) in zip(self._steps, spent, strict=True):
            if count:
                yield nanoseconds, _name(step) + (f" ({count} times)" * (count > 1)), _place(step)

    def rest(self) -> int:
        """The time between the steps."""
        return int(self._clock[1, 0])


def _python_steps(lines: LineTimes) -> Iterator[tuple[int, str, str]]:
    if (compiling := lines.nanoseconds.pop(COMPILING, 0)) > 0:
        yield compiling, "compiling", ""
    ranked = lines.nanoseconds.most_common()
    for (file, line), spent in ranked[:_LINES_SHOWN]:
        text = linecache.getline(file, line).strip()
        yield spent, f"Python: {text}" if text else "Python", f"{os.path.basename(file)}:{line}"
    if rest := ranked[_LINES_SHOWN:]:
        yield sum(spent for _, spent in rest), f"Python: {len(rest):,} more lines", ""


def profile(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Report:
    """Call `fn` once, and report the time of each compiled step and each line of Python."""
    if not callable(fn):
        raise TypeError(f"profile takes a compiled function and its arguments, not {fn!r}")
    twins: dict[_runtime.Plan, _Timed] = {}
    lines = LineTimes(getattr(getattr(fn, "__code__", None), "co_filename", ""))
    preparing = 0

    def twin_of(plan: _runtime.Plan) -> object:
        nonlocal preparing
        if plan not in twins:
            began = time.perf_counter_ns()
            twins[plan] = _cache.call_unhooked(_Timed, plan)
            spent = time.perf_counter_ns() - began
            lines.nanoseconds[COMPILING] -= spent
            preparing += spent
        lines.switch_to(None)
        return twins[plan].plan

    _runtime.substitute_plans(twin_of)
    try:
        with lines.tracing():
            start, overhead = time.perf_counter_ns(), lines.overhead
            fn(*args, **kwargs)
            total = time.perf_counter_ns() - start - preparing - (lines.overhead - overhead)
    finally:
        _runtime.substitute_plans(None)
    steps = [*(step for twin in twins.values() for step in twin.steps()), *_python_steps(lines)]
    if twins:
        scalar = sum(twin.rest() for twin in twins.values())
        steps.append((scalar, "scalar code, checks and allocation", ""))
    total = max(total, listed := sum(step[0] for step in steps))
    steps.append((total - listed, "lookups, exits and other Python", ""))
    rows = [
        Row(f"{spent / 1e3:10.1f} us {spent / max(total, 1):4.0%}", text, place)
        for spent, text, place in sorted(steps, key=lambda step: -step[0])
    ]
    name = getattr(fn, "__qualname__", type(fn).__name__)
    remark = "" if twins else ", none of it in machine code"
    return Report(f"{name}: {total / 1e3:.1f} us{remark}", rows)
