"""Engineering codes: structures, heat, acoustics, radio, imaging and scheduling."""

import math

import numpy as np

from benchmarks.workload import Suite, vectors

workload = Suite("applied")


@workload("slice-loop", (5, 160, 345), lambda rng, n: (rng.standard_normal((2 * n, n)),))
def householder_qr(a):
    r = a.copy()
    reflectors = []
    for k in range(r.shape[1]):
        v = r[k:, k].copy()
        v[0] += math.copysign(np.linalg.norm(v), v[0])
        v /= np.linalg.norm(v)
        r[k:, k:] -= 2.0 * np.outer(v, v @ r[k:, k:])
        reflectors.append(v)
    return np.triu(r), reflectors[-1]


def implicit_sweep(rhs, r):
    n = rhs.shape[0]
    c = np.zeros(n)
    d = rhs.copy()
    for i in range(1, n - 1):
        pivot = 1 + 2 * r + r * c[i - 1]
        c[i] = -r / pivot
        d[i] = (rhs[i] + r * d[i - 1]) / pivot
    for i in range(n - 2, 0, -1):
        d[i] -= c[i] * d[i + 1]
    return d


@workload("slice-loop", (6, 150, 600), lambda rng, n: (rng.random((n, n)), 10))
def alternating_directions(u, steps, r=0.8):
    for _ in range(2 * steps):
        rhs = u.copy()
        rhs[:, 1:-1] += r * np.diff(u, n=2, axis=1)
        u = implicit_sweep(rhs, r).T
    return u


def basin(rng, n):
    return 10 + rng.random((n, n)) / 10, np.zeros((n, n + 1)), np.zeros((n + 1, n)), 50


@workload("stencil", (6, 140, 440), basin)
def shallow_water(h, u, v, steps, dt=0.02, dx=1.0, g=9.81):
    for _ in range(steps):
        u[:, 1:-1] -= g * dt / dx * (h[:, 1:] - h[:, :-1])
        v[1:-1] -= g * dt / dx * (h[1:] - h[:-1])
        east, north = np.zeros_like(u), np.zeros_like(v)
        east[:, 1:-1] = u[:, 1:-1] * np.where(u[:, 1:-1] > 0, h[:, :-1], h[:, 1:])
        north[1:-1] = v[1:-1] * np.where(v[1:-1] > 0, h[:-1], h[1:])
        h -= dt / dx * (np.diff(east, axis=1) + np.diff(north, axis=0))
    return h.sum() * dx**2


def truss(rng, n):
    first = rng.integers(0, n, 4 * n)
    bars = np.column_stack([first, (first + rng.integers(1, n, 4 * n)) % n])
    return rng.random((n, 3)), bars, rng.uniform(0.3, 0.9, 4 * n)


@workload("indexed", (6, 20_000, 200_000), truss)
def spring_forces(nodes, bars, rest_length, stiffness=200.0):
    i, j = bars.T
    span = nodes[j] - nodes[i]
    length = np.linalg.norm(span, axis=1)
    pull = (stiffness * (length - rest_length) / length)[:, None] * span
    force = np.zeros_like(nodes)
    np.add.at(force, i, pull)
    np.subtract.at(force, j, pull)
    return force, 0.5 * stiffness * np.sum((length - rest_length) ** 2)


@workload("slice-loop", (40, 5_000, 50_000), vectors(2, -1.0, 1.0))
def cancel_echo(far, near, taps=16, step=0.5):
    w = np.zeros(taps)
    error = np.zeros(len(far))
    for n in range(taps, len(far)):
        recent = far[n - taps : n][::-1]
        error[n] = near[n] - w.dot(recent)
        w += step * error[n] * recent / (recent.dot(recent) + 1e-6)
    return error, w


@workload("scalar-loop", (7, 110, 350), lambda rng, n: (rng.integers(0, 256, (n, n), np.uint8),))
def dither(image):
    work = image / 255.0
    rows, columns = work.shape
    for y in range(rows):
        for x in range(columns):
            old = work[y, x]
            new = 1.0 if old >= 0.5 else 0.0
            work[y, x] = new
            error = old - new
            if x + 1 < columns:
                work[y, x + 1] += error * 7 / 16
            if y + 1 < rows:
                if x > 0:
                    work[y + 1, x - 1] += error * 3 / 16
                work[y + 1, x] += error * 5 / 16
                if x + 1 < columns:
                    work[y + 1, x + 1] += error / 16
    return work.astype(bool)


def snapshots(rng, n):
    received = rng.standard_normal((16, 64)) + 1j * rng.standard_normal((16, 64))
    return received, np.linspace(-90, 90, n)


@workload("transcendental", (7, 12_000, 120_000), snapshots)
def beam_power(received, angles, spacing=0.5):
    sensors, count = received.shape
    covariance = received @ received.conj().T / count
    delay = spacing * np.outer(np.sin(np.deg2rad(angles)), np.arange(sensors))
    steering = np.exp(-2j * np.pi * delay)
    power = np.real(np.sum((steering.conj() @ covariance) * steering, axis=1))
    return 10 * np.log10(power / power.max())


@workload("scalar-loop", (5, 300, 950), lambda rng, n: (rng.uniform(0.5, 2, n), 0.3))
def lot_sizing(demand, holding_cost, setup_cost=5.0):
    periods = len(demand)
    cost = [0.0] + [math.inf] * periods
    last_order = [0] * (periods + 1)
    for start in range(periods):
        carried = 0.0
        for end in range(start, periods):
            carried += holding_cost * (end - start) * demand[end]
            candidate = cost[start] + setup_cost + carried
            if candidate < cost[end + 1]:
                cost[end + 1] = candidate
                last_order[end + 1] = start
    return cost[-1], np.array(last_order)


def separable_layer(rng, n):
    shapes = (n, 16, 32, 32), (16, 3, 3), (24, 16)
    return tuple(rng.standard_normal(shape, dtype=np.float32) for shape in shapes)


@workload("stencil", (1, 24, 240), separable_layer)
def separable_convolution(x, depthwise, pointwise):
    height, width = x.shape[2:]
    padded = np.pad(x, ((0, 0), (0, 0), (1, 1), (1, 1)))
    out = np.zeros_like(x)
    for i in range(3):
        for j in range(3):
            out += padded[:, :, i : i + height, j : j + width] * depthwise[:, i, j, None, None]
    return np.einsum("oc,nchw->nohw", pointwise, np.clip(out, 0, 6))


@workload("reduction", (30, 500_000, 5_000_000), vectors(1))
def control_chart(readings, window=10):
    running = np.cumsum(np.insert(readings, 0, 0.0))
    average = (running[window:] - running[:-window]) / window
    sigma = np.mean(np.abs(np.diff(readings))) / 1.128
    score = (average - np.mean(readings)) / (sigma / np.sqrt(window))
    return np.flatnonzero(np.abs(score) > 3), np.ptp(score)
