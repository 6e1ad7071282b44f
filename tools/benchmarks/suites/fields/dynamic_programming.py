"""Dynamic programming over sequences, capacities and graphs."""

import numpy as np

from benchmarks.workload import Suite

workload = Suite("fields")


def strands(rng, n):
    return rng.integers(0, 4, n, np.int8), rng.integers(0, 4, n + 3, np.int8)


@workload("scalar-loop", (9, 150, 475), strands)
def local_alignment(a, b, match=2, mismatch=-1, gap=-2):
    score = np.zeros((len(a) + 1, len(b) + 1), dtype=np.int32)
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            diagonal = score[i - 1, j - 1] + (match if a[i - 1] == b[j - 1] else mismatch)
            score[i, j] = max(0, diagonal, score[i - 1, j] + gap, score[i, j - 1] + gap)
    return score.max(), np.unravel_index(score.argmax(), score.shape)


def goods(rng, n):
    return rng.integers(1, 100, n), rng.integers(1, 60, n), 10 * n


@workload("slice-loop", (7, 700, 2_200), goods)
def knapsack(values, weights, capacity):
    n = len(values)
    best = np.zeros((n + 1, capacity + 1), dtype=np.int64)
    for i in range(n):
        w = weights[i]
        best[i + 1] = best[i]
        best[i + 1, w:] = np.maximum(best[i, w:], best[i, :-w] + values[i])
    taken = np.zeros(n, dtype=bool)
    room = capacity
    for i in range(n, 0, -1):
        if best[i, room] != best[i - 1, room]:
            taken[i - 1] = True
            room -= weights[i - 1]
    return best[n, capacity], taken


@workload("slice-loop", (7, 220, 475), lambda rng, n: (rng.uniform(1, 100, (n, n)),))
def floyd_warshall(lengths):
    distance = lengths.copy()
    np.fill_diagonal(distance, 0)
    for k in range(len(distance)):
        distance = np.minimum(distance, distance[:, k, None] + distance[None, k, :])
    return distance
