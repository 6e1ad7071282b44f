"""Entry tables, explain, why and the log."""

import os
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
    return f"test_inspection.py:{compiler.__code__.co_firstlineno + offset}"


@pytest.fixture
def predict(monkeypatch):
    monkeypatch.chdir(os.path.dirname(__file__))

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


def test_why_shows_the_nearest_of_many_entries():
    def by_pair(frame):
        frame.local("a").guard_value(), frame.local("b").guard_value()

    function = guardjit.specialize(by_pair, max_entries=100)(lambda a, b: None)
    for number in range(100):
        function(number, "old")
    lines = str(guardjit.why(function, 7, "new")).splitlines()
    assert len(lines) < 25 and "#8" in lines[1] and "b == 'old'" in lines[1]
    assert lines[-1].split() == "95 more failing: 95 on a".split()
    assert "every guard passes" in str(guardjit.why(function, 3, "old")).splitlines()[1]


def test_places_are_short_only_where_that_is_clear(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for filename, shown in [
        (f"{tmp_path}/lab/model.py", "lab/model.py"),
        (f"{tmp_path}2/model.py", f"{tmp_path}2/model.py"),
        ("/env/lib/site-packages/lab/model.py", "lab/model.py"),
    ]:
        function = eval(compile("lambda: None", filename, "eval"))
        assert str(guardjit.explain(function)).startswith(f"<lambda> ({shown}:1)")


def test_explain_tells_the_story_in_order(predict):
    assert "nothing has been compiled" in str(guardjit.explain(predict))
    model = Model()
    predict(model, np.ones(2)), predict(model, np.ones(2), "slow")
    del model
    rows = [line.split(None, 1) for line in str(guardjit.explain(predict)).splitlines()[2:]]
    assert [kind for kind, _ in rows] == ["time"] + ["compile"] * 2 + ["invalidation"]
    assert "first call" in rows[1][1] and "and 1 more: model = <Model" in rows[3][1]
    assert f"mode: expected 'fast', found 'slow' (needed at {place(3)})" in rows[2][1]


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
    function(), function()
    assert "hits 2, misses 1" in str(guardjit.explain(frame))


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
