"""Formulas over whole arrays: elementwise chains, maths functions and reductions."""

import math
from dataclasses import dataclass

import numpy as np

from benchmarks.workload import Suite, matrix, vectors

workload = Suite("core")

EARTH_RADIUS_KM = 6371.0


@workload("elementwise", (37, 1_000_000, 10_000_000), vectors(3))
def blend(a, b, c):
    return a * b + c * 2.0 - np.sqrt(np.abs(a))


@workload("elementwise", (37, 1_000_000, 10_000_000), vectors(1, -3.0, 3.0, np.float32))
def huber(residual, delta=1.0):
    size = np.abs(residual)
    return np.where(size <= delta, 0.5 * residual**2, delta * (size - 0.5 * delta))


@workload(
    "elementwise", (9, 800, 2_530), lambda rng, n: (rng.integers(0, 256, (n, n, 3), np.uint8),)
)
def luminance(image):
    scaled = image.astype(np.float32) / 255
    gray = 0.299 * scaled[..., 0] + 0.587 * scaled[..., 1] + 0.114 * scaled[..., 2]
    return np.clip((gray - 0.5) * 1.4 + 0.5, 0, 1)


@dataclass
class AdamSettings:
    rate: float = 1e-3
    betas: tuple = (0.9, 0.999)
    eps: float = 1e-8


@workload(
    "elementwise",
    (37, 1_000_000, 10_000_000),
    lambda rng, n: (*vectors(4)(rng, n), 7, AdamSettings()),
)
def adam_step(weights, grad, mean, var, step, settings):
    b1, b2 = settings.betas
    mean *= b1
    mean += (1 - b1) * grad
    var[:] = b2 * var + (1 - b2) * grad * grad
    corrected = mean / (1 - b1**step)
    weights -= settings.rate * corrected / (np.sqrt(var / (1 - b2**step)) + settings.eps)


def normal_cdf(x):
    k = 1.0 / (1.0 + 0.2316419 * np.abs(x))
    series = 0.0
    for coefficient in (1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.319381530):
        series = k * (coefficient + series)
    tail = np.exp(-0.5 * x * x) / math.sqrt(2 * math.pi) * series
    return np.where(x > 0, 1.0 - tail, tail)


@workload("transcendental", (37, 1_000_000, 10_000_000), vectors(3))
def black_scholes(spot, strike, years, rate=0.02, volatility=0.3):
    spread = volatility * np.sqrt(years)
    d1 = (np.log(spot / strike) + (rate + 0.5 * volatility**2) * years) / spread
    discounted = strike * np.exp(-rate * years)
    call = spot * normal_cdf(d1) - discounted * normal_cdf(d1 - spread)
    return call, call - spot + discounted


@workload("transcendental", (37, 1_000_000, 10_000_000), vectors(4, -80.0, 80.0))
def haversine(lat1, lon1, lat2, lon2):
    lat1, lon1, lat2, lon2 = (np.radians(v) for v in (lat1, lon1, lat2, lon2))
    h = (
        np.sin((lat2 - lat1) / 2) ** 2
        + np.cos(lat1) * np.cos(lat2) * np.sin((lon2 - lon1) / 2) ** 2
    )
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(h))


@workload("transcendental", (5, 4_000, 40_000), matrix(256, np.float32))
def log_softmax(logits):
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


@workload(
    "reduction", (5, 4_000, 40_000), lambda rng, n: (*matrix(256)(rng, n), *vectors(2)(rng, 256))
)
def layer_norm(x, gain, bias, eps=1e-5):
    centered = x - x.mean(axis=-1, keepdims=True)
    variance = (centered**2).mean(axis=-1, keepdims=True)
    return gain * centered / np.sqrt(variance + eps) + bias


@workload(
    "reduction", (11, 20_000, 200_000), lambda rng, n: (*matrix(8)(rng, n), *matrix(8)(rng, 16))
)
def nearest_centre(points, centres):
    squared = ((points[:, None, :] - centres[None, :, :]) ** 2).sum(axis=2)
    return squared.argmin(axis=1), np.sqrt(squared.min(axis=1)).mean()


@workload("reduction", (301, 1_000_000, 10_000_000), vectors(3))
def chi_square(observed, expected, sigma):
    return np.sum(((observed - expected) / sigma) ** 2)
