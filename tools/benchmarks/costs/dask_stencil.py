"""Time a stencil under Dask's map_overlap, plain and compiled, on local worker processes."""

import argparse
import tempfile
import time

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait

import guardjit

STEPS = 8


def diffuse(u):
    u = u.copy()
    for _ in range(STEPS):
        c = u[1:-1, 1:-1]
        around = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
        u[1:-1, 1:-1] = c + 0.1 * (around - 4 * c) + 0.01 * c * (1 - c)
    return u


def timed(field, function):
    """Seconds until the workers hold the result, and that result."""
    start = time.perf_counter()
    result = field.map_overlap(function, depth=STEPS, boundary="periodic", meta=np.empty((0, 0)))
    wait(result := result.persist())
    return time.perf_counter() - start, result


def compare(client, field, repeats):
    compiled = guardjit.compile(diffuse, fullgraph=True)
    first, got = timed(field, compiled)
    if not (got == timed(field, diffuse)[1]).all().compute():
        raise SystemExit("the compiled result differs")
    del got
    times = {diffuse: [], compiled: []}
    for _ in range(repeats):
        for function, seconds in times.items():
            # Dask would reuse a result that it still holds for the same input.
            wait(field := (field * 0.999).persist())
            seconds.append(timed(field, function)[0])
    plain, warm = map(min, times.values())
    print(f"{len(client.nthreads())} workers, {field.npartitions} blocks of {field.chunksize}")
    print(f"plain NumPy           {plain:6.2f} s")
    print(f"guardjit, first run   {first:6.2f} s")
    print(f"guardjit, warm        {warm:6.2f} s   {plain / warm:.1f}x, same values")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--size", type=int, default=4096, help="the side of the grid")
    parser.add_argument("--block", type=int, default=1024, help="the side of a block")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        LocalCluster(
            n_workers=options.workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=scratch,
            env={"GUARDJIT_THREADS": "1"},
        ) as cluster,
        Client(cluster) as client,
    ):
        field = da.random.default_rng(0).random((options.size,) * 2, chunks=options.block)
        wait(field := field.persist())
        compare(client, field, options.repeats)
