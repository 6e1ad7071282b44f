"""What follows from the effects that an op declares."""

import numpy as np
import pytest

import guardjit
from graph_text import ONE_VECTOR
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.op import TABLE
from guardjit.compiler.ir.text.parser import parse
from oracle import check, whole

CALLS = "materialisation='$0', reason='will-raise', exit=['%0']"


@pytest.mark.parametrize(
    ("text", "is_effect", "ends_snapshot"),
    [
        ("%v: np.float64 = load %x, 0", False, False),
        ("store %x, 1.0, 0", True, True),
        ("store %x, 1.0, 0 | fresh=True", True, False),
        ("write %x, 1.0", True, True),
        ("write %x, 1.0 | fresh=True", False, False),
        (f"%r: object = call %x | {CALLS}", False, False),
        (f"%r: object = call_in_place %x | {CALLS}", True, True),
        (f"%r: object = draw %0 | {CALLS}", True, True),
    ],
)
def test_what_python_can_redo(text, is_effect, ends_snapshot):
    node = parse(ONE_VECTOR + text).blocks[0].nodes[-1]
    assert (ops.is_effect(node), ops.ends_snapshot(node)) == (is_effect, ends_snapshot)


def test_the_records_are_consistent():
    for op in TABLE.values():
        assert op.writes or not op.has_target, op
        assert op.needs_gil or op.terminator or not op.boxes_operands, op
        assert not (op.pure and (op.writes or op.runs_code)), op


def test_a_list_is_read_by_an_op_of_its_own():
    def pick(x, places):
        found = []
        for i in range(len(x)):
            found.append(x[i] * 2)
        total = found[-1]
        for i in range(len(places)):
            total += found[places[i]]
        return total

    compiled = whole(pick, dynamic=True)
    for places in ([3, -1, 0], [3, 40, 0]):
        check(compiled, np.arange(40.0), np.array(places))
    assert " = load_item " in guardjit.cache_entries(compiled)[0].dump("graph")
