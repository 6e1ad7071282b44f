"""Every emitter of the op table gives NumPy's bits and raises NumPy's flags, at any width."""

import itertools

import numpy as np
import pytest

from edge_values import DTYPES, operand_columns, same_bits
from emitters import Batch, array_of, node_of, reported
from guardjit.compiler import elementwise
from guardjit.compiler.elementwise.status import ON_X86
from guardjit.compiler.elementwise.ufuncs import RECORDS
from guardjit.compiler.ir.op import TABLE

SHAPES = [(1, True), (2, True), (8, True), (4, False)]  # Width, and whether the flags matter.
CONSTANTS = {"b": [True], "i": [-1, 0, 1, 2, 7], "u": [0, 4, 7], "f": [-1, 0, 0.5, 2, 3, np.nan]}
WITH_CONSTANTS = "divide floor_divide remainder fmod power maximum minimum fmax fmin right_shift"


def signatures(ufunc):
    found = {tuple(map(np.dtype, types.replace("->", ""))) for types in ufunc.types}
    usable = [dtypes for dtypes in found if set(dtypes) <= set(DTYPES)]
    return sorted(usable, key=str)


def expectation(node, columns):
    """NumPy's results, and the conditions that it reports for each element."""

    def evaluate(part):
        pairs = zip(node.args, columns, strict=True)
        operands = [c[part] if arg.is_array else arg.constant for arg, c in pairs]
        return node.op.evaluate(node, *operands)

    results, conditions = reported(evaluate, slice(None))
    codes = np.zeros(len(results), int)
    # Out of range, ARM64's vector casts differ from NumPy's cast of one number, which we follow.
    singly = node.op is elementwise.CAST and not ON_X86
    if conditions or singly:
        with np.errstate(all="call", call=lambda name, code: codes.__setitem__(at, code)):
            for at in range(len(results)):
                result = evaluate(slice(at, at + 1))
                if singly:
                    results[at] = result[0]
    return results, codes


def defined(node, columns):
    """Leave out what raises an exception, and what NumPy does not do the same along an array."""
    if node.op.name == "power" and node.dtype.kind == "i":
        columns[1] = np.where(columns[1] < 0, ~columns[1], columns[1])
    if node.op is elementwise.CAST and node.dtype == np.uint32 and columns[0].dtype.kind in "fc":
        columns[0][~(np.abs(columns[0].real) < 2**31)] = 3e9
    return columns


def compare(nodes):
    nodes = [node for node in nodes if node.op.lower(node)]
    batch = Batch([(node, *shape) for node in nodes for shape in SHAPES])
    for node in nodes:
        columns = defined(node, operand_columns([arg.dtype for arg in node.args]))
        want, conditions = expectation(node, columns)
        title = (
            f"{node.op} of {[arg.constant if not arg.is_array else arg.dtype for arg in node.args]}"
        )
        assert node.op.raises_flags(node) or not conditions.any(), f"{title} is not quiet"
        for width, flags_matter in SHAPES:
            got, raised = batch.run((node, width, flags_matter), columns)
            for at in np.flatnonzero(~same_bits(got, want))[:1]:
                operands = [column[at] for column in columns]
                pytest.fail(f"{title} x{width}: {operands} gave {got[at]!r}, not {want[at]!r}")
            expected = np.bitwise_or.reduce(conditions.reshape(-1, width), axis=1)
            for at in np.flatnonzero((raised != expected) & flags_matter)[:1]:
                operands = [column[at * width :][:width] for column in columns]
                pytest.fail(f"{title} x{width}: {operands} raised {raised[at]}, not {expected[at]}")


@pytest.mark.parametrize("ufunc", RECORDS, ids=lambda ufunc: ufunc.__name__)
def test_a_ufunc_matches_numpy(ufunc):
    op = elementwise.for_ufunc(ufunc)
    assert TABLE[ufunc.__name__] is op
    nodes = [
        node_of(op, map(array_of, dtypes[:-1]), array_of(dtypes[-1]))
        for dtypes in signatures(ufunc)
    ]
    compare(nodes)
    for node in nodes:
        if not op.lower(node):
            letters = ufunc.types[elementwise.inner_loop(node)].replace("->", "")
            assert list(map(np.dtype, letters)) == [x.dtype for x in (*node.args, node)]
            conditions = expectation(node, operand_columns([x.dtype for x in node.args]))[1]
            assert op.raises_flags(node) or not conditions.any()


@pytest.mark.parametrize("name", WITH_CONSTANTS.split())
def test_constant_operands_change_nothing(name):
    ufunc, nodes = getattr(np, name), []
    for dtype in [d[0] for d in signatures(ufunc) if d[0].char in "bIlfd"]:
        for number in CONSTANTS[dtype.kind]:
            operands = [array_of(dtype), dtype.type(number)]
            if not (name == "power" and dtype.kind == "i" and number < 0):
                nodes.append(node_of(TABLE[name], operands, array_of(dtype)))
            if name in ("maximum", "minimum"):
                nodes.append(node_of(TABLE[name], operands[::-1], array_of(dtype)))
    compare(nodes)


def test_clip_between_scalars_keeps_numpys_zeros():
    bounds = itertools.product([-1.0, -0.0, 0.0, np.nan], [-0.0, 0.0, 2.0, np.nan])
    kind = array_of("d")
    compare([node_of(elementwise.CLIP, [kind, *map(np.float64, pair)], kind) for pair in bounds])


@pytest.mark.parametrize("source", DTYPES, ids=str)
def test_casts_match_numpy(source):
    compare([node_of(elementwise.CAST, [array_of(source)], array_of(to)) for to in DTYPES])


def test_where_matches_numpy():
    kinds = list(map(array_of, DTYPES))
    compare([node_of(elementwise.WHERE, [array_of("?"), kind, kind], kind) for kind in kinds])


def test_remainders_near_a_whole_quotient_are_exact():
    rng = np.random.default_rng(0)
    for dtype in "fd":
        divisors = rng.uniform(0.01, 9, 4096).astype(dtype)
        multiples = divisors * np.floor(2 ** rng.uniform(0, 55, 4096)).astype(dtype)
        columns = [
            np.nextafter(multiples, multiples * rng.integers(0, 3, 4096).astype(dtype)),
            divisors,
        ]
        for ufunc in (np.fmod, np.remainder, np.floor_divide):
            variant = node_of(RECORDS[ufunc], [array_of(dtype)] * 2, array_of(dtype)), 1, True
            assert same_bits(Batch([variant]).run(variant, columns)[0], ufunc(*columns)).all()


def test_only_loops_that_cannot_fail_are_supported():
    def supported(ufunc, letters):
        return elementwise.supports(ufunc, list(map(np.dtype, letters)))

    assert supported(np.exp, "dd") and supported(np.less, "qQ?") and supported(np.power, "LLL")
    assert not supported(np.power, "lll") and not supported(np.exp, "ee")
    assert not supported(np.add, "OOO") and not supported(np.divmod, "dddd")
    assert elementwise.for_ufunc(np.frompyfunc(abs, 1, 1)) is None
