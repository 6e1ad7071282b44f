"""Runs a program compiled and plain, and shrinks one on which they differ."""

import copy
import warnings
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Any

import numpy as np

import guardjit
from guardjit.compiler.llvm import target
from guardjit.stress.fuzzing.comparison import assert_same, observe
from guardjit.stress.fuzzing.intruders import INTRUDERS
from guardjit.stress.fuzzing.statements import Program, Statement

WHOLE, BROKEN, PLAIN = "whole", "with breaks", "plain"


def _observe(
    program: Program, function: Callable[..., Any], arguments: list[Any]
) -> dict[str, Any]:
    intruder = INTRUDERS[program.intruder](*arguments[-3:]) if program.intruder else nullcontext()
    with intruder:
        return observe(function, arguments, {})


def _compiled(
    program: Program, function: Callable[..., Any], arguments: list[Any]
) -> tuple[Callable[..., Any], bool]:
    """The compiled function, and whether it was captured without a break."""
    options = program.options
    strict = guardjit.compile(function, fullgraph=True, **options)
    raised = _observe(program, strict, arguments)["raised"]
    if raised and raised[0] is guardjit.Unsupported:
        return guardjit.compile(function, **options), False
    return strict, True


def compare(program: Program) -> str:
    """Fail on any difference. Returns how the program ran on the inputs that it was written for."""
    namespace: dict[str, Any] = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SyntaxWarning)
        exec(compile(program.source(), "<fuzzed>", "exec"), namespace)
    function, build, ran = namespace["program"], namespace["build"], ""
    chosen = target.runnable()[program.vector_bits]._replace(second_cache_bytes=program.cache_bytes)
    with target.using(chosen), np.errstate(all=program.errors, under="ignore"):
        compiled, is_whole = _compiled(program, function, build(*program.calls[0]))
        for call in program.calls:
            want = _observe(program, function, build(*call))
            got = _observe(program, compiled, build(*call))
            if got["raised"] and got["raised"][0] is guardjit.Unsupported:
                compiled = guardjit.compile(function, **program.options)
                got = _observe(program, compiled, build(*call))
            assert_same(_comparable(got), _comparable(want), f"call {call}")
            ran = ran or (
                PLAIN if guardjit.cache_info(compiled).fallbacks else WHOLE if is_whole else BROKEN
            )
    return ran


def _comparable(observation: dict[str, Any]) -> dict[str, Any]:
    """A floating-point error may name another operation."""
    if observation["raised"] and observation["raised"][0] is FloatingPointError:
        observation["raised"] = observation["raised"][1].split(" encountered")[0]
    return observation


def _blocks(statements: list[Statement]) -> Iterator[list[Statement]]:
    yield statements
    for statement in statements:
        yield from _blocks(statement.body)


def _smaller(program: Program) -> Iterator[Program]:
    """Copies that each lack one call, result or statement, or one level of nesting."""
    for name in ("calls", "results"):
        for place in range(len(getattr(program, name))):
            candidate = copy.deepcopy(program)
            del getattr(candidate, name)[place]
            yield candidate
    for index, block in enumerate(_blocks(program.body)):
        for place, statement in reversed(list(enumerate(block))):
            can_unnest = statement.body and not statement.line.startswith("def ")
            for replacement in [[], statement.body] if can_unnest else [[]]:
                if not statement.line.endswith("# keep"):
                    candidate = copy.deepcopy(program)
                    list(_blocks(candidate.body))[index][place : place + 1] = replacement
                    yield candidate


def _fails(program: Program) -> bool:
    try:
        compare(program)
    except AssertionError:
        return True
    except (SyntaxError, IndexError):  # No longer a program, or it has no call left.
        pass
    return False


def shrink(program: Program) -> Program:
    """A program that also fails, from which nothing more can be taken."""
    while smaller := next(filter(_fails, _smaller(program)), None):
        program = smaller
    return program


def check(program: Program) -> str:
    """As `compare`, but a failure shows the smallest program that has it."""
    try:
        return compare(program)
    except AssertionError as error:
        raise AssertionError(f"{error}\n\nShrunk to:\n{shrink(program)!r}") from None
