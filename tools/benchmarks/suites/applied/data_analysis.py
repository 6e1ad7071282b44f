"""Data analysis: learning, finance, graphs, text, audio, images and sensor grids."""

import math

import numpy as np

from benchmarks.workload import Suite

workload = Suite("applied")


def recurrent_layer(rng, n):
    shapes = (n, 8, 16), (48, 128), (128,)
    return tuple(rng.standard_normal(shape, dtype=np.float32) / 3 for shape in shapes)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


@workload("slice-loop", (4, 400, 4_000), recurrent_layer)
def lstm(inputs, weights, bias):
    hidden = bias.size // 4
    h = np.zeros((inputs.shape[1], hidden), dtype=inputs.dtype)
    c = np.zeros_like(h)
    outputs = []
    for x in inputs:
        gates = np.concatenate([x, h], axis=1) @ weights + bias
        i, f, g, o = np.split(gates, 4, axis=1)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        h = sigmoid(o) * np.tanh(c)
        outputs.append(h)
    return np.stack(outputs)


@workload("slice-loop", (8, 2_000, 7_500), lambda rng, n: (100.0, 105.0, 1.0, n))
def american_put(spot, strike, years, steps, rate=0.03, volatility=0.25):
    dt = years / steps
    up = math.exp(volatility * math.sqrt(dt))
    p = (math.exp(rate * dt) - 1 / up) / (up - 1 / up)
    discount = math.exp(-rate * dt)
    prices = spot * up ** np.arange(-steps, steps + 1, 2)
    values = np.maximum(strike - prices, 0)
    for _ in range(steps):
        prices = prices[:-1] * up
        values = discount * (p * values[1:] + (1 - p) * values[:-1])
        np.maximum(values, strike - prices, out=values)
    return float(values[0])


@workload(
    "scalar-loop", (20, 20_000, 200_000), lambda rng, n: (rng.normal(0, 0.01, n), [2e-6, 0.08, 0.9])
)
def garch_likelihood(returns, parameters):
    omega, alpha, beta = parameters
    variance = np.empty(len(returns))
    variance[0] = np.var(returns)
    for t in range(1, len(returns)):
        variance[t] = omega + alpha * returns[t - 1] ** 2 + beta * variance[t - 1]
    return -0.5 * np.sum(np.log(2 * np.pi * variance) + returns**2 / variance)


def ratings(rng, n):
    return rng.random((n, 80)), rng.random((n, 6)), rng.random((6, 80)), 25


@workload("library", (7, 1_500, 15_000), ratings)
def nonnegative_factors(v, w, h, iterations, eps=1e-9):
    for _ in range(iterations):
        h *= w.T @ (v / (w @ h + eps)) / w.sum(axis=0)[:, None]
        w *= (v / (w @ h + eps)) @ h.T / h.sum(axis=1)
    return np.linalg.norm(v - w @ h, "fro")


def road_network(rng, n):
    indptr = np.concatenate([[0], np.cumsum(rng.integers(2, 8, n))])
    return indptr, rng.integers(0, n, indptr[-1]), 0


@workload("scalar-loop", (12, 12_000, 120_000), road_network)
def breadth_first(indptr, neighbours, source):
    nodes = indptr.size - 1
    depth = -np.ones(nodes, dtype=np.int32)
    queue = np.empty(nodes, dtype=np.int64)
    depth[source], queue[0] = 0, source
    head, tail = 0, 1
    while head < tail:
        node = queue[head]
        head += 1
        for other in neighbours[indptr[node] : indptr[node + 1]]:
            if depth[other] < 0:
                depth[other] = depth[node] + 1
                queue[tail] = other
                tail += 1
    return depth


def documents(rng, n):
    return rng.integers(97, 123, n, np.uint8), rng.integers(97, 123, n + 5, np.uint8)


@workload("slice-loop", (9, 1_200, 5_500), documents)
def edit_distance(source, target):
    offsets = np.arange(target.size + 1)
    row = offsets.copy()
    for letter in source:
        current = row + 1
        current[1:] = np.minimum(current[1:], row[:-1] + (target != letter))
        row = np.minimum.accumulate(current - offsets) + offsets
    return int(row[-1])


def tracks(rng, n):
    return (rng.standard_normal((n, 512)) + 0j,)


@workload("elementwise", (2, 400, 4_000), tracks)
def radix2_spectrum(frames):
    count, n = frames.shape
    x = frames.reshape(count, 1, n)
    while x.shape[1] < n:
        half = x.shape[2] // 2
        even, odd = x[:, :, :half], x[:, :, half:]
        twiddle = np.exp(-1j * np.pi * np.arange(x.shape[1]) / x.shape[1])[:, None]
        x = np.concatenate((even + twiddle * odd, even - twiddle * odd), axis=1)
    return x.squeeze(axis=2)


@workload("stencil", (7, 200, 630), lambda rng, n: (rng.random((n, n), dtype=np.float32), 40))
def total_variation_denoise(image, iterations, weight=0.1, tau=0.25):
    dual = np.zeros((2, *image.shape), dtype=image.dtype)
    gradient = np.zeros_like(dual)
    for _ in range(iterations):
        out = image - dual.sum(0)
        out[1:] += dual[0, :-1]
        out[:, 1:] += dual[1, :, :-1]
        gradient[0, :-1] = out[1:] - out[:-1]
        gradient[1, :, :-1] = out[:, 1:] - out[:, :-1]
        norm = np.sqrt(np.square(gradient).sum(axis=0))
        dual = (dual - tau * gradient) / (1 + tau / weight * norm)
    return out


def rain_gauges(rng, n):
    readings = rng.gamma(2.0, 3.0, 60)
    return rng.random((60, 2)), np.where(rng.random(60) < 0.1, -999.0, readings), n


@workload("reduction", (5, 120, 380), rain_gauges)
def cressman_analysis(stations, readings, cells, radius=0.15):
    values = np.where(readings < 0, np.nan, readings)
    gx, gy = np.meshgrid(np.linspace(0, 1, cells), np.linspace(0, 1, cells), indexing="ij")
    d2 = (gx[..., None] - stations[:, 0]) ** 2 + (gy[..., None] - stations[:, 1]) ** 2
    weight = np.maximum((radius**2 - d2) / (radius**2 + d2), 0) * ~np.isnan(values)
    total = weight.sum(axis=-1)
    analysis = np.full(total.shape, np.nanmean(values))
    return np.divide(np.nansum(weight * values, axis=-1), total, out=analysis, where=total > 0)


@workload(
    "indexed", (30, 100_000, 1_000_000), lambda rng, n: (rng.normal(size=n), rng.random(n) < 0.3)
)
def roc_curve(scores, labels):
    order = np.argsort(-scores, kind="stable")
    hits = labels[order]
    last_of_tie = np.append(np.nonzero(np.diff(scores[order]))[0], hits.size - 1)
    true_rate = np.cumsum(hits)[last_of_tie] / hits.sum()
    false_rate = np.cumsum(~hits)[last_of_tie] / (~hits).sum()
    best = np.argmax(true_rate - false_rate)
    return np.trapezoid(true_rate, false_rate), scores[order[last_of_tie[best]]]
