"""Runs a scalar loop whose trips are independent as one kernel over whole slices.

The loop stays, for when it is short, its arrays overlap, or a check of an index fails or wraps it
around. So the kernel is a version with no checks. It goes before the loop and then enters it with
nothing left to do. Like the loop, it needs no memory but that of its arrays.
"""

from functools import reduce
from itertools import product

import numpy as np

from guardjit.compiler import elementwise
from guardjit.compiler.analysis.aliasing import Aliasing
from guardjit.compiler.analysis.induction_variables import Affine, InductionVariable, plain_loops
from guardjit.compiler.analysis.kernel_groups import MOST_MEMBERS
from guardjit.compiler.ir import integers, ops
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.building.editing import appending_to
from guardjit.compiler.ir.graph import Block, Graph, Value
from guardjit.compiler.ir.integers import LARGEST, Integers, Truth
from guardjit.compiler.ir.op import Elementwise
from guardjit.compiler.ir.types import BOOL, INT, NOTHING, Size
from guardjit.compiler.passes.properties import Property, graph_pass

_SHORTEST = 12  # Trips.
_TRIPS_FOR_A_TEST = 8  # About what one test for overlap costs.
_MOST_TESTS = 16
_LARGEST_TERM = 2**54  # The sum of the terms of an index cannot overflow.
_ADD = elementwise.for_ufunc(np.add)

Access = tuple[Value, tuple[Affine, ...]]  # An array, and its index.


@graph_pass(
    needs=Property.REACHABLE | Property.NO_DEAD_CODE,
    precedes=Property.FUSED,
    invalidates=Property.NO_DEAD_CODE | Property.ISOLATED,
)
def vectorize(graph: Graph, reassociate: bool = False) -> None:
    """With `reassociate`, a running sum of floats may be added in another order."""
    if not (loops := plain_loops(graph, may_exit=True)):
        return
    aliasing = Aliasing(graph)
    for counter, body in loops:
        candidate = _Candidate(counter, body)
        if counter.direction > 0 and candidate.is_independent(aliasing, reassociate):
            place = graph.blocks.index(counter.loop.header)
            graph.blocks[place:place] = candidate.rewrite()


def has_lanes(node: Value) -> bool:
    """Whether the node means the same on arrays, and needs no call for each element."""
    op = node.op
    if not isinstance(op, Elementwise) or any(v.dtype.kind == "c" for v in (node, *node.args)):
        return False
    return (
        not op.exits
        and (bool(op.ufunc) or op in (elementwise.CAST, elementwise.WHERE))
        and bool(op.lower(node))
    )


class _Candidate:
    def __init__(self, counter: InductionVariable, body: Block) -> None:
        self._counter, self._body = counter, body
        self._work = [node for node in body.nodes[:-1] if node.op is not ops.SNAPSHOT]
        self._accesses: dict[Value, Access] = {}
        self._sums: dict[Value, int] = {}  # Each addition to a parameter, and the place of that.
        self._tests: list[tuple[Access, Access]] = []
        self._indexing: set[Value] = set()  # The nodes that only work out indices and check them.
        self._limits: dict[tuple[Affine, Size | None], None] = {}  # Indices, with their sizes.
        self._conditions: dict[Value, None] = {}  # Those of the other checks.

    def is_independent(self, aliasing: Aliasing, reassociate: bool) -> bool:
        counter, data = self._counter, set[Value]()
        if len(self._work) > MOST_MEMBERS:
            return False
        if not self._find_sums() or (self._sums and not reassociate):
            return False
        for node in self._work:
            if node.op in (ops.LOAD, ops.STORE):
                if not self._note_access(node):
                    return False
            elif self._note_indexing(node):
                self._indexing.add(node)
                continue
            elif node.is_array or not has_lanes(node):
                return False
            if not data.issuperset(counter.inside.intersection(self._numbers(node))):
                return False
            if node not in self._sums:
                data.add(node)
        return self._find_tests(aliasing)

    def _note_indexing(self, node: Value) -> bool:
        counter, op = self._counter, node.op
        if op is ops.CHECK:
            test = node.args[0]
            if test not in counter.inside:
                self._conditions[test] = None
                return True
            if test.op is not integers.WITHIN or test.args[1] in counter.inside:
                return False
            return self._note_limit(test.args[0], test.args[1])
        if op in (integers.LESS, integers.WITHIN):
            return True
        if op is integers.SELECT or op in integers.UNCHECKED:
            # Whatever is natural and of moderate size neither wraps around nor overflows.
            return self._note_limit(node, LARGEST if op is integers.SELECT else None)
        return node.type == INT and counter.affine(node) is not None

    def _note_limit(self, index: Value, size: "Size | None") -> bool:
        if (form := self._counter.affine(index, is_natural=True)) is None:
            return False
        self._limits[form, size] = None
        return (
            abs(form.slope) + len(form.terms) <= _MOST_TESTS and abs(form.constant) < _LARGEST_TERM
        )

    def _passes_checks(self, ints: Integers) -> Truth:
        """Whether the checks hold on all trips, given that there are some."""
        counter, ends = self._counter, [self._counter.first, self._counter.stop]
        terms = [term for form, _ in self._limits for term, _ in form.terms] + ends
        tests: list[Truth] = list(self._conditions)
        for term in dict.fromkeys(terms if self._limits else ()):
            tests += [ints.less(-_LARGEST_TERM, term), ints.less(term, _LARGEST_TERM)]
        checked = {form for form, size in self._limits if size not in (None, LARGEST)}
        for form, size in self._limits:
            if size is not None and (size != LARGEST or form not in checked):
                span = counter.first, ints.subtract(counter.stop, 1)
                tests += [ints.within(form.at(ints, end), size) for end in span]
        return reduce(ints.both, tests) if tests else True

    def _numbers(self, node: Value) -> list[Value]:
        """The operands that differ from lane to lane, or could."""
        if node in self._sums:
            return [
                arg
                for arg in node.args
                if arg.op is not ops.PARAMETER or arg not in self._counter.inside
            ]
        return node.args[1:2] if node.op is ops.STORE else [] if node.op is ops.LOAD else node.args

    def _find_sums(self) -> bool:
        parameters = self._counter.loop.header.parameters
        for place, following in enumerate(self._body.nodes[-1].args):
            if place == self._counter.place:
                continue
            own = [arg for arg in following.args if arg in parameters]
            if (
                following.op is not _ADD
                or own != [parameters[place]]
                or following.dtype.kind != "f"
            ):
                return False
            if not self._counter.inside.issuperset(following.args) or following in self._sums:
                return False
            self._sums[following] = place
        return True

    def _note_access(self, node: Value) -> bool:
        """Only runs of neighbours, and loads of one element, are worth it."""
        array, index = node.args[0], node.args[1 + (node.op is ops.STORE) :]
        forms = tuple(form for i in index if (form := self._counter.affine(i, is_natural=True)))
        if array in self._counter.inside or len(forms) < len(index):
            return False
        self._accesses[node] = array, forms
        steps = [(f.slope, s) for f, s in zip(forms, array.array.strides, strict=True) if f.slope]
        return steps == [(1, array.dtype.itemsize)] or (not steps and node.op is ops.LOAD)

    def _find_tests(self, aliasing: Aliasing) -> bool:
        stores = [access for node, access in self._accesses.items() if node.op is ops.STORE]
        for store, other in product(dict.fromkeys(stores), dict.fromkeys(self._accesses.values())):
            if store == other or (other, store) in self._tests:
                continue
            if store[0] is other[0]:
                # The same row, shifted, is a recurrence. Rows a constant apart never meet.
                shifts = [
                    (a.slope, a.constant != b.constant) if a[::2] == b[::2] else None
                    for a, b in zip(store[1], other[1], strict=True)
                ]
                if (0, True) in shifts:
                    continue
                if None not in shifts:
                    return False
            if aliasing.may_alias(store[0], other[0]):
                self._tests.append((store, other))
        return bool(stores or self._sums) and len(self._tests) <= _MOST_TESTS

    def rewrite(self) -> list[Block]:
        counter, entry = self._counter, self._counter.before.nodes.pop()
        builder = appending_to(counter.before.nodes)
        builder.origin = entry.origin
        ints = builder.ints
        count = ints.select(counter.entered(ints), ints.subtract(counter.stop, counter.first), 0)
        blocks = testing, short, wide, narrow = Block(), Block(), Block(), Block()
        is_long = ints.less(_SHORTEST + _TRIPS_FOR_A_TEST * len(self._tests), count)
        is_long = ints.both(is_long, self._passes_checks(ints))
        builder.emit(ops.BRANCH, (is_long,), targets=(testing, short))
        builder = appending_to(testing.nodes)
        slices = {a: self._slice(builder, a, count) for a in self._accesses.values()}
        apart: Truth = True
        for first, second in self._tests:
            apart = builder.ints.both(
                apart, builder.emit(ops.DISJOINT, (slices[first], slices[second]), BOOL)
            )
        builder.emit(ops.BRANCH, (apart,), targets=(wide, narrow))
        for block in (short, narrow):
            appending_to(block.nodes).emit(ops.JUMP, entry.args, **entry.attrs)
        builder, arguments = appending_to(wide.nodes), list(entry.args)
        arguments[counter.place] = counter.stop
        self._widen(builder, slices, count, arguments)
        builder.emit(ops.JUMP, arguments, **entry.attrs)
        return list(blocks)

    def _slice(self, builder: Builder, access: Access, count: Size) -> Value:
        array, forms = access
        starts = [form.at(builder.ints, self._counter.first) for form in forms]
        walk = tuple((axis, 1) for axis, form in enumerate(forms) if form.slope)
        return builder.arrays.view(array, starts, [walk], [count])

    def _widen(
        self, builder: Builder, slices: dict[Access, Value], count: Size, arguments: list[Value]
    ) -> None:
        body: list[Value] = []
        inner = appending_to(body)
        wide: dict[Value, Value] = {}
        writes: dict[Value, Value] = {}  # By slice, the last. A kernel stores after all its loads.
        totals: dict[Value, Value] = {}
        for node in self._work:
            inner.origin = node.origin
            if node in self._indexing:
                continue
            operands = [wide.get(arg, arg) for arg in self._numbers(node)]
            if node in self._sums:
                totals[node] = inner.arrays.reduce("add", operands[0], [0], node.type, pairwise=1)
                continue
            op, attrs = node.op, {**node.attrs, "as_scalars": True}
            if node in self._accesses:
                op, attrs, elements = elementwise.CAST, {}, slices[self._accesses[node]]
                if node.op is ops.LOAD:
                    operands = [writes[elements].args[1] if elements in writes else elements]
            dtype = node.args[0].dtype if node.op is ops.STORE else node.dtype
            wide[node] = inner.emit(op, operands, builder.arrays.dense(dtype, [count]), **attrs)
            if node.op is ops.STORE:
                writes[elements] = Value(
                    ops.WRITE, (elements, wide[node]), NOTHING, {}, node.origin
                )
        builder.origin = inner.origin
        builder.emit(ops.KERNEL, (), body=[*body, *writes.values()], apart=True)
        for node, total in totals.items():
            place, builder.origin = self._sums[node], node.origin
            arguments[place] = builder.emit(node.op, (arguments[place], total), node.type)
