"""Makes one kernel of a loop that steps through slices, such as a sweep along a volume's last axis.

Each place in the slices, or column, must depend only on itself. The kernel then has the counter as
its first axis, and may take the columns in any order, as long as each has its trips in turn.
"""

from itertools import product

from guardjit.compiler import elementwise, reasons
from guardjit.compiler.analysis import affine_accesses, kernel_groups
from guardjit.compiler.analysis.affine_accesses import COUNTER, ONE, Access
from guardjit.compiler.analysis.aliasing import Aliasing
from guardjit.compiler.analysis.induction_variables import InductionVariable, plain_loops
from guardjit.compiler.analysis.snapshots import States
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.building.editing import appending_to
from guardjit.compiler.ir.flow import Flow
from guardjit.compiler.ir.graph import Block, Exit, Graph, Value
from guardjit.compiler.ir.op import Elementwise, Op
from guardjit.compiler.ir.types import BOOL, INT, NOTHING, Size
from guardjit.compiler.passes.fusion.kernel_merging import MOST_TESTS, EqualSizes, join_masks
from guardjit.compiler.passes.loops.vectorizing import has_lanes
from guardjit.compiler.passes.properties import Property, graph_pass
from guardjit.compiler.passes.scalar.control_flow import simplify_control

_SMALL = 16  # Elements. The loop does such slices in registers already.


@graph_pass(
    needs=Property.REACHABLE | Property.VIEWS_BOXED,
    precedes=Property.FUSED,
    invalidates=Property.NO_DEAD_CODE,
)
def fuse_sweeps(graph: Graph) -> None:
    if not any(node.op is ops.WRITE for node in graph.nodes()):
        return
    sweeps = [_Sweep(counter, body) for counter, body in plain_loops(graph, may_exit=True)]
    if not (sweeps := [sweep for sweep in sweeps if sweep.has_independent_columns()]):
        return
    aliasing, states = Aliasing(graph), States(Flow(graph))
    for sweep in sweeps:
        state, tests = states.at_end[sweep.counter.before], sweep.overlap_tests(aliasing)
        if state and tests is not None:
            sweep.rewrite(state, tests)
    simplify_control(graph)


class _Sweep:
    def __init__(self, counter: InductionVariable, body: Block) -> None:
        self.counter = counter
        self._invariants: list[Value] = []  # Work on numbers that stayed because it may raise.
        self._work: list[Value] = []
        for node in body.nodes[:-1]:
            if node.op.pure and not node.is_array and counter.inside.isdisjoint(node.args):
                self._invariants.append(node)
                counter.inside.remove(node)
            elif node.op not in (ops.SNAPSHOT, ops.VIEW):
                if node.type != INT or node.op.exits or not counter.affine(node):
                    self._work.append(node)
        self._writes = [node for node in self._work if node.op is ops.WRITE]
        self._accesses: dict[Value, Access] = {}  # By slice, or by the load of an element.
        self._written: list[Access] = []
        self._shape: tuple[Size, ...] = ()

    def has_independent_columns(self) -> bool:
        if not self._writes or len(self.counter.loop.header.parameters) > 1:
            return False
        if len(self._work) > kernel_groups.MOST_MEMBERS or not self._has_one_shape():
            return False
        computed: set[Value] = set()
        for node in self._work:
            if not self._note(node, computed):
                return False
            computed.add(node)
        # No poll breaks into a kernel, so its length must be bounded by that of an array.
        if not any(access.walk(COUNTER) for access in self._written):
            return False
        axes = [axis for axis, size in enumerate(self._shape) if size != 1]
        return all(
            ours.base is not theirs.base
            or ours.never_meets(theirs)
            or all(ours.meets_only_in_step(theirs, axis) for axis in axes)
            for ours, theirs in product(self._written, set(self._accesses.values()))
        )

    def _has_one_shape(self) -> bool:
        sizes, members = EqualSizes(), list(filter(kernel_groups.is_fusible, self._work))
        for node in members:
            sizes.learn_from(node)
        self._shape = kernel_groups.space_of(self._writes[0]).shape
        size = kernel_groups.static_size(self._shape)
        if size is not None and size <= _SMALL:
            return False
        is_fixed = self.counter.inside.isdisjoint(self._shape)
        return is_fixed and len({sizes.shape(node) for node in members}) == 1

    def _note(self, node: Value, computed: set[Value]) -> bool:
        """Record what the node touches. False if it cannot be in the kernel."""
        counter = self.counter
        if node.op.exits:
            return False
        if node.op is ops.LOAD:
            element = affine_accesses.of_element(counter, node.args[0], node.args[1:])
            return self._touch(node, element)
        if node.op is not ops.WRITE and not has_lanes(node):
            # NumPy's loops may treat a scalar in another way than an array of equal numbers.
            is_on_arrays = isinstance(node.op, Elementwise) and node.is_array
            if not is_on_arrays or any(not a.is_array and a in counter.inside for a in node.args):
                return False
        is_write = node.op is ops.WRITE
        for arg in node.args[is_write:] + node.args[:is_write]:
            if arg.is_array and arg not in computed:
                if not self._touch(arg, affine_accesses.of_slice(counter, arg)):
                    return False
            elif arg in counter.inside and arg not in computed:
                return False
        if is_write:
            # The elements of a dense array are sure to be distinct.
            if node.args[0] in computed or not self._accesses[node.args[0]].base.array.dense:
                return False
            self._written.append(self._accesses[node.args[0]])
        return True

    def _touch(self, value: Value, access: Access | None) -> bool:
        """A kernel stores after all its loads, so what a trip has written must be recognised."""
        if access is None:
            return False
        self._accesses[value] = access
        return all(
            earlier.base is not access.base
            or earlier == access
            or earlier.differs_on_each_trip(access)
            for earlier in self._written
        )

    def overlap_tests(self, aliasing: Aliasing) -> list[tuple[Value, Value]] | None:
        """The pairs of arrays that must not overlap, or None if that is not worth testing."""
        pairs: dict[frozenset[Value], tuple[Value, Value]] = {}
        for written, access in product(self._written, self._accesses.values()):
            ours, theirs = written.base, access.base
            if ours is not theirs and aliasing.may_alias(ours, theirs):
                if ops.root(ours) is ops.root(theirs):
                    return None
                pairs[frozenset((ours, theirs))] = ours, theirs
        return list(pairs.values()) if len(pairs) <= MOST_TESTS else None

    def rewrite(self, state: Exit, tests: list[tuple[Value, Value]]) -> None:
        """The header stays, for its snapshot and its poll, and is entered with nothing to do."""
        counter, entry = self.counter, self.counter.before.nodes.pop()
        builder = appending_to(counter.before.nodes)
        builder.origin, builder.state, ints = self._writes[0].origin, state, builder.ints
        for pair in tests:
            builder.check(builder.emit(ops.DISJOINT, pair, BOOL), reasons.OVERLAP)
        # Work on numbers must warn if, and only if, the loop makes a trip, even with no columns.
        needed = [counter.entered(ints)] if self._invariants else []
        if any(not node.is_array and node.op.raises_flags(node) for node in self._work):
            needed += [ints.less(0, size) for size in self._shape]
        for condition in [condition for condition in needed if condition is not True]:
            builder.emit(ops.CHECK, (condition,), reason=reasons.OVERLAP)
        for node in self._invariants:
            node.exit = node.exit and state
        counter.before.nodes += self._invariants
        last = ints.select(counter.entered(ints), counter.stop, counter.first)
        low, high = (counter.first, last) if counter.direction > 0 else (last, counter.first)
        body = self._widen(builder, (ints.subtract(high, low), *self._shape))
        builder.emit(ops.KERNEL, (), body=body, apart=True).exit = state
        builder.emit(ops.JUMP, [last], **entry.attrs)
        header = counter.loop.header
        header.nodes[-1] = Value(ops.JUMP, (), NOTHING, {"targets": header.successors[1:]})

    def _view(self, builder: Builder, access: Access, shape: tuple[Size, ...]) -> Value:
        """All that an access reaches, trip by trip."""
        ints, starts = builder.ints, list[Size]()
        known: dict[object, Size] = {ONE: 1, COUNTER: self.counter.first}
        for form in access.forms:
            start: Size = 0
            for variable, factor in form:
                term = variable if isinstance(variable, Value) else known.get(variable, 0)
                start = ints.add(start, ints.multiply(term, factor))
            starts.append(start)
        trips = tuple((axis, step * self.counter.direction) for axis, step in access.walk(COUNTER))
        walks = [trips, *map(access.walk, range(len(self._shape)))]
        return builder.arrays.view(access.base, starts, walks, shape)

    def _widen(self, builder: Builder, shape: tuple[Size, ...]) -> list[Value]:
        views = {a: self._view(builder, a, shape) for a in dict.fromkeys(self._accesses.values())}
        body: list[Value] = []
        wide: dict[Value, Value] = {}
        writes: dict[Access, Value] = {}

        def read(value: Value) -> Value:
            if value in wide or value not in self._accesses:
                return wide.get(value, value)
            access = self._accesses[value]
            return writes[access].args[1] if access in writes else views[access]

        for node in self._work:
            op: Op = elementwise.CAST
            attrs, like = {}, node
            if node.op is ops.WRITE:
                operands, like = [read(node.args[1])], node.args[0]
            elif node.op is ops.LOAD:
                operands = [read(node)]
            else:
                op, attrs, operands = node.op, dict(node.attrs), list(map(read, node.args))
            if not like.is_array:
                attrs["as_scalars"] = True
            kind = builder.arrays.dense(like.dtype, shape)
            body.append(wide.setdefault(node, Value(op, operands, kind, attrs, node.origin)))
            if node.op is ops.WRITE:
                access = self._accesses[like]
                masks = list(map(read, node.args[2:]))
                if access in writes:
                    masks = join_masks(writes[access].args[2:], masks)
                arguments = views[access], wide[node], *masks
                writes[access] = Value(ops.WRITE, arguments, NOTHING, {"sweep": True}, node.origin)
        return [*body, *writes.values()]
