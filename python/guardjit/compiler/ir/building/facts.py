"""What is known in each block of a graph that is being built."""

from collections.abc import Hashable, Sequence
from typing import Any

from guardjit.compiler.ir.graph import Block


class Facts:
    """A table scoped by the dominator tree: a block sees its own entries and its dominators'."""

    def __init__(self, entry: Block) -> None:
        # Of each block, from the entry to the block itself.
        self._dominators: dict[Block, tuple[Block, ...]] = {entry: (entry,)}
        self._keys: dict[Block, list[Hashable]] = {entry: []}  # In the order of their addition.
        self._entries: dict[Hashable, dict[Block, Any]] = {}

    def add_block(self, block: Block, dominator: Block) -> None:
        self._dominators[block] = (*self._dominators[dominator], block)
        self._keys[block] = []

    def common_dominator(self, blocks: Sequence[Block]) -> Block:
        paths = [self._dominators[block] for block in blocks]
        depth = min(map(len, paths)) - 1
        for path in paths[1:]:
            while path[depth] is not paths[0][depth]:
                depth -= 1
        return paths[0][depth]

    def get(self, block: Block, key: Hashable, default: Any = None) -> Any:
        """The entry of the nearest dominator that has one."""
        if entries := self._entries.get(key):
            for dominator in reversed(self._dominators[block]):
                if dominator in entries:
                    return entries[dominator]
        return default

    def add(self, block: Block, key: Hashable, fact: Any) -> None:
        entries = self._entries.setdefault(key, {})
        if block not in entries:
            self._keys[block].append(key)
        entries[block] = fact

    def count(self, block: Block) -> int:
        return len(self._keys[block])

    def truncate(self, block: Block, count: int) -> None:
        """Keep only the first so many entries of a block."""
        keys = self._keys[block]
        while len(keys) > count:
            del self._entries[keys.pop()][block]
