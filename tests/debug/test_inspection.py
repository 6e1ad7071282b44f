"""Entry tables, explain, why and the log."""

import sys
from xml.etree import ElementTree

import numpy as np
import pytest

import guardjit
from oracle import run_script


class Model:
    pass


def compiler(frame):
    frame.local("model").guard_identity()
    frame.local("x").guard_array()
    frame.local("mode").guard_value()
    return lambda *bound: "compiled"


def place(offset):
    return f"{__file__}:{compiler.__code__.co_firstlineno + offset}"


@pytest.fixture
def predict():
    @guardjit.specialize(compiler)
    def predict(model, x, mode="fast"): ...

    return predict


def test_an_entry_reads_as_a_table(predict):
    model, x = Model(), np.ones((2, 2), np.float32).T
    predict(model, x), predict(model, x)
    (entry,) = guardjit.cache_entries(predict)
    lines = [" ".join(line.split()) for line in str(entry).splitlines()]
    assert lines[1:] == [
        "state valid",
        "hits 1",
        "made by compiler",
        f"guard model is <Model at {id(model):#x}> # {place(1)}",
        f"guard {entry.guards[1]} # {place(2)}",
        f"guard mode == 'fast' # {place(3)}",
        f"watches model = <Model at {id(model):#x}>",
    ]
    assert eval(entry.guards[1], vars(np) | {"x": x})
    assert not eval(entry.guards[1], vars(np) | {"x": x.T})
    assert entry.memory == (0, 0) and "outside compiler" in entry.dump("graph")
    with pytest.raises(ValueError, match="choose from graph"):
        entry.dump("tree")


def test_why_gives_each_first_failure_and_changes_nothing(predict):
    model = Model()
    assert "no entries" in str(guardjit.why(predict, model, np.ones(2)))
    predict(model, np.ones(2)), predict(model, np.ones(2, int), "slow")
    before = guardjit.cache_info(predict)
    report = guardjit.why(predict, model, mode="slow", x=np.ones(5))
    text = " ".join(str(report).split())
    assert report.hit is None
    assert f"expected 'fast' found 'slow' needed at {place(3)}" in text
    assert "expected ndarray(int64, 1-D, C order) found ndarray(float64, 1-D, C order)" in text
    assert (
        guardjit.why(predict.__get__(model), np.ones(9)).hit is guardjit.cache_entries(predict)[0]
    )
    assert guardjit.cache_info(predict) == before
    with pytest.raises(TypeError, match=r"do not fit .*predict\(model, x, mode='fast'\)"):
        guardjit.why(predict, model)


def test_explain_tells_the_story_in_order(predict):
    assert "nothing has been compiled" in str(guardjit.explain(predict))
    model = Model()
    predict(model, np.ones(2)), predict(model, np.ones(2), "slow")
    del model
    rows = [line.split(None, 1) for line in str(guardjit.explain(predict)).splitlines()[2:]]
    assert [kind for kind, _ in rows] == ["compile"] * 2 + ["invalidation"] * 2
    assert "first call" in rows[0][1] and "model = <Model" in rows[2][1]
    assert f"mode: expected 'fast', found 'slow' (needed at {place(3)})" in rows[1][1]


def test_html_forms_keep_strings_as_text(predict):
    model, mode = Model(), '</td><script>"&'
    predict(model, np.ones(2), mode), predict(model, np.ones(2))
    entry, report = guardjit.cache_entries(predict)[0], guardjit.why(predict, model, np.ones(2))
    for shown in (entry, report, guardjit.explain(predict)):
        table = ElementTree.fromstring(shown._repr_html_())
        assert mode in "".join(table.itertext()) and table.find(".//script") is None


def test_a_frame_is_a_target():
    function = guardjit.specialize(lambda frame: None)(lambda: sys._getframe())
    frame = function()
    assert guardjit.cache_entries(frame) == guardjit.cache_entries(function) != []


PROGRAM = """
    import guardjit
    f = guardjit.specialize(lambda frame: frame.local("x").guard_identity() and len)(lambda x: 0)
    print(f({1}))
"""


def test_the_log_has_only_the_topics_asked_for(tmp_path):
    log = run_script(tmp_path, PROGRAM, GUARDJIT_LOG="compiles,invalidations").stderr
    topics = [line.split()[0] for line in log.splitlines()]
    assert topics == ["[guardjit.compiles]", "[guardjit.invalidations]"]
    configured = "\n    import logging; logging.basicConfig()" + PROGRAM
    assert (
        "INFO:guardjit.guards:entry" in run_script(tmp_path, configured, GUARDJIT_LOG="all").stderr
    )
    assert "no topic typo" in run_script(tmp_path, PROGRAM, GUARDJIT_LOG="typo").stderr


def test_the_off_switch(tmp_path):
    assert run_script(tmp_path, PROGRAM, GUARDJIT_DISABLE="1").stdout == "0\n"
