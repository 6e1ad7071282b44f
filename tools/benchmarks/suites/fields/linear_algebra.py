"""Dense factorisations and solvers, in loops over slices."""

import numpy as np

from benchmarks.workload import Suite

workload = Suite("fields")


def positive_definite(rng, n):
    a = rng.random((n, n))
    return (a + a.T + 2 * n * np.eye(n),)


@workload("slice-loop", (6, 140, 420), positive_definite)
def cholesky(a):
    n = a.shape[0]
    lower = np.zeros_like(a)
    for i in range(n):
        for j in range(i):
            lower[i, j] = (a[i, j] - np.dot(lower[i, :j], lower[j, :j])) / lower[j, j]
        lower[i, i] = np.sqrt(a[i, i] - np.sum(lower[i, :i] ** 2))
    return lower


@workload("slice-loop", (6, 250, 540), lambda rng, n: (rng.standard_normal((n, n)),))
def pivoted_lu(a):
    lu = a.copy()
    n = len(lu)
    order = np.arange(n)
    for k in range(n - 1):
        p = k + np.argmax(np.abs(lu[k:, k]))
        if p != k:
            lu[[k, p]] = lu[[p, k]]
            order[k], order[p] = order[p], order[k]
        lu[k + 1 :, k] /= lu[k, k]
        lu[k + 1 :, k + 1 :] -= np.outer(lu[k + 1 :, k], lu[k, k + 1 :])
    return lu, order


@workload("slice-loop", (5, 100, 280), lambda rng, n: (rng.standard_normal((2 * n, n)),))
def gram_schmidt(a):
    m, n = a.shape
    v = a.copy()
    q = np.zeros((m, n))
    r = np.zeros((n, n))
    for k in range(n):
        r[k, k] = np.linalg.norm(v[:, k])
        q[:, k] = v[:, k] / r[k, k]
        for j in range(k + 1, n):
            r[k, j] = q[:, k] @ v[:, j]
            v[:, j] -= r[k, j] * q[:, k]
    return q, r


def tridiagonal(rng, n):
    return -rng.random(n - 1), 2.5 + rng.random(n), -rng.random(n - 1), rng.random(n)


@workload("scalar-loop", (11, 20_000, 200_000), tridiagonal)
def thomas(below, diagonal, above, rhs):
    n = len(rhs)
    b, d = diagonal.copy(), rhs.copy()
    for i in range(1, n):
        w = below[i - 1] / b[i - 1]
        b[i] -= w * above[i - 1]
        d[i] -= w * d[i - 1]
    x = np.empty(n)
    x[-1] = d[-1] / b[-1]
    for i in reversed(range(n - 1)):
        x[i] = (d[i] - above[i] * x[i + 1]) / b[i]
    return x
