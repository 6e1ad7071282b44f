"""Dynamics, rotations and filters on arrays of three or four elements."""

import numpy as np

from benchmarks.workload import Suite, vectors

workload = Suite("core")


@workload("tiny", (3, 3, 3), vectors(1))
def lorenz(state, sigma=10.0, rho=28.0, beta=8 / 3):
    x, y, z = state
    return np.array([sigma * (y - x), x * (rho - z) - y, x * y - beta * z])


@workload("tiny", (3, 3, 3), lambda rng, n: (lorenz, rng.uniform(1, 2, n), 0.01))
def runge_kutta(slope, y, dt):
    k1 = slope(y)
    k2 = slope(y + 0.5 * dt * k1)
    k3 = slope(y + 0.5 * dt * k2)
    k4 = slope(y + dt * k3)
    return y + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)


@workload("tiny", (3, 3, 3), lambda rng, n: (rng.uniform(0, 1, 4), rng.uniform(0, 1, n)))
def rotate(quaternion, vector):
    unit = quaternion / np.linalg.norm(quaternion)
    twice = 2.0 * np.cross(unit[1:], vector)
    return vector + unit[0] * twice + np.cross(unit[1:], twice)


@workload(
    "tiny", (4, 4, 4), lambda rng, n: (*vectors(2)(rng, n), np.eye(n), rng.random((n, n)), 0.7)
)
def kalman_update(x, h, covariance, motion, reading):
    x = motion @ x
    covariance = motion @ covariance @ motion.T + 0.01 * np.eye(len(x))
    gain = covariance @ h / (h @ covariance @ h + 0.1)
    return x + gain * (reading - h @ x), covariance - np.outer(gain, h @ covariance)
