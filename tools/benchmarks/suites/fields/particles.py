"""N-body problems: gravity and molecular dynamics."""

import numpy as np

from benchmarks.workload import Suite

workload = Suite("fields")


def gravity(position, mass, softening):
    separation = position[np.newaxis, :, :] - position[:, np.newaxis, :]
    inverse_cube = (np.sum(separation**2, axis=-1) + softening**2) ** -1.5
    return np.sum(separation * (mass * inverse_cube)[:, :, np.newaxis], axis=1)


def cluster(rng, n):
    return rng.standard_normal((n, 3)), rng.standard_normal((n, 3)) / 3, rng.random(n) / n, 8


@workload("reduction", (5, 200, 630), cluster)
def leapfrog(position, velocity, mass, steps, dt=0.01, softening=0.1):
    acceleration = gravity(position, mass, softening)
    for _ in range(steps):
        velocity += 0.5 * dt * acceleration
        position += dt * velocity
        acceleration = gravity(position, mass, softening)
        velocity += 0.5 * dt * acceleration
    return 0.5 * np.sum(mass[:, None] * velocity**2)


def lattice(rng, n):
    sites = np.indices((n, n, n)).reshape(3, -1).T * 1.2
    return np.ascontiguousarray(sites + rng.uniform(-0.1, 0.1, sites.shape)), 1.2 * n


@workload("slice-loop", (2, 8, 13), lattice)
def lennard_jones(position, box, cutoff=2.5):
    force = np.zeros_like(position)
    potential = 0.0
    for i in range(len(position) - 1):
        d = position[i] - position[i + 1 :]
        d -= box * np.round(d / box)
        r2 = (d * d).sum(axis=1)
        inv2 = np.where(r2 < cutoff**2, 1.0 / r2, 0.0)
        inv6 = inv2**3
        pair = (24 * inv2 * inv6 * (2 * inv6 - 1))[:, None] * d
        force[i] += pair.sum(axis=0)
        force[i + 1 :] -= pair
        potential += 4 * np.sum(inv6 * (inv6 - 1))
    return force, potential
