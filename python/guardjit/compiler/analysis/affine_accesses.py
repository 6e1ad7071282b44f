"""The elements of a slice in a loop, as affine functions of the counter and its axes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from guardjit.compiler.analysis.induction_variables import InductionVariable
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.graph import Value

ONE, COUNTER = "one", "counter"

# A sum with a coefficient for each variable: one of those two, the index along an axis of the
# slice, or a value that does not change in the loop.
Form: TypeAlias = frozenset[tuple[str | int | Value, int]]


def _combine(scaled: Iterable[tuple[Form, int]]) -> Form:
    total = Counter[str | int | Value]()
    for form, factor in scaled:
        total.update({variable: factor * own for variable, own in form})
    return frozenset(term for term in total.items() if term[1])


def _is_nonzero_constant(form: Form) -> bool:
    return [variable for variable, _ in form] == [ONE]


class Access(NamedTuple):
    """An array from before the loop, and the index along each of its axes."""

    base: Value
    forms: tuple[Form, ...]

    def walk(self, variable: str | int) -> tuple[tuple[int, int], ...]:
        """The axes of the base that a step of the variable moves along, and how far."""
        steps = [dict(form).get(variable, 0) for form in self.forms]
        return tuple((axis, step) for axis, step in enumerate(steps) if step)

    def _differences(self, other: "Access") -> list[Form]:
        pairs = zip(self.forms, other.forms, strict=True)
        return [_combine([(ours, 1), (theirs, -1)]) for ours, theirs in pairs]

    def differs_on_each_trip(self, other: "Access") -> bool:
        """Whether the two are different elements, on one trip and at one place in their slices."""
        return any(map(_is_nonzero_constant, self._differences(other)))

    def never_meets(self, other: "Access") -> bool:
        return any(
            _is_nonzero_constant(difference) and not _moving(form)
            for form, difference in zip(self.forms, self._differences(other), strict=True)
        )

    def meets_only_in_step(self, other: "Access", axis: int) -> bool:
        """Whether any element that both reach, on whichever trips, has one index along `axis`."""
        return any(
            ours == theirs and _moving(ours) == {axis}
            for ours, theirs in zip(self.forms, other.forms, strict=True)
        )


def _moving(form: Form) -> set[str | int]:
    return {v for v, _ in form if not isinstance(v, Value) and v != ONE}


def _form(counter: InductionVariable, index: Value) -> Form | None:
    if (found := counter.affine(index)) is None:
        return None
    terms: list[tuple[str | Value, int]] = [(ONE, found.constant), (COUNTER, found.slope)]
    return _combine((frozenset({term}), 1) for term in [*terms, *found.terms])


def _resolve(counter: InductionVariable, array: Value, index: list[Form | None]) -> Access | None:
    forms = [form for form in index if form is not None]
    if len(forms) < len(index):
        return None
    if array.op is not ops.VIEW:
        return None if array in counter.inside else Access(array, tuple(forms))
    outer = [_form(counter, start) for start in array.args[1:]]
    for form, walk in zip(forms, array.attrs["axes"], strict=True):
        for axis, step in walk:
            if (start := outer[axis]) is not None:
                outer[axis] = _combine([(start, 1), (form, step)])
    return _resolve(counter, array.args[0], outer)


def of_slice(counter: InductionVariable, array: Value) -> Access | None:
    along = [{(axis, 1)} if size != 1 else () for axis, size in enumerate(array.array.shape)]
    return _resolve(counter, array, [frozenset(form) for form in along])


def of_element(counter: InductionVariable, array: Value, index: Sequence[Value]) -> Access | None:
    return _resolve(counter, array, [_form(counter, each) for each in index])
