"""Ordinary scientific code, written with no compiler in mind, is captured whole."""

import cmath
import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest

from oracle import check_built, whole

PROGRAMS = []


def program(build):
    """`build(rng, n)` gives the arguments."""

    def register(function):
        PROGRAMS.append(pytest.param(function, build, id=function.__name__))
        return function

    return register


def vector(rng, n):
    return (rng.random(n),)


def square(rng, n):
    return (rng.random((n, n)) + n * np.eye(n),)


@program(square)
def cholesky(a):
    a[0, 0] = np.sqrt(a[0, 0])
    for i in range(1, a.shape[0]):
        for j in range(i):
            a[i, j] -= np.dot(a[i, :j], a[j, :j])
            a[i, j] /= a[j, j]
        a[i, i] = np.sqrt(a[i, i] - np.dot(a[i, :i], a[i, :i]))


@program(square)
def pivoted_elimination(a):
    n, sign = len(a), 1
    for k in range(n - 1):
        pivot = k + int(np.argmax(np.abs(a[k:, k] - 1)))
        if a[pivot, k] == 0:
            raise ValueError(f"singular at column {k}")
        if pivot != k:
            a[[k, pivot]] = a[[pivot, k]]
            sign = -sign
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])
    return sign * np.prod(np.diag(a))


@program(vector)
def durbin(r):
    y = np.empty_like(r)
    alpha, beta = -r[0], 1.0
    y[0] = -r[0]
    for k in range(1, r.shape[0]):
        beta *= 1.0 - alpha * alpha
        alpha = -(r[k] + np.dot(np.flip(r[:k]), y[:k])) / beta
        y[:k] += alpha * np.flip(y[:k])
        y[k] = alpha
    return y


@program(lambda rng, n: (rng.integers(0, 4, n),))
def nussinov(seq):
    def match(a, b):
        return 1 if a + b == 3 else 0

    n = len(seq)
    table = np.zeros((n, n), np.int32)
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            if j - 1 >= 0:
                table[i, j] = max(table[i, j], table[i, j - 1])
            if j - 1 >= 0 and i + 1 < n:
                bonus = match(seq[i], seq[j]) if i < j - 1 else 0
                table[i, j] = max(table[i, j], table[i + 1, j - 1] + bonus)
            for k in range(i + 1, j):
                table[i, j] = max(table[i, j], table[i, k] + table[k + 1, j])
    return table


@program(lambda rng, n: (*square(rng, n), rng.random(n)))
def conjugate_gradient(a, b, x0=None, tolerance=1e-10, limit=None):
    a = a @ a.T
    x = np.zeros_like(b) if x0 is None else np.array(x0, dtype=float)
    r = b - a @ x
    p, before, residuals = r.copy(), r @ r, []
    for _ in range(limit or 2 * len(b)):
        product = a @ p
        step = before / (p @ product)
        x += step * p
        r -= step * product
        now = r @ r
        residuals.append(math.sqrt(now))
        if residuals[-1] < tolerance:
            return x, {"converged": True, "residuals": np.asarray(residuals)}
        p, before = r + now / before * p, now
    return x, {"converged": False, "residuals": np.asarray(residuals)}


@program(lambda rng, n: (n, 20))
def escape_times(n, limit):
    image = np.zeros((n, n), dtype=int)
    for row, y in enumerate(np.linspace(-1, 1, n)):
        for column, x in enumerate(np.linspace(-2, 1, n)):
            z, c, count = 0j, complex(x, y), 0
            while abs(z) <= 2 and count < limit:
                z = z * z + c
                count += 1
            image[row][column] = count
    return image


@program(lambda rng, n: (rng.random((n, 3)), rng.random(n)))
def gravity(positions, masses, softening=0.01):
    forces, energy = np.zeros(positions.shape), 0
    for i, (here, mass) in enumerate(zip(positions, masses, strict=True)):
        for j in range(i + 1, len(masses)):
            dx, dy, dz = offset = positions[j] - here
            distance = math.sqrt(dx**2 + dy**2 + dz**2 + softening)
            pull = mass * masses[j] / distance**3 * offset
            forces[i] += pull
            forces[j] -= pull
            energy -= mass * masses[j] / distance
    return forces, energy


@program(lambda rng, n: (rng.integers(0, 2, (n, n)),))
def life(grid):
    rows, columns = grid.shape
    out = grid.copy()
    for i in range(rows):
        for j in range(columns):
            around = 0
            for di in (-1, 0, 1):
                for dj in [-1, 0, 1]:
                    if (di, dj) != (0, 0) and 0 <= i + di < rows and 0 <= j + dj < columns:
                        around += grid[i + di, j + dj]
            out[i, j] = around == 3 or (grid[i, j] and around in (2, 3))
    return out


@program(lambda rng, n: (rng.random((n, n)),))
def shifted_sums(field):
    total = sum(np.roll(field, shift, axis) for shift in (1, -1) for axis in range(field.ndim))
    inner = tuple(slice(1, -1) for _ in field.shape)
    for axis in range(field.ndim):
        ahead = list(inner)
        ahead[axis] = slice(2, None)
        total[inner] += field[tuple(ahead)]
    return total


@program(lambda rng, n: (rng.random((n, 2)), 3))
def k_means(points, k, rounds=5):
    centres = points[:k].copy()
    for _ in range(rounds):
        labels = np.argmin(np.linalg.norm(points[:, None] - centres, axis=-1), axis=1)
        moved = np.array([points[labels == c].mean(axis=0) for c in range(k)])
        if np.allclose(moved, centres):
            break
        centres = moved
    return centres, labels


@program(vector)
def heap_sort(a):
    def sift(root, end):
        while (child := 2 * root + 1) <= end:
            if child < end and a[child] < a[child + 1]:
                child += 1
            if a[root] >= a[child]:
                return
            a[root], a[child] = a[child], a[root]
            root = child

    for start in reversed(range(len(a) // 2)):
        sift(start, len(a) - 1)
    for end in range(len(a) - 1, 0, -1):
        a[0], a[end] = a[end], a[0]
        sift(0, end - 1)


@program(lambda rng, n: (np.sort(rng.integers(0, 50, n)), rng.integers(0, n, 50), rng.random(n)))
def sparse_product(starts, columns, x):
    y = np.empty(starts.size - 1, x.dtype)
    for i in range(starts.size - 1):
        total = 0.0
        for k in range(starts[i], starts[i + 1]):
            total += x[columns[k]]
        y[i] = total + x[columns[starts[i] : starts[i + 1]]].sum()
    return y


@program(lambda rng, n: (rng.random(16) + 0j,))
def butterflies(x):
    size = 2
    while size <= len(x):
        turn = cmath.exp(-2j * cmath.pi / size)
        for start in range(0, len(x), size):
            w = 1
            for k in range(start, start + size // 2):
                t = w * x[k + size // 2]
                x[k], x[k + size // 2] = x[k] + t, x[k] - t
                w *= turn
        size <<= 1
    return x


def cubic(v):
    return v**3 - 5


@program(lambda rng, n: (cubic, 0.0, float(n)))
def bisect(f, low, high, *, tolerance=1e-9):
    if not callable(f):
        raise TypeError("f must be callable")
    at_low = f(low)
    while high - low > tolerance:
        middle = (low + high) / 2
        low, high = (middle, high) if (f(middle) > 0) == (at_low > 0) else (low, middle)
    return low


@dataclass
class Network:
    weights: list
    activation: str = "tanh"
    functions: ClassVar = {"tanh": np.tanh, "relu": lambda v: np.maximum(v, 0)}

    def outputs(self, x):
        found = [x]
        for w in self.weights:
            found.append(self.functions[self.activation](found[-1] @ w))
        return found


@program(lambda rng, n: (Network([rng.random((3, 3)) for _ in range(3)]), rng.random((n, 3))))
def train(network, x, epochs=6, rate=0.01):
    losses = []
    for epoch in range(epochs):
        outputs = network.outputs(x)
        delta = outputs[-1] - x
        losses.append(float(np.mean(delta**2)))
        for k in reversed(range(len(network.weights))):
            delta = delta * (1 - outputs[k + 1] ** 2)
            gradient, delta = outputs[k].T @ delta, delta @ network.weights[k].T
            network.weights[k] = network.weights[k] - rate / (1 + epoch) * gradient
    return losses, min(losses), sum(losses) / len(losses)


@dataclass
class Filter:
    mean: float = 0
    spread: float = 1
    seen: int = 0
    last: object = None

    def update(self, value):
        gain = self.spread / (self.spread + 0.1)
        self.mean += gain * (value - self.mean)
        self.spread = (1 - gain) * self.spread + 0.01
        self.seen, self.last = self.seen + 1, value
        return self.mean


@program(lambda rng, n: (Filter(), rng.random(n)))
def track(kept, readings):
    fresh = Filter(mean=readings[0])
    return np.array([kept.update(v) - fresh.update(v) for v in readings]), fresh


@program(lambda rng, n: ("kitten" * (n // 6), "sitting"))
def edit_distance(a, b):
    row = np.arange(len(b) + 1)
    for i in range(1, len(a) + 1):
        corner, row[0] = row[0], i
        for j in range(1, len(b) + 1):
            corner, row[j] = (
                row[j],
                min(row[j] + 1, row[j - 1] + 1, corner + (a[i - 1] != b[j - 1])),
            )
    return row[-1]


@program(lambda rng, n: (list(rng.random(n)), (2, 3)))
def moments(data, orders=(1,), weights=None):
    data = np.asarray(data, dtype=np.float64)
    if data.ndim != 1:
        raise ValueError("need a vector, got shape %s" % (data.shape,))  # noqa: UP031
    if isinstance(orders, int):
        orders = [orders]
    if np.any(np.isnan(data)) or not np.issubdtype(data.dtype, np.floating):
        return None
    return {k: np.average((data - data.mean()) ** k, weights=weights) for k in orders}


@pytest.mark.parametrize(("function", "build"), PROGRAMS)
def test_is_captured_whole(function, build):
    compiled = whole(function)
    for n in (6, 19):
        check_built(compiled, lambda n=n: build(np.random.default_rng(n), n))
