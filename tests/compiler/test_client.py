"""The cache's side of the built-in compiler, with small compilers standing in for it."""

import gc
import sys

import pytest

import guardjit
from guardjit import _cache, settings
from guardjit.compiler.client import BuiltInClient
from guardjit.compiler.options import Options
from guardjit.wrapper import wrap


def built_in(compiler, function, **options):
    return wrap(function, BuiltInClient(compiler, Options(**options)))


def by_value(frame, options):
    seen = repr(frame.local("key").guard_value())
    return lambda key: seen


def by_type(frame, options):
    frame.local("key").guard_type()
    return lambda key: "compiled"


def plain(key):
    return "original"


def test_functions_with_one_code_share_entries_if_their_options_agree():
    same = [built_in(by_value, plain), built_in(by_value, plain, max_entries=1)]
    other = built_in(by_value, plain, fastmath=True)
    assert [function(1) for function in (*same, other)] == ["1"] * 3
    assert [guardjit.cache_info(function).compiles for function in (*same, other)] == [1, 0, 1]
    assert same[1](2) == "2"  # The entry that it shares is not charged to it.


def test_at_the_limit_new_cases_run_plain_until_an_entry_dies():
    function = built_in(by_type, plain, max_entries=2)
    kind = type("Kind", (), {})
    assert [function(1), function(kind())] == ["compiled"] * 2
    with pytest.warns(guardjit.RecompileWarning, match=r"type\(key\)") as caught:
        assert [function("a"), function(None), function(2)] == ["original", "original", "compiled"]
    assert len(caught) == 1
    del kind
    gc.collect()
    assert function("a") == "compiled"
    assert guardjit.cache_info(function) == (1, 5, 3, 2, 1, 2)


def test_a_code_object_keeps_a_bounded_number_of_entries():
    for key in range(520):
        assert built_in(by_value, plain)(key) == repr(key)
    assert len(guardjit.cache_entries(plain)) == 512


def test_it_backs_off_where_entries_keep_dying_unused():
    def by_identity(frame, options):
        frame.local("key").guard_identity()
        return lambda key: "compiled"

    function = built_in(by_identity, plain)
    for _ in range(2000):
        function(set())
    assert guardjit.cache_info(function).compiles < 16
    assert "died unused" in str(guardjit.explain(function))


def test_a_fault_warns_once_and_gives_the_plain_result(monkeypatch):
    def faulty(frame, options):
        frame.local("key").guard_value()
        raise IndexError("oops")

    function = built_in(faulty, plain)
    with pytest.raises(IndexError):
        function(1)
    monkeypatch.setattr(settings, "STRICT", False)
    with pytest.warns(guardjit.CompileWarning, match="IndexError: oops") as caught:
        assert [function(1), function(1), function(2)] == ["original"] * 3
    assert len(caught) == 1 and "oops" in str(guardjit.explain(function))


def test_a_compile_that_runs_out_of_stack_is_tried_again_later():
    errors = [RecursionError()]

    def compiler(frame, options):
        if errors:
            raise errors.pop()
        return by_value(frame, options)

    function = built_in(compiler, plain)
    assert [function(1), function(1)] == ["original", "1"]


def test_it_is_never_entered_twice():
    inner = built_in(by_value, lambda key: "original")
    seen = []
    built_in(lambda frame, options: seen.append(inner(1)), plain)(0)
    assert (seen, inner(1)) == (["original"], "1")


def test_a_skipped_function_is_not_offered():
    function = built_in(by_value, guardjit.skip(eval("lambda key: 'original'")))
    assert function(1) == "original" and "skip" in str(guardjit.explain(function))


def test_recheck_sees_changes_during_the_call_and_nothing_after_it():
    def compiler(frame, options):
        key = frame.local("key")
        key.item(0).guard_value()
        frame.forward(frame.recheck()), frame.forward(key.item(1))
        return lambda key, recheck, _: (
            (recheck(), key[2](key), recheck(), recheck)[::2] + (recheck,)
        )

    function = built_in(compiler, plain)
    stale = []
    for index, value, passes in [(0, 1, True), (0, 2, False), (1, [], False), (0, 1, True)]:

        def change(key, index=index, value=value):
            assert not any(recheck() for recheck in stale)
            key[index] = value

        before, after, recheck = function([1, [], change])
        assert (before, after, recheck()) == (True, passes, False)
        stale.append(recheck)


def test_a_handle_invalidates_its_entry():
    def compiler(frame, options):
        frame.at("kernel.py", 7)
        frame.record("break", "it prints", "Do not print.")
        handle = frame.handle()
        return lambda key: key and handle.invalidate("it kept failing")

    function = built_in(compiler, plain)
    function(0), function(1)
    assert guardjit.cache_info(function) == (1, 1, 1, 0, 1, 0)
    text = str(guardjit.explain(function))
    assert all(part in text for part in ("it prints", "kernel.py:7", "Do not", "kept failing"))


def test_continuations_are_listed_and_reset_with_their_original():
    original, rest = eval("lambda key: 1, lambda key: 2")
    _cache.link_continuation(original.__code__, _cache.attach(original.__code__, rest.__code__))
    built_in(by_value, rest)("later")
    function = built_in(by_value, original)
    function("first")
    guards = [entry.guards for entry in guardjit.cache_entries(function)]
    assert guards == [("key == 'first'",), ("key == 'later'",)]
    guardjit.reset(function)
    assert guardjit.cache_entries(rest) == [] and _cache.attachment(original.__code__) is None


def test_line_tracing_runs_the_original_and_profiling_does_not():
    function = built_in(by_value, plain)
    for install, want in [(sys.settrace, "original"), (sys.setprofile, "1")]:
        install(lambda *event: None)
        try:
            got = function(1)
        finally:
            install(None)
        assert (got, function(1)) == (want, "1")


@pytest.mark.skipif(not hasattr(sys, "monitoring"), reason="no sys.monitoring")
@pytest.mark.parametrize(
    ("tool", "event", "local", "want"),
    [
        (0, "PY_START", False, "original"),
        (1, "PY_START", False, "original"),
        (2, "PY_START", False, "1"),
        (4, "LINE", False, "original"),
        (4, "LINE", True, "original"),
    ],
)
def test_monitoring(tool, event, local, want):
    function, monitoring = built_in(by_value, plain), sys.monitoring
    where = (tool, plain.__code__) if local else (tool,)
    set_events = monitoring.set_local_events if local else monitoring.set_events
    assert function(1) == "1"
    monitoring.use_tool_id(tool, "test")
    try:
        set_events(*where, getattr(monitoring.events, event))
        got = function(1)
    finally:
        set_events(*where, 0)
        monitoring.free_tool_id(tool)
    assert (got, function(1)) == (want, "1")
