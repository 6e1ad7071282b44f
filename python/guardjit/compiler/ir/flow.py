"""The shape of a graph's control flow: order, dominators and loops."""

from functools import cached_property
from typing import NamedTuple

from guardjit.compiler.ir.graph import Block, Graph


class Loop(NamedTuple):
    header: Block
    blocks: frozenset[Block]
    latches: tuple[Block, ...]  # The blocks that jump back to the header.


def reverse_postorder(entry: Block) -> list[Block]:
    """The reachable blocks, each before its successors except along back edges."""
    order, seen = [], {entry}
    stack = [(entry, list(entry.successors))]
    while stack:
        block, pending = stack[-1]
        if not pending:
            order.append(stack.pop()[0])
        elif (successor := pending.pop()) not in seen:
            seen.add(successor)
            stack.append((successor, list(successor.successors)))
    return order[::-1]


class Flow:
    """Facts about the blocks of a graph, valid until an edge changes."""

    def __init__(self, graph: Graph) -> None:
        self.order = reverse_postorder(graph.blocks[0])
        self.rank = {block: rank for rank, block in enumerate(self.order)}
        self.predecessors: dict[Block, list[Block]] = {block: [] for block in self.order}
        for block in self.order:
            for successor in block.successors:
                self.predecessors[successor].append(block)

    @cached_property
    def looping(self) -> frozenset[Block]:
        return frozenset(block for loop in self.loops for block in loop.blocks)

    def dominates(self, first: Block, second: Block) -> bool:
        while self.rank[second] > self.rank[first]:
            second = self.dominator[second]
        return second is first

    @cached_property
    def dominator(self) -> dict[Block, Block]:
        dominator = {self.order[0]: self.order[0]}
        changed = True
        while changed:
            changed = False
            for block in self.order[1:]:
                nearest, *others = [p for p in self.predecessors[block] if p in dominator]
                for other in others:
                    while nearest is not other:
                        if self.rank[nearest] < self.rank[other]:
                            nearest, other = other, nearest
                        nearest = dominator[nearest]
                changed |= dominator.get(block) is not nearest
                dominator[block] = nearest
        return dominator

    @cached_property
    def loops(self) -> list[Loop]:
        """Innermost first."""
        loops = []
        for header in self.order:
            later = [p for p in self.predecessors[header] if self.rank[p] >= self.rank[header]]
            if not later:
                continue
            latches = tuple([p for p in later if self.dominates(header, p)])
            blocks, pending = {header}, list(latches)
            while pending:
                if (block := pending.pop()) not in blocks:
                    blocks.add(block)
                    pending += self.predecessors[block]
            if latches:
                loops.append(Loop(header, frozenset(blocks), latches))
        return sorted(loops, key=lambda loop: len(loop.blocks))
