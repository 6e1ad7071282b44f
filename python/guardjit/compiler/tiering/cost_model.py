"""Estimates what a captured graph saves and costs, by pricing its work from the cost table."""

from guardjit.compiler.analysis.kernel_groups import static_size
from guardjit.compiler.bytecode import Opcode, Program, program_of
from guardjit.compiler.capture import Break, Captured
from guardjit.compiler.capture.state.saved_work import (
    ARRAY_OPERATION,
    CALL_OUT,
    DRAW,
    SCALAR_OPERATION,
    WRAPPER,
)
from guardjit.compiler.capture_frame import CaptureFrame
from guardjit.compiler.ir import heap, ops, primitives
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.library_routines import LibraryRoutine
from guardjit.compiler.ir.routines import Routine
from guardjit.compiler.tiering import costs, parameters

_HASHING = {primitives.DICT_GET, primitives.DICT_SET, primitives.HAS_KEY, primitives.SET_ADD}


def net_saving(captured: Captured) -> int:
    """Nanoseconds that the graph's own work saves in a call, with a guess for each loop's trips."""
    return sum(
        costs.SAVINGS[kind] * count * costs.ASSUMED_TRIPS**depth
        for (kind, depth), count in captured.work.counts.items()
    )


def watch_call_outs(captured: Captured) -> None:
    """Have call-outs timed, unless the graph would pay even if each were made on every trip."""
    made = _weight(captured, CALL_OUT)
    if made and net_saving(captured) < made * costs.CALL_OUT:
        for node in captured.graph.nodes():
            if node.op is heap.CALL_OUT:
                node.attrs["watched"] = True


def is_profitable(captured: Captured, resumed: bool) -> bool:
    """Whether a graph saves more than it costs to enter and leave, or leads to code that may."""
    if captured.work.loops:
        return True
    operations = ARRAY_OPERATION, SCALAR_OPERATION, DRAW, WRAPPER
    saving = sum(costs.SAVINGS[kind] * captured.work.total(kind) for kind in operations)
    cost = costs.TRANSITIONS[resumed + (not captured.returns)]
    cost += costs.CALL_OUT * bool(captured.work.total(CALL_OUT))
    if not has_array_work(captured):
        cost += costs.SCALAR_CALL
    return saving > cost or any(map(_callee_has_work, ordinary_breaks(captured)))


def is_uncertain(frame: CaptureFrame, captured: Captured) -> bool:
    """Whether a graph has breaks, or handles so many Python objects that it must be timed."""
    return _may_be_slow(captured) or guard_cost(frame) > parameters.TIMED_GUARD_COST


def _may_be_slow(captured: Captured) -> bool:
    return bool(ordinary_breaks(captured)) or any(
        depth > 0 and costs.SAVINGS[kind] < 0 for kind, depth in captured.work.counts
    )


def may_lose_to_numpy(captured: Captured) -> bool:
    """Whether a graph has little to fuse, and may have a large array that is not in C order."""
    if captured.work.loops or captured.work.total(ARRAY_OPERATION) > parameters.LONE_OPERATIONS:
        return False
    arrays = [
        node.array for node in captured.graph.nodes() if node.op is ops.UNBOX and node.is_array
    ]
    return any(
        not (kind.dense and list(kind.order) == sorted(kind.order))
        and static_size(kind.shape) is None
        for kind in arrays
    )


def least_gain(frame: CaptureFrame, captured: Captured) -> tuple[float, int]:
    """What the code earns: as a multiple of its own running time, or else for each run."""
    work = captured.work
    if _may_be_slow(captured):
        return parameters.SHARE_OF_PYTHON, 0
    # Half, as a run takes only some of the paths.
    for_run = sum(costs.SAVINGS[kind] * count for (kind, _), count in work.counts.items()) // 2
    for_run *= not is_uncertain(frame, captured)  # Guards may use that up, but not a loop's gain.
    if not work.loops or any(map(_calls_library, captured.graph.all_nodes())):
        return parameters.SHARE_OF_PYTHON, for_run
    return _gain_of_loops(captured), for_run


def _gain_of_loops(captured: Captured) -> float:
    """That of scalar and of array work, each by its share of the compiled code's time."""
    if has_array_work(captured) and has_large_arrays(captured):
        return costs.GAIN_OF_ARRAY_LOOP
    made = {node.op for node in captured.graph.all_nodes()}
    if ops.LOAD in made or ops.STORE in made:
        gain: float = costs.GAIN_OF_ELEMENT_LOOP
    else:
        gain = costs.GAIN_OF_CONTAINER_LOOP if made & _HASHING else costs.GAIN_OF_SCALAR_LOOP
    arrays = _weight(captured, ARRAY_OPERATION) * costs.ASSUMED_TRIPS  # Each is a loop itself.
    share = arrays / max(arrays + _weight(captured, SCALAR_OPERATION), 1)
    return share * costs.GAIN_OF_ARRAY_LOOP + (1 - share) * gain


def _weight(captured: Captured, kind: str) -> int:
    """How often a call does work of a kind, with a guess for each loop's trips."""
    counts = captured.work.counts.items()
    return sum(n * costs.ASSUMED_TRIPS**depth for (each, depth), n in counts if each == kind)


def has_large_arrays(captured: Captured) -> bool:
    """Whether the call that was captured has an input over which one pass takes long."""
    return captured.largest_array >= parameters.LARGE_ARRAY


def is_bound_by_calls(captured: Captured) -> bool:
    """Whether much of the time may go to Python or a library, which better code cannot shorten."""
    return _may_be_slow(captured) or any(map(_calls_library, captured.graph.all_nodes()))


def _calls_library(node: Value) -> bool:
    return node.op in (ops.MATMUL, ops.DOT) or isinstance(
        node.op, Routine | LibraryRoutine | ops.Call
    )


def guard_cost(frame: CaptureFrame) -> int:
    """Nanoseconds that the guards and forwarded values so far add to each call."""
    mark = frame.mark()
    return costs.GUARD * mark.guards + costs.FORWARDED_VALUE * mark.forwards


def has_array_work(captured: Captured) -> bool:
    """Whether the graph does any operation on an array."""
    return captured.work.total(ARRAY_OPERATION) > 0


def ordinary_breaks(captured: Captured) -> list[Break]:
    """The breaks, less those on paths that only raise, which cost nothing."""
    return [found for found in captured.breaks if not found.raises]


def _callee_has_work(found: Break) -> bool:
    """Whether a break is in an inlined function with work ahead, which only an exit can reach."""
    return any(_has_arithmetic(program_of(code), index) for code, index in found.inlined)


def _has_arithmetic(program: Program, index: int) -> bool:
    arithmetic = [i for i in program.ahead(index) if program.instructions[i].op is Opcode.BINARY]
    in_loop = any(not loop.body.isdisjoint(arithmetic) for loop in program.loops.values())
    return in_loop or len(arithmetic) >= parameters.CALLEE_OPERATIONS
