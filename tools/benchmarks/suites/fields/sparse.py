"""Sparse products over index arrays."""

import numpy as np

from benchmarks.workload import Suite

workload = Suite("fields")


def compressed_rows(rng, n):
    indptr = np.concatenate([[0], np.cumsum(rng.integers(1, 30, n))]).astype(np.int32)
    stored = indptr[-1]
    return rng.random(stored), rng.integers(0, n, stored, np.int32), indptr, rng.random(n)


@workload("slice-loop", (9, 6_000, 60_000), compressed_rows)
def csr_product(data, indices, indptr, x):
    y = np.zeros(len(indptr) - 1)
    for row in range(len(y)):
        start, stop = indptr[row], indptr[row + 1]
        y[row] = np.sum(data[start:stop] * x[indices[start:stop]])
    return y


def links(rng, n):
    return rng.integers(0, n, 8 * n), rng.integers(0, n, 8 * n), n


@workload("indexed", (11, 15_000, 150_000), links)
def pagerank(source, target, nodes, damping=0.85, tolerance=1e-9):
    degree = np.bincount(source, minlength=nodes)
    dangling = degree == 0
    rank = np.full(nodes, 1.0 / nodes)
    for _ in range(100):
        flow = np.bincount(target, weights=rank[source] / degree[source], minlength=nodes)
        updated = (1 - damping) / nodes + damping * (flow + rank[dangling].sum() / nodes)
        change = np.abs(updated - rank).sum()
        rank = updated
        if change < tolerance:
            break
    return rank
