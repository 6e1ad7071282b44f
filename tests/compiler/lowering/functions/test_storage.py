"""Records, times, `float16`, the other byte order, strings, unaligned arrays and memory maps."""

import re
import tempfile
import types
import zlib

import numpy as np
import pytest

import guardjit
from array_cases import SAMPLES, function_of, laid_out, lines
from edge_values import ordinary, same_bits
from oracle import assert_same, check, check_built, observe, whole

PACKED = np.dtype([("tag", "u1"), ("x", "f8"), ("p", "f4", 2), ("name", "S3"), ("when", "M8[s]")])
HALVES = [0.0, -0.0, np.inf, -np.inf, np.nan, 65504, -65504, 6e-8, 6.1e-5, 1, 2049]
COUNTS = [-(2**63), 2**63 - 1, 1 - 2**63, 2**62, 0, -1]


def elements(kind, rng, count, has_edges):
    if kind == "record":
        rows = np.zeros(count, PACKED)
        for name in PACKED.names:
            field = rows[name]
            field[...] = elements(field.dtype, rng, field.size, has_edges).reshape(field.shape)
        return rows
    dtype = np.dtype("f8" if kind in ("mapped", "unaligned") else kind)
    if dtype.kind in "SU":
        return rng.choice(["", "a", "ab", "abc", "a c", "a\0c", "a "], count).astype(dtype)
    if dtype.kind in "mM":
        usual, edges = rng.integers(-(10**6), 10**6, count), COUNTS
    elif dtype.char == "e":
        usual, edges = rng.uniform(-9, 9, count), HALVES
    else:
        return ordinary(dtype.newbyteorder("="), rng, count).astype(dtype)
    chosen = rng.random(count) < 0.3 * has_edges
    return np.where(chosen, rng.choice(edges, count), usual).astype(dtype)


def stored(kind, array, layout):
    if kind == "mapped":
        with tempfile.TemporaryFile() as file:
            room = np.memmap(file, array.dtype, "w+", shape=array.shape)
    elif kind == "unaligned":
        room = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    else:
        return laid_out(array, layout)
    room[...] = array
    return room


def arguments(kinds, names, seed=None):
    """The first kind is that of a, v and s, and the last that of b and w."""
    rng = np.random.default_rng(seed or 0)
    rows, columns = (4, 70) if seed is None else rng.choice([1, 2, 5, 70], 2)
    shapes = {"a": (rows, columns), "b": (rows, columns), "v": (columns,), "w": (columns,)}
    made = {"k": 2, "n": 3, "x": 1.7, "m": rng.random(columns) < 0.5}
    made["j"] = rng.integers(0, columns, 6)
    for name in set(names) - made.keys():
        kind, shape = kinds[-(name in "bw")], shapes.get(name, (1,))
        own = np.random.default_rng([seed or 0, ord(name)])
        found = elements(kind, own, int(np.prod(shape)), seed is not None and seed % 2)
        layout = "C" if seed is None else own.choice(["C", "F", "steps", "backwards"])
        array = stored(kind, found.reshape(shape), layout)
        made[name] = array[0] if name == "s" else array
    return tuple(made[name] for name in names)


def cases(table):
    for line in lines(table):
        kinds, code = line.split(": ", 1)
        yield from (pytest.param(k.split("+"), code, id=f"{k}: {code}") for k in kinds.split())


NATIVE = """
f2 >f8 unaligned mapped: v[1:] * 1.5 - w[:-1], v[0] / s + x, -v < w, a[::2], len(v), a.shape
f2 >i2: v[0] = w[-1]; v[1:] = w[:-1]; v += w; a[0] = 3; v.astype(float), np.asarray(a), v[j], v[m]
f2 f2+f4 f2+i1: np.sqrt(abs(v)), np.isnan(v), np.floor(v), v + w, (w * 1e3).astype("f2"), float(s)
>f4: v.astype(">f8"), v.copy(), a.reshape(-1), np.exp(v), int(v[0] > 0)
M8[s] M8[ms]+M8[D] m8[us]: v - w, v > w, v[0] - w[0], v[0] != s, np.maximum(v, w), np.isnat(v)
M8[s]+m8[m]: v + w, v[0] - w[0], v.astype("M8[D]"), v.astype(int), w / np.timedelta64(1, "s")
m8[s]: v[0] = w[-1]; v += w; -v, abs(v), v / w, v[m]
record: v["x"] * v["tag"], v["p"][:, 0], v[1:], v[0]["x"], v[-1]["p"], v[0][1], len(v[0]), v[0]
record: v["x"] = x; v[0]["tag"] = 7; v["p"] += 1; v[-1]["when"] = w[0]["when"]; v["name"] == b"ab"
U3: v == w, v != "ab", v[0] == "a", v[0] != w[0], v[0]
S3 S16: v == w, v != b"ab", v[0] == b"a", v[0]
mapped: v.sum(), a.max(), v[j], v[m], np.array(v)
"""

# On every kind of array, each of these compiles or breaks, and gives what Python gives.
ANY = """
v + w, v - w
v * k, v / w
v // w, v % w
v ** 2, v ** x
v[0] + w[0], v[0] * 2
v[0] < w[0], v[0] == s, v[0] == 0
v.sum(), a.sum(0), a.mean(1)
v.max(), np.min(a, 1), v.argmax()
np.sort(v), np.cumsum(v)
np.where(m, v, w), np.concatenate([v, w])
np.zeros_like(v), np.full(3, s), np.array([s, v[0]])
np.diff(v), np.roll(v, 1)
np.dot(v, w), a @ v
v[m] = w[m]; v[j] = s; v
v[m] += w[m]; v[0] = x; v[-1] = k; v
v[:] = w[::-1]; v.fill(s); v
np.add(v, w, out=v), np.negative(w, out=v, where=m)
v.real, v.T, v.dtype, v.itemsize, v.nbytes, v.flat[0], v.copy(), v.ravel(), v[:0], v[...]
bool(v[0]), not s, v[0] if v[-1] else s
int(v[0]), float(s)
max(v[0], s), min(v[:3]), sum(v[:3])
type(v[0]), type(v[1:]), type(v + v), isinstance(s, np.number), isinstance(v, np.memmap)
v[0].item(), v[:2].tolist(), s.dtype
[p for p in v][:2], v[0] in w, round(s)
v.astype("f4"), v.astype("i8"), v.astype(bool), v.view("u1")
v == "ab", v[0] == "ab", v != 1
np.clip(v, s, w), np.isclose(v, w), np.nonzero(v)
y = [p for p in v]; y.sort(); y[0], y[-1]
y = {v[0]: 1}; y[v[-1]] = 2; len(y), v[0] in y, s in {0, 1}
v.tolist(), list(v), len(set(v))
np.median(v), np.nanmax(v), np.searchsorted(v, s)
np.arange(9)[v[0]], range(v[0])
np.lib.stride_tricks.as_strided(v, (len(v) // 2, 2), v.strides * 2)
"""
KINDS = "f2 >f8 >i4 >c16 unaligned mapped M8[s] m8[ms] m8[M] U3 S3 record".split()
KINDS += "f2+f8 f8+f2 M8[s]+m8[h] m8[s]+i8 i8+m8[s] f8+mapped i2+>f4 U3+U5 S3+U3".split()


def compare(function, kinds, names, seed, **options):
    compiled = guardjit.compile(function, **options)
    for attempt in (seed, seed + 1):
        want = observe(function, arguments(kinds, names, attempt), {})
        got = observe(compiled, arguments(kinds, names, attempt), {})
        assert_same(got, want, f"{kinds}, seed {attempt}, {got['raised']}")
    assert guardjit.cache_info(compiled).compiles
    guardjit.reset(compiled)


@pytest.mark.parametrize(("kinds", "line"), list(cases(NATIVE)))
def test_native(kinds, line):
    function, names = function_of(line)
    compiled = whole(function)
    assert not observe(function, arguments(kinds, names), {})["raised"]
    check_built(compiled, lambda: arguments(kinds, names))
    graph = guardjit.cache_entries(compiled)[0].dump("graph")
    assert not re.search(r"= call\b", graph), graph
    guardjit.reset(compiled)
    for sample in range(SAMPLES):
        seed = zlib.crc32(f"{line} {sample}".encode())
        compare(function, kinds, names, seed, backend="native" if sample % 2 else "numpy")


@pytest.mark.parametrize("line", lines(ANY))
def test_any_operation(line):
    function, names = function_of(line)
    first = zlib.crc32(line.encode())
    for seed in range(first, first + 2 * SAMPLES):
        compare(function, KINDS[seed % len(KINDS)].split("+"), names, seed)


def test_every_half_converts_and_rounds_as_in_numpy():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    wide = halves[np.isfinite(halves)].astype(float)
    ties = (wide[1:] + wide[:-1]) / 2
    doubles = np.concatenate([ties, np.nextafter(ties, 9e9), np.nextafter(ties, -9e9), [65520]])
    compiled = whole(lambda h, d: (h.astype("f4"), h * h[::-1], h / 3, d.astype("f2")))
    with np.errstate(all="ignore"):
        for got, want in zip(
            *[f(halves, doubles) for f in (compiled, compiled.__wrapped__)], strict=True
        ):
            assert same_bits(got, want).all()


@pytest.mark.parametrize("number", [65519.0, 65520.0, 6.1035e-5, 6.1e-5, 2.0**-24, 1e-9])
def test_conditions_of_rounding_to_half(number):
    with np.errstate(all="warn"):
        for dtype in "fd":
            check(whole(lambda x: x.astype("f2")), np.full(40, number, dtype))


def test_a_loop_over_records_writes_to_their_array():
    def discount(rows, since):
        total = 0.0
        for row in rows:
            if row["when"] > since and row["name"] != b"ab":
                row["x"] *= row["p"][1]
                total += row["x"]
        return total, row

    check(whole(discount), arguments(["record"], "v")[0], np.datetime64(0, "D"))


def _deepest(items, depth):
    return items[0] if not depth else _deepest(items[1:], depth - 1)


def passed_around(items):
    """Through a loop's variable, a list, a dict, an attribute and a compiled call."""
    kept, holder, last = [], types.SimpleNamespace(), items[0]
    for i in range(len(items)):
        kept.append(items[i])
        holder.latest = items[i]
        if i % 3 == 1:
            last = items[i]
    found = {len(kept): kept[-1], 0: items[1:]}
    return kept, kept[len(kept) // 2], holder.latest, last, found, _deepest(items, len(items) // 2)


@pytest.mark.parametrize("kind", ["f2", ">f8", "M8[s]", "m8[ms]", "S3", "U16", "mapped"])
def test_elements_keep_their_dtype_wherever_they_go(kind):
    compare(passed_around, [kind], "v", 2)


def test_a_date_equals_its_text_and_not_a_time_only_itself():
    def f(days, day):
        return days[0] == "2024-03-01", days[1] in [days[1]], day in [day], f"{days[0]}"

    days = np.array(["2024-03-01", "NaT"], "M8[D]")
    check(guardjit.compile(f), days, days[1])


def test_renamed_fields_are_noticed():
    compiled, rows = whole(lambda rows: rows["a"] + 1), np.ones(9, [("a", "f8"), ("b", "f8")])
    rows["b"] = 5
    assert compiled(rows)[0] == 2
    rows.dtype.names = "b", "a"
    assert compiled(rows)[0] == 6


def test_the_unit_of_a_time_is_guarded():
    compiled = whole(lambda gaps, limit: gaps[0] > limit)
    for unit in "smh":
        check(compiled, np.array([90], "m8[s]"), np.timedelta64(1, unit))


def test_a_view_of_a_memory_map_keeps_its_file(tmp_path):
    mapped = np.memmap(tmp_path / "data", np.float32, "w+", offset=8, shape=(4, 5))
    view = whole(lambda x: x[1:, ::2])(mapped)
    assert (view.filename, view.offset, view.mode) == (mapped.filename, 8, "w+")
    assert view._mmap is mapped._mmap


def test_the_time_of_day_is_not_a_constant():
    compiled = whole(lambda: np.datetime64("now"))
    compiled()
    assert re.search(r"= call\b", guardjit.cache_entries(compiled)[0].dump("graph"))


def test_windows_made_by_as_strided():
    def smooth(x):
        windows = np.lib.stride_tricks.as_strided(x, (len(x) - 2, 3), x.strides * 2)
        x[0] = 5
        return windows.sum(axis=1), windows

    for size in (9, 50, 5000):
        check(whole(smooth), np.arange(float(size)))


def test_a_date_as_an_exponent_only_raises():
    compiled = guardjit.compile(lambda a, b: a**b, fullgraph=True)
    check(compiled, np.ones(3), np.datetime64("2020-01-01"))
