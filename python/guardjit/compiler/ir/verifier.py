"""Checks that a graph is well formed, and that its retains and releases balance."""

from collections import Counter

from guardjit.compiler.ir import calls, ops
from guardjit.compiler.ir.flow import Flow
from guardjit.compiler.ir.graph import Block, Graph, Value
from guardjit.compiler.ir.op import Elementwise
from guardjit.compiler.ir.text.printer import Printer
from guardjit.compiler.ir.types import BOOL, INT, Array


class Malformed(AssertionError):
    """A fault in whatever built or changed the graph."""


def _fail(graph: Graph, node: Value, problem: str) -> Malformed:
    printer = Printer(graph)
    whole = printer.text()
    return Malformed(f"{problem}: {printer.node(node)}\n{whole}")


def _is_array_of(value: Value, like: Value) -> bool:
    return not value.is_array or value.array.ndim == like.array.ndim


def _schema_problem(node: Value) -> str | None:
    op = node.op
    for name, found in node.attrs.items():
        if name not in op.attributes:
            return f"{op} has no attribute {name!r}"
        if not isinstance(found, op.attributes[name]):
            return f"the attribute {name!r} cannot be a {type(found).__name__}"
    for name in op.required:
        if name not in node.attrs:
            return f"the attribute {name!r} is missing"
    if op.exits and node.exit is None:
        return "no exit"
    if any(not member.op.fusion for member in node.attrs.get("body", ())):
        return "a member of the kernel cannot be fused"
    return None


def _kinds(values: list[Value]) -> list[object]:
    return [(v.dtype, v.array.ndim) if isinstance(v.type, Array) else v.type for v in values]


def _type_problem(node: Value) -> str | None:
    args = node.args
    if any(size.type != INT for size in node.sizes()):
        return "a size is no integer"
    if node.op in (ops.CHECK, ops.BRANCH) and args[0].dtype != BOOL.dtype:
        return "the condition is no boolean"
    if node.op in (ops.WRITE, ops.STORE) and args[0].dtype != args[1].dtype:
        return "the dtypes differ"
    if node.op is ops.WRITE and args[1].op is not ops.REDUCE and not _is_array_of(args[1], args[0]):
        return "the ranks differ"
    if isinstance(node.op, Elementwise):
        fits = [_is_array_of(arg, node) if node.is_array else not arg.is_array for arg in args]
        return None if all(fits) else "the ranks differ"
    if node.op is ops.JUMP:
        matches = _kinds(args) == _kinds(node.attrs["targets"][0].parameters)
        return None if matches else "the arguments do not fit the parameters"
    return None


def verify(graph: Graph) -> None:
    """Raise `Malformed` unless nodes fit their ops, and definitions dominate their uses."""
    flow = Flow(graph)
    home: dict[Value, Block] = {}
    for block in flow.order:
        home.update(dict.fromkeys(block.parameters, block))
        members = [member for node in block.nodes for member in (*node.attrs.get("body", ()), node)]
        for node in [*block.parameters, *members]:
            for operand in node.operands():
                defined = operand in home and flow.dominates(home[operand], block)
                if not defined and operand.op is not ops.CONSTANT:
                    raise _fail(graph, node, "an operand is not defined on every path")
            if node.op.terminator != (node is block.nodes[-1]):
                raise _fail(graph, node, "a block must end, and only end, with a terminator")
            if problem := _schema_problem(node) or _type_problem(node):
                raise _fail(graph, node, problem)
            home[node] = block


def verify_calls(graph: Graph) -> None:
    """Raise `Malformed` unless each call passes what its callee takes, and takes results first."""
    for function in (graph, *graph.functions):
        for block in function.blocks:
            can_have_left = False
            for node in block.nodes:
                if node.op is calls.RESULT and can_have_left:
                    raise _fail(function, node, "an exit comes between a call and its result")
                can_have_left |= ops.can_leave(node) or node.op is calls.INVOKE
                if node.op is calls.INVOKE and not _fits(node, graph):
                    raise _fail(function, node, "the arguments do not fit the callee")


def _fits(call: Value, graph: Graph) -> bool:
    given = _kinds(call.args)
    return call.attrs["callee"] < len(graph.functions) and all(
        given[node.attrs["index"] :][:1] == _kinds([node])
        for node in graph.functions[call.attrs["callee"]].nodes()
        if node.op is calls.ARGUMENT
    )


def verify_ownership(graph: Graph) -> None:
    """Follow every path, and raise `Malformed` at a leak, a double release or a use after one."""
    held_at: dict[Block, Counter[Value]] = {graph.blocks[0]: Counter()}
    for block in Flow(graph).order:
        held = held_at[block] + Counter(filter(ops.is_counted, block.parameters))
        lent: set[Value] = set()  # The borrowed items that the heap is still sure to hold.
        for node in block.nodes:
            if problem := _account(node, held) or _account_borrowed(node, lent):
                raise _fail(graph, node, problem)
        for successor in block.successors:
            if held_at.setdefault(successor, +held) != +held:
                raise _fail(graph, block.nodes[-1], "paths meet holding different references")


def _account(node: Value, held: Counter[Value]) -> str | None:
    if any(ops.is_counted(owner) and held[owner] < 1 for owner in map(ops.owner, node.operands())):
        return "an operand has been released"
    if ops.can_leave(node):
        counted = Counter({value: n for value, n in held.items() if not value.attrs.get("managed")})
        if Counter(node.attrs.get("unwind", ())) != +counted:
            return "leaving here would not release what is held"
    if node.op is calls.INVOKE and any(value.attrs.get("managed") for value in +held):
        return "the callee may use the storage of an array that is held"
    if node.op is ops.RETAIN:
        held[ops.owner(node.args[0])] += 1
    elif node.op is ops.RELEASE or node.op in calls.HAND_OVER:
        held.subtract(ops.owner(arg) for arg in node.args if ops.is_reference(arg))
    elif ops.is_counted(node):
        held[node] += 1
    if node.op is calls.RETURN and any(
        n > 0 and not v.attrs.get("managed") for v, n in held.items()
    ):
        return "a reference is still held"
    return "a reference is given up twice" if any(count < 0 for count in held.values()) else None


def _account_borrowed(node: Value, lent: set[Value]) -> str | None:
    if used := {v for v in map(ops.owner, node.operands()) if "borrowed" in v.attrs}:
        shown = map(ops.owner, node.exit.values if node.exit else ())
        if not used <= lent or ops.frees_before_reading(node) or not used.isdisjoint(shown):
            return "a borrowed item may have been freed"
    if node.op is ops.RELEASE or ops.may_free(node):
        lent.clear()
    if "borrowed" in node.attrs:
        lent.add(node)
    return None
