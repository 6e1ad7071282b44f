"""Pickles of format version 1 open whole. Commit fa68951 wrote the files: never rewrite them."""

import pickle
import sys
from pathlib import Path

import numpy as np
import pytest

from oracle import assert_ran_compiled
from pickles_v1 import stored

VALUES = np.arange(9.0) ** 2


def load(name):
    return pickle.loads(Path(__file__).with_name(f"{name}.pickle").read_bytes())


def test_default_options():
    smooth = load("defaults")
    assert smooth.__wrapped__ is stored.smooth
    assert (smooth.__name__, smooth.__doc__) == ("smooth", stored.smooth.__doc__)
    assert smooth(VALUES).tobytes() == stored.smooth(VALUES).tobytes()
    assert_ran_compiled(smooth)


def test_every_option_and_an_attribute():
    smooth = load("options")
    assert smooth.unit == "metres"
    assert smooth._client.options._asdict() == {
        "backend": "numpy",
        "fullgraph": True,
        "dynamic": True,
        "fastmath": True,
        "nested": True,
        "max_entries": 7,
    }
    assert smooth(VALUES).tobytes() == stored.smooth(VALUES).tobytes()
    assert_ran_compiled(smooth)


def test_an_outside_compiler():
    smooth = load("own_compiler")
    assert smooth._client.max_entries == 3
    assert [smooth(VALUES), smooth([1])] == ["ndarray", "list"]


def test_a_closure_by_value():
    try:
        scaled = load(f"closure.{sys.implementation.cache_tag}")
    except FileNotFoundError:
        pytest.skip("a pickle by value holds bytecode, which suits only the CPython that wrote it")
    assert scaled(VALUES).tolist() == (VALUES * 3 + 1).tolist()
    assert_ran_compiled(scaled)
