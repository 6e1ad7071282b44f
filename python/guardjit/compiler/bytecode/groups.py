"""Runs of CPython's steps that cannot be entered in the middle. Each becomes one instruction."""

from typing import NamedTuple

from guardjit.compiler.bytecode.native import VERSION, Step


class Group(NamedTuple):
    """Some consecutive steps, and the one that gives them their meaning."""

    steps: list[Step]
    main: Step


_LOOP_END = {(3, 11): [], (3, 12): ["END_FOR"], (3, 13): ["END_FOR", "POP_TOP"]}.get(
    VERSION, ["END_FOR", "POP_ITER"]
)

# The names of a run's steps, and the position of its main step. Longer runs come first.
_RUNS: list[tuple[list[str], int]] = [
    (["KW_NAMES", "PRECALL", "CALL"], 2),
    (["KW_NAMES", "CALL"], 1),
    (["PRECALL", "CALL"], 1),
    (["LOAD_CONST", "CALL_KW"], 1),
    (["LOAD_CONST", "BUILD_CONST_KEY_MAP"], 1),
    (["LOAD_CONST", "MAKE_FUNCTION"], 1),
    (["TO_BOOL", "POP_JUMP_IF_TRUE"], 1),
    (["TO_BOOL", "POP_JUMP_IF_FALSE"], 1),
    (["TO_BOOL", "UNARY_NOT"], 1),
    (["COPY", "LOAD_SPECIAL", "SWAP", "SWAP", "LOAD_SPECIAL", "CALL"], 1),
    (["RETURN_GENERATOR", "POP_TOP"], 0),
    (_LOOP_END or ["END_FOR"], 0),
]
_RUNS_FROM = {
    first: [run for run in _RUNS if run[0][0] == first]
    for first in {names[0] for names, _ in _RUNS}
}


def group(steps: list[Step]) -> list[Group]:
    """Divide the steps into groups, in order."""
    entered = {step.target for step in steps} | {step.catch.target for step in steps if step.catch}
    groups = []
    start = 0
    while start < len(steps):
        length, main = _run_at(steps, start, entered)
        while start + length < len(steps) and steps[start + length].name == _FUNCTION_PART:
            length += 1
        groups.append(Group(steps[start : start + length], steps[start + main]))
        start += length
    return groups


_FUNCTION_PART = "SET_FUNCTION_ATTRIBUTE"


def _run_at(steps: list[Step], start: int, entered: set[Step | None]) -> tuple[int, int]:
    for names, main in _RUNS_FROM.get(steps[start].name, ()):
        run = steps[start : start + len(names)]
        if [step.name for step in run] == names and entered.isdisjoint(run[1:]):
            return len(names), main
    return 1, 0
