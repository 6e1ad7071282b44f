"""Statistics: moments, mixtures and resampling."""

import numpy as np

from benchmarks.workload import Suite, matrix

workload = Suite("fields")


@workload("reduction", (9, 5_000, 50_000), matrix(40))
def describe_columns(data):
    mean = data.mean(axis=0)
    deviation = data.std(axis=0, ddof=1)
    z = (data - mean) / deviation
    skewness = np.mean(z**3, axis=0)
    kurtosis = np.mean(z**4, axis=0) - 3
    outliers = np.count_nonzero(np.abs(z) > 3, axis=0)
    return mean, deviation, skewness, kurtosis, outliers, z.T @ z / (len(data) - 1)


def mixed_sample(rng, n):
    return rng.standard_normal(n) + 4.0 * rng.integers(0, 3, n), np.array([-1.0, 3.0, 9.0]), 15


@workload("transcendental", (30, 10_000, 100_000), mixed_sample)
def gaussian_mixture(x, means, iterations):
    k = len(means)
    weights = np.ones(k) / k
    variances = np.full(k, x.var())
    history = []
    for _ in range(iterations):
        density = np.exp(-0.5 * (x[:, None] - means) ** 2 / variances)
        density *= weights / np.sqrt(2 * np.pi * variances)
        evidence = density.sum(axis=1, keepdims=True)
        history.append(np.log(evidence).sum())
        responsibility = density / evidence
        mass = responsibility.sum(axis=0)
        means = (responsibility * x[:, None]).sum(axis=0) / mass
        variances = (responsibility * (x[:, None] - means) ** 2).sum(axis=0) / mass
        weights = mass / len(x)
    return weights, means, variances, np.array(history)


def resamples(rng, n):
    x = rng.standard_normal(120)
    return x, 2 * x + rng.standard_normal(120), rng.integers(0, 120, (n, 120))


@workload("slice-loop", (9, 1_000, 10_000), resamples)
def bootstrap_slope(x, y, draws):
    slopes = np.empty(len(draws))
    for b, chosen in enumerate(draws):
        xs, ys = x[chosen], y[chosen]
        dx = xs - xs.mean()
        slopes[b] = np.sum(dx * (ys - ys.mean())) / np.sum(dx**2)
    return slopes.std(ddof=1), np.percentile(slopes, [2.5, 97.5])
