"""Python loops over scalars and over small slices."""

import numpy as np

from benchmarks.workload import Suite, matrix, vectors

workload = Suite("core")


@workload("scalar-loop", (37, 200_000, 2_000_000), vectors(1))
def smooth(x, alpha=0.1):
    out = np.empty_like(x)
    level = x[0]
    for i, value in enumerate(x):
        level = alpha * value + (1 - alpha) * level
        out[i] = level
    return out


@workload("scalar-loop", (13, 300, 950), vectors(2))
def time_warp_distance(a, b):
    cost = np.full((len(a) + 1, len(b) + 1), np.inf)
    cost[0, 0] = 0.0
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            best = min(cost[i - 1, j], cost[i, j - 1], cost[i - 1, j - 1])
            cost[i, j] = abs(a[i - 1] - b[j - 1]) + best
    return cost[-1, -1]


@workload("scalar-loop", (30, 10_000, 80_000), lambda rng, n: (n,))
def longest_collatz(limit):
    best, best_start = 0, 1
    for start in range(1, limit):
        n, length = start, 0
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            length += 1
        if length > best:
            best, best_start = length, start
    return best_start, best


@workload("scalar-loop", (37, 200_000, 2_000_000), vectors(1, -1.0, 11.0))
def bin_counts(values, bins=50, low=0.0, high=10.0):
    counts = np.zeros(bins, dtype=np.int64)
    for value in values:
        if value < low or value >= high:
            continue
        counts[int((value - low) / (high - low) * bins)] += 1
    return counts


@workload("slice-loop", (9, 4_000, 40_000), lambda rng, n: (*matrix(8)(rng, n), *matrix(8)(rng, 8)))
def viterbi(emission, transition):
    steps, states = emission.shape
    back = np.zeros((steps, states), dtype=np.intp)
    score = emission[0].copy()
    for t in range(1, steps):
        candidates = score[:, None] + transition
        back[t] = candidates.argmax(axis=0)
        score = candidates.max(axis=0) + emission[t]
    path = np.empty(steps, dtype=np.intp)
    path[-1] = score.argmax()
    for t in range(steps - 1, 0, -1):
        path[t - 1] = back[t, path[t]]
    return path


@workload(
    "slice-loop", (9, 100, 1_000), lambda rng, n: (*matrix(40)(rng, n), rng.standard_normal(n), 50)
)
def lasso(x, y, sweeps, penalty=0.5):
    weights = np.zeros(x.shape[1])
    residual = y.copy()
    norms = (x**2).sum(axis=0)
    for _ in range(sweeps):
        for j in range(x.shape[1]):
            rho = x[:, j] @ residual + norms[j] * weights[j]
            new = np.sign(rho) * max(abs(rho) - penalty, 0.0) / norms[j]
            residual += x[:, j] * (weights[j] - new)
            weights[j] = new
    return weights


@workload(
    "slice-loop", (6, 60, 190), lambda rng, n: (rng.random((n, n)) + n * np.eye(n), rng.random(n))
)
def gauss_seidel(a, b, tolerance=1e-12):
    x = np.zeros_like(b)
    for sweep in range(200):  # noqa: B007
        previous = x.copy()
        for i in range(len(b)):
            x[i] = (b[i] - np.dot(a[i, :i], x[:i]) - np.dot(a[i, i + 1 :], x[i + 1 :])) / a[i, i]
        if np.max(np.abs(x - previous)) < tolerance:
            break
    return x, sweep
