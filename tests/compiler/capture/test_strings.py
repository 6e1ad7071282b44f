"""Strings and bytes whose characters are read at run time."""

import numpy as np
import pytest

import guardjit
from oracle import check, partly, whole

WORDS = ["", "A", "GATTACA", "GATTACA" * 9, "ACGTTGCAAC", "TTAGGC" * 50, "CAT", "TAG", "GG"]
WIDE = ["naïve café", "αβγ and ΑΒΓ", "\U0001f9ec G\ud800C\0 \U0010ffff"]
PLACES = {"A": 0, "C": 1, "G": 2, "T": 3, "other": 4, 5: 5}
SCORES = {a: {b: 2 if a == b else -1 for b in "ACGT"} for a in "ACGT"}


def edit_distance(a, b):
    if not a or b == "":
        return len(a) + len(b)
    table = np.zeros((len(a) + 1, len(b) + 1), int)
    table[:, 0], table[0] = np.arange(len(a) + 1), np.arange(len(b) + 1)
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            swap = table[i - 1, j - 1] + (a[i - 1] != b[j - 1])
            table[i, j] = min(table[i - 1, j] + 1, table[i, j - 1] + 1, swap)
    return table[-1, -1]


def common_subsequence(a, b):
    table = np.zeros((len(a) + 1, len(b) + 1), np.int32)
    for i, x in enumerate(a):
        for j, y in enumerate(b):
            table[i + 1, j + 1] = (
                table[i, j] + 1 if x == y else max(table[i, j + 1], table[i + 1, j])
            )
    return table


def order(a, b):
    signs = np.zeros(min(len(a), len(b)))
    for i, (x, y) in enumerate(zip(a, reversed(b), strict=False)):
        signs[i] = (x > y) - (x <= y)
    return signs


@pytest.mark.parametrize("function", [edit_distance, common_subsequence, order])
@pytest.mark.parametrize("encode", [False, True])
def test_loops_over_two_strings(function, encode):
    compiled, texts = whole(function), WORDS[2:] + WIDE
    if encode:
        texts = [text.encode(errors="surrogatepass") for text in texts]
    for a, b in zip(texts, texts[1:], strict=False):
        check(compiled, a, b)
    compiles = guardjit.cache_info(compiled).compiles
    for a, b in zip(texts[1:], texts, strict=False):
        check(compiled, a * 2, b[::-1] * 3)
    assert guardjit.cache_info(compiled).compiles == compiles <= 5


def membership(text):
    total = 0
    for c in text:
        total += (c in "GCé") + 2 * (c in ("A", "TT", 1)) + 4 * (c in {"T", "", "β"})
        total += 8 * (c not in PLACES) + 16 * (c == "GG") + 32 * ("A" <= c <= "Z") + len(c)
    return total


def code_points(text):
    codes = np.zeros(len(text), np.uint32)
    for i in range(len(text)):
        codes[i] = ord(text[-1 - i]) + ord("a") + bool(text[i])
    return codes


def longest_run(text):
    previous, run, best, which = "", 0, 0, None
    for c in text:
        run = run + 1 if c == previous else 1
        if run > best:
            best, which = run, c
        previous = c
    return best, which, previous


def histogram(text):
    counts = np.zeros(6, int)
    for c in text:
        counts[PLACES.get(c, -1)] += 1 + "GATTAé".find(c)
    return counts


def tally(text):
    counts = {"A": 0, "G": 0}
    for c in text:
        if c in counts:
            counts[c] += 1
    return counts


def first_match(text):
    rest = iter(text)
    for c in rest:
        if c == "T":
            break
    return next(rest, None)


@pytest.mark.parametrize(
    "function", [membership, code_points, longest_run, histogram, tally, first_match]
)
def test_loops_over_one_string(function):
    compiled = whole(function)
    for text in WORDS + WIDE:
        check(compiled, text)
    assert guardjit.cache_info(compiled).compiles <= 4


def test_a_table_of_tables_and_a_missing_key():
    def score(a, b):
        total = 0
        for x, y in zip(a, b, strict=False):
            total += SCORES[x][y] * "TGCA".index(y)
        return total

    check(whole(score), WORDS[3], WORDS[5])
    check(guardjit.compile(score), WORDS[3], "ACGTACGTACGNA")
    check(guardjit.compile(lambda text: sum("AC".index(c) for c in text)), "ACCAACCAACG")


def test_an_index_out_of_range_raises_after_the_earlier_writes():
    def copy(out, text, start):
        for i in range(len(out)):
            out[i] = ord(text[start + i])

    compiled = whole(copy)
    check(compiled, np.zeros(20), WORDS[3], -30)
    for start in (50, 63, -63, -64, 2**62):
        check(compiled, np.zeros(20), WORDS[3], start)
    assert guardjit.cache_info(compiled).compiles == 1


def test_an_index_out_of_range_of_a_string_that_is_a_constant():
    def f(x, codes, k):
        x += 1
        return x.astype(codes[k])

    compiled = whole(f)
    for k in (0, 2, -2, -3):
        check(compiled, np.ones(3), "fd", k)


def test_a_huge_index_raises():
    check(partly(lambda x, text: (x * x + x, text[2**70])), np.ones(3), WORDS[3])


@pytest.mark.parametrize("key", [np.str_("A"), np.datetime64("2000"), np.longdouble(1)])
def test_a_dict_with_keys_that_no_guard_can_list_is_read_at_run_time(key):
    def f(x, table, text):
        return np.sqrt(x * x + x) * table.get(text[3], 2) + sum(table.values())

    check(partly(f), np.ones(3), {key: 3}, "GGGAGGGAGGG")


def test_characters_are_made_from_numbers():
    def count(codes):
        found, last = 0, ""
        for code in codes:
            last = chr(code)
            found += last == "ACGT"[code % 4]
        return found, last

    compiled = whole(count)
    for codes in (np.arange(60, 90), np.arange(0x10FFE0, 0x110001), np.arange(30, -2, -1)):
        check(compiled, codes)


def test_a_character_that_must_be_a_constant_is_one():
    def convert(x, codes):
        return [x.astype(code) * 2 for code in codes], "".join(c.upper() for c in codes)

    compiled = whole(convert)
    for codes in ("fd", "if", "bhi", "l", "bhilfdFDBH"):
        check(compiled, np.arange(3), codes)


def call_a_method(x, axes):
    for axis in axes:
        if axis.upper() == "X":
            x = x + 1
    return x


def add_axes(x, axes):
    for axis in axes:
        x = x[None] if axis == "x" else x + 1
    return x


def grow_a_tuple(x, axes):
    seen = ()
    for axis in axes:
        seen += (axis,)
    return x + 1, seen


def name_the_items(x, axes):
    return dict(zip(axes, x, strict=False))


def call_a_method_of_the_last(x, axes):
    return x + axes[-1].islower()


@pytest.mark.parametrize(
    "function", [call_a_method, add_axes, grow_a_tuple, name_the_items, call_a_method_of_the_last]
)
def test_a_short_string_is_a_constant_where_reading_it_would_break(function):
    compiled = whole(function)
    for axes in ("xy", "zyx", "xzyy", "xyzxyzxyzx"):
        check(compiled, np.arange(3.0), axes)


def test_a_string_that_keeps_changing_stops_causing_compiles():
    def f(x, name, other):
        if name == other:
            x = -x
        return np.sqrt(x * x + 1) * len(name.strip()) + x, name + "!"

    compiled = guardjit.compile(f)
    counts = []
    for n in range(30):
        check(compiled, np.arange(5.0), f"name {n} ", f"name {n // 2 * 2} ")
        counts.append(guardjit.cache_info(compiled).compiles)
    assert 0 < counts[20] == counts[-1]
    assert guardjit.cache_info(compiled).fallbacks == 0


def test_a_loop_that_grows_a_string_does_not_use_up_the_entries():
    def align(a, b, table):
        out = ""
        for i in range(len(a)):
            table[i] += 1
            out = (a[i] if a[i] == b[i] else "-") + out
        return out

    compiled = partly(align)
    check(compiled, WORDS[5], WORDS[5][::-1], np.zeros(300))
    assert 0 < guardjit.cache_info(compiled).compiles <= 24


@pytest.mark.parametrize(
    "double", [lambda s: s + s, lambda s: f"{s}{s}", lambda s: "".join((s, s))]
)
def test_a_string_that_doubles_compiles_in_bounded_time(double):
    def repeat(x, word, times):
        word = f"{word}{x[0]}"
        for _ in range(times):
            word = double(word)
        return np.sqrt(x * x + 1), word

    compiled = guardjit.compile(repeat)
    for times in (2, 12):
        check(compiled, np.arange(5.0), "ab" * 150, times)
    assert guardjit.cache_info(compiled).fallbacks == 0
    with pytest.raises(guardjit.Unsupported, match="made of over"):
        whole(repeat)(np.arange(5.0), "ab" * 150, 2)
