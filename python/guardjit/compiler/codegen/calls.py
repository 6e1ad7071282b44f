"""The calling convention between the functions of a plan.

A callee takes the plan's own pointers, room for its results, the floor of the stack, the work left
until the next poll, and then its arguments. It gives its outcome, and the work that is then left.
"""

from collections.abc import Callable, Sequence

from guardjit._runtime import REBUILT_FRAME_BYTES
from guardjit.compiler.codegen.context import Context, Held, Pointer, store_words
from guardjit.compiler.ir import calls
from guardjit.compiler.ir.graph import Graph, Value
from guardjit.compiler.ir.types import Number
from guardjit.compiler.llvm.lanes import Lane, part_count, part_type

PLAN_POINTERS = ("%activation", "%arguments", "%is_exposed", "%places")
RESULT_TYPE = "{i64, i64}"
RESULT_BYTES = 16  # For each result: a complex number, or an array's handle and data.
_CALL_WORK = 4


def name_of(callee: int) -> str:
    return f"function{callee}"


def registers(context: Context, values: Sequence[Value]) -> list[tuple[str, str]]:
    """The type and the text of each register that holds a part of the values."""
    found = []
    for value in values:
        if isinstance(value.type, Number):
            found += [(part_type(value.dtype), part) for part in context.number(value).parts]
        else:
            parts = context.arrays[value] if value.is_array else [context.objects[value]]
            found += [("ptr", part) for part in parts]
    return found


def receive(context: Context, value: Value, register: Callable[[str], str]) -> None:
    """Define a value from its registers, which `register` gives in turn when told their types."""
    if isinstance(value.type, Number):
        parts = [register(part_type(value.dtype)) for _ in range(part_count(value.dtype))]
        context.numbers[value] = Lane(value.dtype, tuple(parts))
    elif value.is_array:
        context.arrays[value] = Held(Pointer(register("ptr")), Pointer(register("ptr")))
    else:
        context.objects[value] = Pointer(register("ptr"))


def used_arguments(callee: Graph) -> list[Value]:
    """Only these are passed."""
    return [node for node in callee.nodes() if node.op is calls.ARGUMENT]


def parameters(context: Context, callee: Graph) -> str:
    """Define the arguments of a callee, and give its list of parameters."""
    listed = [f"ptr {name}" for name in (*PLAN_POINTERS, "%returned")] + ["i64 %floor, i64 %budget"]

    def parameter(kind: str) -> str:
        name = f"%argument{len(listed)}"
        listed.append(f"{kind} {name}")
        return name

    for argument in used_arguments(callee):
        receive(context, argument, parameter)
    return ", ".join(listed)


def write_invoke(context: Context, node: Value, callee: Graph) -> None:
    writer, words = context.writer, context.words
    assert context.budget is not None
    floor = words.add("%floor", REBUILT_FRAME_BYTES * node.attrs["frames"])
    given = [node.args[argument.attrs["index"]] for argument in used_arguments(callee)]
    both = writer.call_pointer(
        RESULT_TYPE,
        "@" + name_of(node.attrs["callee"]),
        *[("ptr", name) for name in (*PLAN_POINTERS, "%results")],
        ("i64", str(floor)),
        ("i64", str(words.subtract(context.budget, _CALL_WORK))),
        *registers(context, given),
    )
    outcome, context.budget = [
        writer.let(f"extractvalue {RESULT_TYPE} {both}, {n}") for n in (0, 1)
    ]
    context.numbers[node] = Lane(node.dtype, (outcome,))


def write_result(context: Context, node: Value) -> None:
    writer = context.writer
    offsets = iter(range(RESULT_BYTES * node.attrs["index"], 2**31, 8))

    def load(kind: str) -> str:
        return writer.let(f"load {kind}, ptr {writer.offset('%results', next(offsets))}")

    receive(context, node, load)


def write_return(context: Context, node: Value) -> None:
    writer = context.writer
    for index, value in enumerate(node.args):
        for part, (kind, text) in enumerate(registers(context, [value])):
            place = writer.offset("%returned", RESULT_BYTES * index + 8 * part)
            writer.do(f"store {kind} {text}, ptr {place}")
    _give(context, node.attrs["outcome"], str(context.budget))


def write_left(context: Context, frames: str) -> None:
    """End a callee with what the executor made of an exit."""
    passed = context.writer.call("ptr", "guardjit_pass_up", ("ptr", frames))
    store_words(context.writer, "%returned", [Pointer(passed)])
    _give(context, calls.LEFT, "0")


def _give(context: Context, outcome: int, budget: str) -> None:
    both = context.writer.let(
        f"insertvalue {RESULT_TYPE} {{i64 {outcome}, i64 0}}, i64 {budget}, 1"
    )
    context.writer.do(f"ret {RESULT_TYPE} {both}")


def write_check_depth(context: Context, node: Value) -> None:
    here = context.writer.let("ptrtoint ptr %results to i64")
    context.exit_if(context.writer.let(f"icmp ult i64 {here}, %floor"), node)
