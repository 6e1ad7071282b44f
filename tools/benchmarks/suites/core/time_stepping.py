"""Stencils stepped through time."""

import numpy as np

from benchmarks.workload import Suite

workload = Suite("core")


@workload("stencil", (9, 300, 950), lambda rng, n: (rng.random((n, n)), rng.random((n, n)), 40))
def wave(now, before, steps, c2=0.2):
    for _ in range(steps):
        middle = now[1:-1, 1:-1]
        curve = now[2:, 1:-1] + now[:-2, 1:-1] + now[1:-1, 2:] + now[1:-1, :-2] - 4 * middle
        before[1:-1, 1:-1] = 2 * middle - before[1:-1, 1:-1] + c2 * curve
        now, before = before, now
    return now


def laplacian(grid):
    around = np.roll(grid, 1, 0) + np.roll(grid, -1, 0) + np.roll(grid, 1, 1) + np.roll(grid, -1, 1)
    return around - 4 * grid


@workload("stencil", (9, 256, 810), lambda rng, n: (rng.random((n, n)), rng.random((n, n)) / 4, 30))
def gray_scott(u, v, steps, feed=0.035, kill=0.06):
    for _ in range(steps):
        reaction = u * v * v
        u += 0.16 * laplacian(u) - reaction + feed * (1 - u)
        v += 0.08 * laplacian(v) + reaction - (feed + kill) * v
    return u, v


@workload("stencil", (17, 50_000, 500_000), lambda rng, n: (rng.random(n), 100))
def upwind(density, steps, courant=0.4):
    for _ in range(steps):
        density[1:] -= courant * (density[1:] - density[:-1])
        density[0] = density[-1]
