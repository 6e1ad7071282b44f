"""Decorated functions travel by name or by value, with their options and without machine code."""

import gc
import pickle

import cloudpickle
import numpy as np
import pytest

import guardjit
from oracle import run_script


def test_by_name_through_process_pools(tmp_path):
    program = """
        import multiprocessing, pickle, guardjit, numpy as np
        @guardjit.compile(fullgraph=True)
        def scale(x):
            return x * 2 + 1
        def twice(x):
            return x * 2
        renamed = guardjit.compile(twice)
        if __name__ == "__main__":
            assert pickle.loads(pickle.dumps(scale)) is scale
            for method in ("fork", "spawn"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print([pool.apply(f, [np.ones(1)]).item() for f in (scale, renamed)])
    """
    assert run_script(tmp_path, program).stdout == "[3.0, 2.0]\n" * 2


def test_a_function_of_the_main_script_goes_by_value_and_compiles_once(tmp_path):
    sender = """
        import cloudpickle, pathlib, guardjit, numpy as np
        def helper(x):
            return x * 2
        @guardjit.compile(fullgraph=True, max_entries=5)
        def scale(x):
            return helper(x) + 1
        scale.tag = "kept"
        cold = cloudpickle.dumps(scale)
        scale(np.ones(3))
        assert len(cloudpickle.dumps(scale)) == len(cold)
        pathlib.Path("task").write_bytes(cold)
    """
    run_script(tmp_path, sender)
    compiles = 0
    for _ in range(4):
        scale = pickle.loads((tmp_path / "task").read_bytes())
        assert (scale(np.ones(2)).tolist(), scale.tag) == ([3, 3], "kept")
        assert scale._client.options.max_entries == 5
        compiles += guardjit.cache_info(scale).compiles
        del scale
        gc.collect()
    assert compiles == 1


def test_a_recursive_closure_with_its_own_compiler():
    @guardjit.specialize(lambda frame: None, max_entries=3)
    def factorial(n):
        return n * factorial(n - 1) if n else 1

    copy = pickle.loads(cloudpickle.dumps(factorial))
    assert copy(4) == 24 and guardjit.cache_info(copy).hits == 4
    with pytest.raises((pickle.PicklingError, AttributeError)):
        pickle.dumps(factorial)
