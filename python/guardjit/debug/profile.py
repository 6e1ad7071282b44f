"""`profile`: where the time of one call goes, step by step."""

import os
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from guardjit import _runtime
from guardjit.cache.report import Report, Row
from guardjit.compiler.codegen.function import Timing
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.effects import Result
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.printer import callee_name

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
        (rest, _), *spent = self._clock[1:].tolist()
        for step, (nanoseconds, count) in zip(self._steps, spent, strict=True):
            if count:
                yield nanoseconds, _name(step) + (f" ({count} times)" * (count > 1)), _place(step)
        yield rest, "scalar code, checks and allocation", ""


def profile(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Report:
    """Call `fn` once, and report the time of each compiled step with its source lines."""
    if not callable(fn):
        raise TypeError(f"profile takes a compiled function and its arguments, not {fn!r}")
    twins: dict[_runtime.Plan, _Timed] = {}
    preparing = 0

    def twin_of(plan: _runtime.Plan) -> object:
        nonlocal preparing
        if plan not in twins:
            began = time.perf_counter_ns()
            twins[plan] = _Timed(plan)
            preparing += time.perf_counter_ns() - began
        return twins[plan].plan

    _runtime.substitute_plans(twin_of)
    start = time.perf_counter_ns()
    try:
        fn(*args, **kwargs)
    finally:
        total = time.perf_counter_ns() - start - preparing
        _runtime.substitute_plans(None)
    steps = [step for twin in twins.values() for step in twin.steps()]
    steps.append((total - sum(step[0] for step in steps), "Python, and any compiling", ""))
    rows = [
        Row(f"{spent / 1e3:10.1f} us {spent / max(total, 1):4.0%}", text, place)
        for spent, text, place in steps
    ]
    name = getattr(fn, "__qualname__", type(fn).__name__)
    remark = "" if twins else ", none of it in machine code"
    return Report(f"{name}: {total / 1e3:.1f} us{remark}", rows)
