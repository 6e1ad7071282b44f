"""Kernel merging: joins a kernel to the one before it, across statements and writes."""

from guardjit.compiler import elementwise, reasons
from guardjit.compiler.analysis import kernel_groups
from guardjit.compiler.analysis.aliasing import Aliasing
from guardjit.compiler.ir import integers, ops
from guardjit.compiler.ir.graph import Exit, Value
from guardjit.compiler.ir.types import BOOL, NOTHING, Size

MOST_TESTS = 40
_TINY = 64  # Elements. Below this, testing for overlap costs more than a second pass.

Pair = tuple[Value, Value]


class EqualSizes:
    """The sizes that the nodes so far have shown to be equal."""

    def __init__(self) -> None:
        self._same_as: dict[Value, Size] = {}

    def find(self, size: Size) -> Size:
        while isinstance(size, Value) and size in self._same_as:
            size = self._same_as[size]
        return size

    def shape(self, member: Value) -> tuple[Size, ...]:
        return tuple(map(self.find, kernel_groups.space_of(member).shape))

    def unite(self, first: Size, second: Size) -> None:
        first, second = self.find(integers.known(first)), self.find(integers.known(second))
        if isinstance(first, Value) and first is not second:
            self._same_as[first] = second
        elif isinstance(second, Value) and first is not second:
            self._same_as[second] = first

    def learn_from(self, node: Value) -> None:
        if node.op is ops.CHECK and node.args[0].op is integers.EQUAL:
            self.unite(*node.args[0].args)
        elif kernel_groups.is_fusible(node):
            for operand in kernel_groups.lane_operands(node):
                for pair in zip(
                    operand.array.shape, kernel_groups.space_of(node).shape, strict=True
                ):
                    self.unite(*pair)


class KernelMerger:
    """Collects the nodes of a block in their final order."""

    def __init__(self, aliasing: Aliasing, used: set[Exit | None], separate_writes: bool) -> None:
        self.nodes: list[Value] = []
        self.sizes = EqualSizes()
        self._aliasing, self._used, self._separate_writes = aliasing, used, separate_writes
        self._last: Value | None = None  # A kernel that could still move to the end.
        self._state: Exit | None = None  # A snapshot from before it.
        self._apart: set[frozenset[Value]] = set()

    def append(self, node: Value) -> None:
        self.sizes.learn_from(node)
        self.nodes.append(node)
        if node.op is ops.SNAPSHOT:
            passable = node.exit not in self._used
        else:
            passable = (node.op.pure or node.op is ops.EMPTY) and not node.exit
        if not passable or (self._last and set(self._last.attrs["body"]) & set(_needs(node))):
            self._last = None

    def append_kernel(self, kernel: Value, state: Exit | None) -> None:
        if not (self._last and self._merge(self._last, kernel)):
            self._state = state
        kernel.exit = self._state
        self.nodes.append(kernel)
        self._last = kernel

    def _merge(self, earlier: Value, kernel: Value) -> bool:
        first, second = earlier.attrs["body"], kernel.attrs["body"]
        shape = self.sizes.shape(second[-1])
        if self.sizes.shape(first[-1]) != shape or not _can_follow(first, second):
            return False
        tests = self._overlap_tests(first, second)
        if tests is None or not kernel_groups.can_run_as_one(first + second):
            return False
        if tests:
            tiny = (kernel_groups.static_size(shape) or _TINY) < _TINY
            if tiny or self._separate_writes or not self._state or len(tests) > MOST_TESTS:
                return False
        for node in self.nodes[self.nodes.index(earlier) :]:
            if node.op is ops.EMPTY:  # The kernel moves past it.
                node.exit = self._state
        self.nodes.remove(earlier)
        for pair in tests:
            self._check_apart(pair, kernel)
        kernel.attrs["body"] = _forward_writes(first, second)
        if len(kernel_groups.targets(kernel.attrs["body"])) > 1:
            kernel.attrs["apart"] = True  # Checks have ruled out every overlap.
        return True

    def _overlap_tests(self, first: list[Value], second: list[Value]) -> list[Pair] | None:
        """The pairs that must not overlap for the two to run as one, or None if one surely may."""
        early, late = kernel_groups.targets(first), kernel_groups.targets(second)
        if len({*early, *late}) > 1:
            written, accesses = early + late, [*kernel_groups.reads(first + second)]
            accesses += [(target, True) for target in written]
        else:  # Overlap with what is read before the one write is dealt with at launch.
            written, accesses = early, [*kernel_groups.reads(second)]
        pairs: dict[frozenset[Value], Pair] = {}
        for target in written:
            for array, in_step in accesses:
                if (array is target and in_step) or not self._aliasing.may_alias(target, array):
                    continue
                if ops.root(array) is ops.root(target):
                    return None
                pairs[frozenset((target, array))] = target, array
        return [pair for key, pair in pairs.items() if key not in self._apart]

    def _check_apart(self, pair: Pair, kernel: Value) -> None:
        self._apart.add(frozenset(pair))
        apart = Value(ops.DISJOINT, pair, BOOL, origin=kernel.origin)
        attrs = {"reason": reasons.OVERLAP}
        self.nodes += [
            apart,
            Value(ops.CHECK, (apart,), NOTHING, attrs, kernel.origin, self._state),
        ]


def _needs(node: Value) -> list[Value]:
    return [] if node.op is ops.SNAPSHOT else node.operands()


def _can_follow(first: list[Value], second: list[Value]) -> bool:
    """Whether `second` shares data with `first`, and needs none of its results in memory."""
    members = set(first)
    for node in second:
        inline = [] if kernel_groups.needs_memory(node) else kernel_groups.lane_operands(node)
        whole = kernel_groups.memory_operands(node)
        for operand in members.intersection(node.operands()):
            if operand not in inline or operand in whole or operand.op is ops.REDUCE:
                return False
    touched = members.union(
        kernel_groups.targets(first), [array for array, _ in kernel_groups.reads(first)]
    )
    return any(array in touched for array, _ in kernel_groups.reads(second))


def join_masks(earlier: list[Value], later: list[Value]) -> list[Value]:
    """The masks of one write that stands for two to the same target."""
    return list(dict.fromkeys(earlier + later)) if earlier and later else []


def _forward_writes(first: list[Value], second: list[Value]) -> list[Value]:
    """Both bodies, with `second` reading what `first` writes from registers."""
    body, written, overwritten = [], {}, kernel_groups.targets(second)
    masks: dict[Value, list[Value]] = {}
    for node in first:
        if node.op is ops.WRITE:
            target, source, *masks[node.args[0]] = node.args
            kind = target.array
            node.args[1] = written[target] = Value(
                elementwise.CAST, (source,), kind, {}, node.origin
            )
            body.append(written[target])
        if node.op is not ops.WRITE or node.args[0] not in overwritten:
            body.append(node)
    for node in second:
        start = node.op is ops.WRITE
        node.args[start:] = [written.get(arg, arg) for arg in node.args[start:]]
        if start and node.args[0] in masks:
            node.args[2:] = join_masks(masks[node.args[0]], node.args[2:])
    return body + second
