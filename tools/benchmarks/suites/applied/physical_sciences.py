"""The physical sciences: quantum systems, plasmas, climate, spins and tomography."""

import math

import numpy as np

from benchmarks.workload import Suite

workload = Suite("applied")


def symmetric(rng, n):
    a = rng.standard_normal((n, n))
    return ((a + a.T) / 2,)


@workload("slice-loop", (4, 26, 78), symmetric)
def jacobi_eigenvalues(a, tolerance=1e-10):
    a = a.copy()
    n = a.shape[0]
    while np.sqrt(np.sum(np.tril(a, -1) ** 2)) > tolerance:
        for p in range(n - 1):
            for q in range(p + 1, n):
                angle = 0.5 * np.arctan(2 * a[p, q] / (a[q, q] - a[p, p]))
                c, s = np.cos(angle), np.sin(angle)
                a[:, p], a[:, q] = c * a[:, p] - s * a[:, q], s * a[:, p] + c * a[:, q]
                a[p], a[q] = c * a[p] - s * a[q], s * a[p] + c * a[q]
    return np.sort(np.diag(a))


def qubits(rng, n):
    return n, rng.uniform(0, np.pi, (4, n))


@workload("elementwise", (3, 14, 17), qubits)
def quantum_circuit(count, angles):
    state = np.zeros(2**count, dtype=np.complex128)
    state[0] = 1
    for layer in angles:
        for qubit, theta in enumerate(layer):
            pairs = state.reshape(-1, 2, 1 << qubit)
            zero, one = pairs[:, 0].copy(), pairs[:, 1].copy()
            c, s = np.cos(theta / 2), -1j * np.sin(theta / 2)
            pairs[:, 0] = c * zero + s * one
            pairs[:, 1] = s * zero + c * one
        for qubit in range(count - 1):
            state.reshape(-1, 4, 1 << qubit)[:, 3] *= -1
    return np.abs(state) ** 2


@workload("indexed", (20, 30_000, 300_000), lambda rng, n: (rng.random(n), rng.normal(size=n), 15))
def particle_in_cell(x, v, steps, cells=64, dt=0.005):
    dx = 1.0 / cells
    for _ in range(steps):
        left = np.floor(x / dx).astype(int)
        weight = x / dx - left
        left, right = left % cells, (left + 1) % cells
        density = np.bincount(left, 1 - weight, cells) + np.bincount(right, weight, cells)
        field = np.cumsum(1 - density * cells / x.size) * dx
        field -= field.mean()
        v -= dt * ((1 - weight) * field[left] + weight * field[right])
        x[:] = np.mod(x + dt * v, 1.0)
    return field


def spin_lattice(rng, n):
    return rng.choice([-1, 1], (n, n)).astype(np.int8), rng.random((5, n, n))


@workload("scalar-loop", (5, 45, 142), spin_lattice)
def ising_sweeps(spins, uniforms, beta=0.44):
    n = len(spins)
    flips = 0
    for draws in uniforms:
        for i in range(n):
            for j in range(n):
                around = spins[(i + 1) % n, j] + spins[i - 1, j]
                around += spins[i, (j + 1) % n] + spins[i, j - 1]
                cost = 2 * spins[i, j] * around
                if cost <= 0 or draws[i, j] < math.exp(-beta * cost):
                    spins[i, j] *= -1
                    flips += 1
    return flips, spins.mean()


def winds(rng, n):
    return (*(rng.standard_normal((12, n, 2 * n)) for _ in "uvt"), np.linspace(-80, 80, n))


@workload("stencil", (5, 130, 410), winds)
def vorticity_and_advection(u, v, temperature, latitude, radius=6.371e6):
    phi = np.radians(latitude)[None, :, None]
    dy = radius * np.radians(latitude[1] - latitude[0])
    dx = radius * np.cos(phi) * 2 * np.pi / u.shape[-1]
    vorticity = np.gradient(v, axis=2) / dx - np.gradient(u, dy, axis=1) + u * np.tan(phi) / radius
    advection = -u * np.gradient(temperature, axis=2) / dx
    advection -= v * np.gradient(temperature, dy, axis=1)
    return vorticity + 2 * 7.292e-5 * np.sin(phi), advection.mean(axis=2)


@workload("indexed", (9, 170, 540), lambda rng, n: (rng.random((60, n)),))
def back_project(sinogram):
    views, bins = sinogram.shape
    y, x = np.ogrid[:bins, :bins]
    centre = (bins - 1) / 2
    image = np.zeros((bins, bins))
    for projection, theta in zip(sinogram, np.arange(views) * np.pi / views, strict=True):
        t = (x - centre) * np.cos(theta) + (y - centre) * np.sin(theta) + centre
        t = np.clip(t, 0, bins - 1)
        low = np.minimum(t.astype(np.intp), bins - 2)
        image += (low + 1 - t) * projection[low] + (t - low) * projection[low + 1]
    return image * np.pi / (2 * views)


@workload("scalar-loop", (6, 70, 220), lambda rng, n: (n, complex(-0.8, 0.156)))
def julia_set(pixels, c, limit=100):
    shade = np.zeros((pixels, pixels), dtype=np.float32)
    for row, im in enumerate(np.linspace(-1, 1, pixels)):
        for column, re in enumerate(np.linspace(-1.6, 1.6, pixels)):
            z = complex(re, im)
            for n in range(limit):
                z = z * z + c
                if abs(z) > 4:
                    shade[row, column] = n + 1 - math.log2(math.log(abs(z)))
                    break
    return shade


def hamiltonian(rng, n):
    neighbours = (np.arange(n)[:, None] + np.array([-7, -1, 0, 1, 7])) % n
    hopping = np.full((n, 5), -1.0)
    hopping[:, 2] = rng.standard_normal(n)
    return hopping, neighbours, rng.standard_normal(n), 30


@workload("indexed", (50, 12_000, 120_000), hamiltonian)
def lanczos(hopping, neighbours, start, steps):
    alpha, beta = np.zeros(steps), np.zeros(steps + 1)
    previous, q = np.zeros_like(start), start / np.linalg.norm(start)
    for k in range(steps):
        w = (hopping * q[neighbours]).sum(axis=1) - beta[k] * previous
        alpha[k] = np.vdot(q, w)
        w -= alpha[k] * q
        beta[k + 1] = np.linalg.norm(w)
        previous, q = q, w / beta[k + 1]
    return alpha, beta[1:-1]


@workload("scalar-loop", (10, 60, 130), lambda rng, n: (rng.integers(0, 4, n),))
def fold_rna(bases, hairpin=3):
    n = len(bases)
    pairs = np.zeros((n, n), dtype=int)
    for span in range(hairpin + 1, n):
        for i in range(n - span):
            j = i + span
            closed = pairs[i + 1, j - 1] + int(bases[i] + bases[j] == 3)
            divided = max(pairs[i, k] + pairs[k + 1, j] for k in range(i, j))
            pairs[i, j] = max(closed, divided)
    return pairs[0, n - 1]


def light_curve(rng, n):
    t = np.sort(rng.uniform(0, 100, 300))
    return t, np.sin(1.7 * t) + rng.standard_normal(300), np.linspace(0.1, 5, n)


@workload("transcendental", (7, 700, 7_000), light_curve)
def lomb_scargle(t, flux, frequencies):
    y = flux - np.mean(flux)
    w = frequencies.reshape(-1, 1)
    offset = np.arctan2(np.sin(2 * w * t).sum(1), np.cos(2 * w * t).sum(1)) / 2
    phase = w * t - offset[:, None]
    c, s = np.cos(phase), np.sin(phase)
    power = (c @ y) ** 2 / np.sum(c * c, 1) + (s @ y) ** 2 / np.sum(s * s, 1)
    return power / (2 * np.var(y, ddof=1))
