"""Control flow and data flow over normalised instructions: loops, order and liveness."""

from collections.abc import Iterable, Sequence

from guardjit.compiler.bytecode.instructions import Instruction, Loop, Opcode

Edges = Sequence[Sequence[int]]

_KILLS = frozenset({Opcode.STORE_LOCAL, Opcode.CLEAR_LOCAL})
_CHANGES = _KILLS | {Opcode.DELETE_LOCAL, Opcode.MAKE_CELL, Opcode.STORE_CELL, Opcode.DELETE_CELL}
_READS = (_CHANGES - _KILLS) | {Opcode.LOAD_LOCAL, Opcode.LOAD_CLOSURE, Opcode.LOAD_CELL}


def all_edges(instructions: Sequence[Instruction]) -> list[tuple[int, ...]]:
    """Give each instruction's successors, with its handler last."""
    return [(*i.successors, i.handler.target) if i.handler else i.successors for i in instructions]


def reversed_edges(edges: Edges) -> list[list[int]]:
    """Give each instruction's predecessors."""
    sources: list[list[int]] = [[] for _ in edges]
    for index, targets in enumerate(edges):
        for target in targets:
            sources[target].append(index)
    return sources


def reachable(edges: Edges, starts: Iterable[int], stops: Iterable[int] = ()) -> set[int]:
    """Find what can be reached from `starts`, them included, without entering any of `stops`."""
    barred = set(stops)
    seen = set(starts) - barred
    pending = list(seen)
    while pending:
        for target in edges[pending.pop()]:
            if target not in seen and target not in barred:
                seen.add(target)
                pending.append(target)
    return seen


def reverse_post_order(edges: Edges) -> list[int]:
    """Order what the entry reaches. Of an instruction's successors, the first comes earliest."""
    finished, seen = [], {0}
    path = [(0, reversed(edges[0]))]
    while path:
        index, targets = path[-1]
        for target in targets:
            if target not in seen:
                seen.add(target)
                path.append((target, reversed(edges[target])))
                break
        else:
            finished.append(index)
            path.pop()
    return finished[::-1]


def find_loops(instructions: Sequence[Instruction], edges: Edges) -> dict[int, Loop]:
    """Find the natural loops. Python's statements make no other kind."""
    position = {index: n for n, index in enumerate(reverse_post_order(edges))}
    sources = reversed_edges(edges)
    loops = {}
    for header in position:
        if latches := [index for index in sources[header] if position[index] >= position[header]]:
            body = reachable(sources, latches, stops=[header]) | {header}
            assigned = {instructions[i].arg for i in body if instructions[i].op in _CHANGES}
            loops[header] = Loop(header, frozenset(body), frozenset(assigned))
    return loops


def rank(edges: Edges, loops: dict[int, Loop]) -> list[int]:
    """Number the instructions so that only back edges go down, and each loop's body is one run."""
    order = reverse_post_order(edges)
    position = {index: n for n, index in enumerate(order)}
    headers: dict[int, list[int]] = {index: [] for index in order}
    for header in sorted(loops, key=position.__getitem__):
        for index in loops[header].body:
            headers[index].append(position[header])
    order.sort(key=lambda index: [*headers[index], position[index]])
    ranks = [len(order)] * len(edges)
    for n, index in enumerate(order):
        ranks[index] = n
    return ranks


def liveness(instructions: Sequence[Instruction], names: Sequence[str]) -> list[int]:
    """Give, as one bit a name, what may be read from just before each instruction on."""
    bits = {name: 1 << n for n, name in enumerate(names)}
    live = [0] * len(instructions)
    backwards = reverse_post_order(all_edges(instructions))[::-1]
    changed = True
    while changed:
        changed = False
        for index in backwards:
            op, arg, _, _, successors, handler, _ = instructions[index]
            needed = 0
            for successor in successors:
                needed |= live[successor]
            if op in _KILLS:
                needed &= ~bits.get(arg, 0)
            elif op in _READS:
                needed |= bits.get(arg, 0)
            if handler:
                needed |= live[handler.target]
            if needed != live[index]:
                live[index], changed = needed, True
    return live
