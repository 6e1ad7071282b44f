"""Convolution and attention layers in single precision."""

import math

import numpy as np

from benchmarks.workload import Suite

workload = Suite("fields")


def normal(rng, *shape):
    return rng.standard_normal(shape, dtype=np.float32)


def pictures(rng, n):
    return normal(rng, n, 18, 18, 4), normal(rng, 3, 3, 4, 16), normal(rng, 16)


@workload("reduction", (1, 32, 320), pictures)
def convolve_and_pool(x, filters, bias):
    count, height, width, _ = x.shape
    k, _, _, channels = filters.shape
    out_h, out_w = height - k + 1, width - k + 1
    out = np.empty((count, out_h, out_w, channels), dtype=x.dtype)
    for i in range(out_h):
        for j in range(out_w):
            window = x[:, i : i + k, j : j + k, :, np.newaxis]
            out[:, i, j, :] = np.sum(window * filters, axis=(1, 2, 3))
    out = np.maximum(out + bias, 0)
    return out.reshape(count, out_h // 2, 2, out_w // 2, 2, channels).max(axis=(2, 4))


def softmax(x):
    e = np.exp(x - np.max(x, axis=-1, keepdims=True))
    return e / np.sum(e, axis=-1, keepdims=True)


def tokens(rng, n):
    return normal(rng, n, 128), normal(rng, 128, 384) / 11, normal(rng, 128, 128) / 11, 8


@workload("library", (5, 400, 1_300), tokens)
def causal_attention(x, w_qkv, w_out, heads):
    length, width = x.shape
    q, k, v = (
        part.reshape(length, heads, -1).transpose(1, 0, 2)
        for part in np.split(x @ w_qkv, 3, axis=-1)
    )
    scores = q @ k.swapaxes(-1, -2) / math.sqrt(width // heads)
    visible = np.tril(np.ones((length, length), dtype=bool))
    mixed = softmax(np.where(visible, scores, -1e9)) @ v
    return mixed.transpose(1, 0, 2).reshape(length, width) @ w_out
