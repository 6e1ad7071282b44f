"""One process with Numba, which shares LLVM, and with torch.compile, which shares the hook."""

import importlib.util

import pytest

from oracle import run_script


def needs(package):
    return pytest.mark.skipif(not importlib.util.find_spec(package), reason=f"needs {package}")


@needs("numba")
@pytest.mark.parametrize("order", ["numba, guardjit", "guardjit, numba"])
def test_numba(tmp_path, order):
    program = f"""
        import {order}, numpy as np
        def total(x):
            s = 0.0
            for v in x:
                s += v * v
            return s
        x = np.linspace(0, 1, 100)
        makers = {{"numba": numba.njit, "guardjit": guardjit.compile(fullgraph=True)}}
        for _ in range(2):
            made = {{name: makers[name](total) for name in {order!r}.split(", ")}}
            assert [f(x) for f in made.values()] == [total(x)] * 2
        assert made["numba"].signatures and guardjit.cache_info(made["guardjit"]).hits == 1

        theirs = numba.njit(lambda x: x.sum())
        @guardjit.compile
        def around(x):
            for _ in range(50):
                x = np.sin(x) * x + 1
            return x / theirs(x)
        assert np.array_equal(around(x), around.__wrapped__(x))
        assert "sin" in guardjit.cache_entries(around)[0].dump()
    """
    run_script(tmp_path, program, timeout=180)


@needs("torch")
def test_torch_compile(tmp_path):
    program = """
        import guardjit, numpy as np, torch
        graphs = []
        def eager(graph, inputs):
            graphs.append(graph)
            return graph.forward
        x, t = np.linspace(0, 1, 100), torch.linspace(0, 1, 100)
        def ripple(x):
            return np.sin(x) * x + 1
        ours = guardjit.compile(ripple, fullgraph=True)
        theirs = torch.compile(lambda t: torch.sin(t) * t + 1, backend=eager)
        for _ in range(2):
            assert np.array_equal(ours(x), ripple(x))
            assert torch.equal(theirs(t), torch.sin(t) * t + 1)
        assert len(graphs) == 1 and guardjit.cache_info(ours)[:4] == (1, 1, 1, 0)

        def unmarked(x):
            return np.cos(x) * x + 2
        want = unmarked(x)
        with guardjit.auto(after=3):
            for _ in range(8):
                assert torch.equal(theirs(t), torch.sin(t) * t + 1)
                assert np.array_equal(unmarked(x), want)
        info = guardjit.cache_info(unmarked)
        assert len(graphs) == 1 and (info.hits, info.fallbacks) == (4, 0), info

        @torch.compile(backend="eager")
        def outer(t):
            return torch.from_numpy(torch.compiler.disable(ours)(t.double().numpy() * 2)) + 1
        hits = guardjit.cache_info(ours).hits
        assert np.array_equal(outer(t).numpy(), ripple(t.double().numpy() * 2) + 1)
        assert guardjit.cache_info(ours).hits == hits + 1

        on_tensors = guardjit.compile(lambda t: theirs(t) * 2)
        assert torch.equal(on_tensors(t), theirs(t) * 2) and len(graphs) == 1
    """
    run_script(tmp_path, program, timeout=300)
