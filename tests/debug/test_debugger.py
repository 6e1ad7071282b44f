"""pdb: the jit command, and stopping inside a warm compiled function."""

import sys

import guardjit
from oracle import run_script

PROGRAM = """
    import guardjit, numpy as np
    def twice(values):
        result = values * 2
        return result
    @guardjit.compile(fullgraph=True)
    def scale(samples):
        doubled = twice(samples)
        return doubled + 1
    scale(np.ones(3, np.float32))
    breakpoint()
    scale(np.ones(3, np.float32))
    print("hits", guardjit.cache_info(scale).hits)
"""


def debug(folder, *commands, **variables):
    variables.setdefault("PYTHONBREAKPOINT", "guardjit.set_trace")
    return run_script(folder, PROGRAM, stdin="\n".join([*commands, ""]), **variables).stdout


def test_jit_lists_the_entries_of_an_expression(tmp_path):
    shown = debug(tmp_path, "jit scale", "jit nowhere", "jit 3", "continue")
    assert "samples.dtype == float32" in shown and "first call" in shown
    assert "NameError" in shown and "expected a function" in shown
    assert "hits 1\n" in shown  # Once the debugger lets go, compiled code runs again.


def test_jit_alone_lists_those_of_the_current_frame(tmp_path):
    shown = debug(tmp_path, "tbreak 9", "continue", "jit", "p float(doubled.sum())", "continue")
    assert "entry scale #1" in shown and "6.0" in shown


def test_jit_alone_counts_the_decorated_functions_calls(tmp_path):
    assert "misses 1, compiles 1" in debug(tmp_path, "tbreak 9", "continue", "jit", "continue")


def test_reports_say_that_a_debugger_is_in_the_way(tmp_path):
    asked = "p guardjit.why(scale, np.ones(3))"
    assert "set GUARDJIT_UNDER_TRACE=1" in debug(tmp_path, asked, "continue")
    assert "UNDER_TRACE" not in debug(tmp_path, asked, "continue", GUARDJIT_UNDER_TRACE="1")


def test_explain_says_what_kept_calls_from_compiling():
    traced, disabled = (guardjit.compile(eval("lambda x: x + 1")) for _ in range(2))
    tracer = sys.gettrace()
    sys.settrace(lambda *_: None)
    try:
        traced(1)
    finally:
        sys.settrace(tracer)
    with guardjit.disabled():
        disabled(1)
        assert "because of guardjit.disabled()" in str(guardjit.why(disabled, 1))
    assert "set GUARDJIT_UNDER_TRACE=1" in str(guardjit.explain(traced))
    assert "inside guardjit.disabled()" in str(guardjit.explain(disabled))


def test_stepping_reaches_an_inlined_helper(tmp_path):
    commands = "tbreak 8", "continue", "step", "next", "next", "p float(result.sum())", "continue"
    assert "6.0" in debug(tmp_path, *commands, PYTHONBREAKPOINT="pdb.set_trace")


def test_a_breakpoint_in_an_inlined_helper_stops(tmp_path):
    assert "6.0" in debug(tmp_path, "tbreak 5", "continue", "p float(result.sum())", "continue")


def test_compiling_can_be_kept_on_under_a_tracer(tmp_path):
    assert "hits 1\n" in debug(tmp_path, "break 5", "continue", GUARDJIT_UNDER_TRACE="1")
