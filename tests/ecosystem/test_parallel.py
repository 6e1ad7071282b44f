"""Functions of a main script run compiled in the workers of multiprocessing, joblib and Dask."""

import textwrap

import pytest

from oracle import run_script

PRELUDE = """
    import os, guardjit, numpy as np
    GAIN = 2.0
    def blur(x):
        return (np.roll(x, 1) + x + np.roll(x, -1)) / 3
    @guardjit.compile(fullgraph=True)
    def model(x):
        return np.sqrt(blur(x)) * GAIN
    def task(x):
        before = guardjit.cache_info(model)
        result = model(x)
        after = guardjit.cache_info(model)
        assert sum(after[:2]) == sum(before[:2]) + 1 and after.fallbacks == 0
        assert np.array_equal(result, model.__wrapped__(x))
        return os.getpid(), after.compiles - before.compiles
    def assert_compiles(reports, per_worker):
        workers = {pid for pid, _ in reports}
        assert workers and os.getpid() not in workers
        for worker in workers:
            assert sum(n for pid, n in reports if pid == worker) == per_worker, reports
    BLOCKS = [np.arange(100.0) + i for i in range(8)]
"""


def run(folder, program):
    run_script(folder, textwrap.dedent(PRELUDE) + textwrap.dedent(program), timeout=180)


@pytest.mark.parametrize(("method", "compiles"), [("fork", 0), ("spawn", 1)])
def test_multiprocessing(tmp_path, method, compiles):
    program = f"""
        import multiprocessing
        if __name__ == "__main__":
            want = model(BLOCKS[0])  # A forked worker inherits this entry.
            with multiprocessing.get_context({method!r}).Pool(2) as pool:
                assert_compiles(pool.map(task, BLOCKS, 1), {compiles})
                assert np.array_equal(pool.apply(model, BLOCKS[:1]), want)
    """
    run(tmp_path, program)


def test_joblib_compiles_once_in_each_worker_and_sees_a_changed_global(tmp_path):
    pytest.importorskip("joblib")
    program = """
        from joblib import Parallel, delayed
        with Parallel(2, batch_size=1) as parallel:
            assert_compiles(parallel(delayed(task)(x) for x in BLOCKS), 1)
            GAIN = 5.0
            got = parallel(delayed(model)(x) for x in BLOCKS)
        assert np.array_equal(got, [model.__wrapped__(x) for x in BLOCKS])
    """
    run(tmp_path, program)


def test_joblib_memory_recognises_a_function_after_it_has_compiled(tmp_path):
    pytest.importorskip("joblib")
    program = """
        from joblib import Memory
        remembering = Memory("store", verbose=0).cache(model)
        assert np.array_equal(remembering(BLOCKS[0]), remembering(BLOCKS[0]))
        assert guardjit.cache_info(model)[:4] == (0, 1, 1, 0)
    """
    run(tmp_path, program)


def test_dask_compiles_once_in_each_worker(tmp_path):
    pytest.importorskip("distributed")
    program = """
        import logging, dask.array as da
        from dask.base import tokenize
        from distributed import Client, LocalCluster

        def listen():
            handler = logging.Handler()
            handler.seen = []
            handler.emit = lambda record: handler.seen.append(record.getMessage())
            for topic in ("compiles", "fallbacks"):
                logging.getLogger(f"guardjit.{topic}").handlers = [handler]
                logging.getLogger(f"guardjit.{topic}").setLevel(logging.INFO)

        def heard():
            return logging.getLogger("guardjit.compiles").handlers[0].seen

        if __name__ == "__main__":
            os.environ["GUARDJIT_LOG"] = "compiles,fallbacks"
            data = np.arange(4000.0)
            x, meta = da.from_array(data, chunks=100), np.empty(0)
            token = tokenize(model)
            with (
                LocalCluster(
                    n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address=None,
                    scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                    local_directory=".",
                ) as cluster,
                Client(cluster) as client,
            ):
                client.run(listen)
                for worker in client.nthreads():
                    blocks = x.map_blocks(model, meta=meta).compute(workers=[worker])
                    halos = x.map_overlap(model, depth=1, boundary="periodic", meta=meta).compute()
                    want = np.concatenate([model.__wrapped__(b) for b in np.split(data, 40)])
                    assert np.array_equal(blocks, want)
                    assert np.array_equal(halos, model.__wrapped__(data))
                logs = list(client.run(heard).values())
            assert [len(log) for log in logs] == [1, 1] and "first call" in logs[0][0], logs
            model(data)
            assert tokenize(model) == token
    """
    run(tmp_path, program)
