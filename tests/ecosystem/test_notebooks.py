"""IPython's shell, which Jupyter's kernel is built on, and the pictures of a plan."""

import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest

import guardjit
from oracle import run_script, whole

SHELL = """
        import gc, guardjit
        from IPython.core.interactiveshell import InteractiveShell
        shell = InteractiveShell.instance()
        def cell(source):
            outcome = shell.run_cell(source, store_history=True)
            outcome.raise_error()
            return outcome.result
        cell("import guardjit, numpy as np; x = np.ones(3)")
        DEFINITION = "@guardjit.compile(fullgraph=True)\\ndef f(x):\\n    return x * {} + 1"
"""


def run_cells(folder, program):
    pytest.importorskip("IPython")
    return run_script(folder, SHELL + program, IPYTHONDIR=str(folder)).stdout


def test_redefining_a_function_frees_the_old_one(tmp_path):
    program = """
        counts = []
        for k in range(6):
            cell(DEFINITION.format(k))
            assert cell("f(x)").tolist() == [k + 1] * 3
            assert cell("guardjit.cache_info(f)")[:4] == (0, 1, 1, 0)
            gc.collect()
            counts.append(guardjit.live_objects())
        assert counts[1:] == counts[:-1], counts
        entry = guardjit.cache_entries(shell.user_ns["f"])[0]
        cell(DEFINITION.format(9))
        gc.collect()
        assert not entry.valid
    """
    run_cells(tmp_path, program)


def test_redefining_a_helper_in_another_cell_is_seen(tmp_path):
    program = """
        cell(DEFINITION.format("helper(x)"))
        for k in range(3):
            cell(f"def helper(x): return x + {k}")
            assert cell("f(x)").tolist() == [k + 2] * 3
        gc.collect()
        info = cell("guardjit.cache_info(f)")
        assert (info.compiles, info.fallbacks, info.entries) == (3, 0, 1), info
    """
    run_cells(tmp_path, program)


def test_reports_display_as_tables_and_help_shows_the_source(tmp_path):
    program = """
        cell(DEFINITION.format(2))
        cell("f(x)")
        shell.display_formatter.active_types = ["text/plain", "text/html"]
        for source, word in [
            ("guardjit.cache_entries(f)[0]", "x.dtype == float64"),
            ("guardjit.explain(f)", "first call"),
            ("guardjit.why(f, 1)", "expected"),
            ("guardjit.profile(f, x)", "kernel multiply, add"),
        ]:
            html = shell.display_formatter.format(cell(source))[0]["text/html"]
            assert html.startswith("<table") and word in html, html
        assert "return x * 2 + 1" in shell.object_inspect("f", detail_level=1)["source"]
    """
    run_cells(tmp_path, program)


def picture(function, *args):
    compiled = whole(function)
    compiled(*args)
    return guardjit.cache_entries(compiled)[0].dump("dot")


def attend(q, k, v):
    scores = q @ k.T / 8
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.tanh(weights @ v) + q


def test_a_picture_shows_fused_groups_and_shared_storage():
    source = picture(attend, *np.ones((3, 64, 64)))
    kernels = re.findall(r"subgraph cluster.*?}", source, re.DOTALL)
    assert any('"tanh"' in kernel and '"add"' in kernel for kernel in kernels)
    boxes = re.findall(r'arena slot (\d+)", shape=box, fillcolor="(#\w+)"', source)
    assert len(boxes) > len(set(boxes)) == len(dict(boxes)) > 1


WEIGHTS = np.ones(64)


def test_a_picture_names_its_inputs():
    source = picture(lambda samples: samples * WEIGHTS + 1, np.ones(64))
    assert '\\nsamples"' in source and '\\nWEIGHTS"' in source


def relax(a, steps):
    total = 0.0
    for _ in range(steps):
        a[1:-1] = (a[2:] + a[:-2]) / 2
        a[0] = a[1] + a[2]
        total += np.sort(a)[a > 0].sum()
        a = a * total
    return a, total


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
@pytest.mark.parametrize("call", [(attend, *np.ones((3, 64, 64))), (relax, np.ones(50), 3)])
def test_graphviz_draws_every_node_connected(call):
    source = picture(*call)
    drawn = subprocess.run(["dot", "-Tsvg"], input=source, capture_output=True, text=True)
    assert (drawn.returncode, drawn.stderr) == (0, "")
    assert "matmul" in drawn.stdout or "updated" in drawn.stdout
    ElementTree.fromstring(drawn.stdout)
    ends = {end for edge in re.findall(r"(n\d+) -> (n\d+)", source) for end in edge}
    assert ends == set(re.findall(r"(n\d+) \[label", source))
