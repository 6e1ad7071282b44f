"""An update under a mask never stores the other elements, which another thread may be writing."""

import ctypes

import numpy as np
import pytest

from array_cases import function_of
from guardjit.compiler.llvm.engine import MachineCode
from guardjit.compiler.llvm.writer import Module, Writer
from oracle import check_built, run_script, whole

# The second half of `a` is never selected, and lies in memory that faults if it is written.
PROTECTED = """
import ctypes, faulthandler, mmap
import numpy as np
import guardjit
from guardjit.compiler.llvm import target

faulthandler.enable()
PAGE = mmap.PAGESIZE

def fill(a, m): a[m] = 3
def copy(a, m): np.copyto(a, m, where=m)
def add(a, m): np.add(a, 1, out=a, where=m)
def update(a, m): a[m] += a[m]
def twice(a, m): a[m & (a > 0)] = 4; a[m & (a < 1)] = 5
def overlapping(a, m): a[m & (a[::-1] < 1)] = 6
def strict(a, m):
    with np.errstate(all="raise"):
        np.divide(1, a + 1, out=a, where=m)
def sweep(a, m):
    a, m = a.reshape(4, -1), m.reshape(4, -1)
    for i in range(1, len(a)):
        np.add(a[i - 1], 1, out=a[i], where=m[i])

def run(function, dtype, step=1, **options):
    memory = mmap.mmap(-1, 2 * PAGE)
    whole = np.frombuffer(memory, dtype)
    whole[::2] = 1
    a = whole[3:-4:step]
    m = (np.arange(whole.size) < whole.size // 2)[3:-4:step] & (np.arange(a.size) % 3 > 0)
    if function is sweep:
        a, m = a[:-1], m[:-1]
    wanted = a.copy()
    function(wanted, m)
    start = ctypes.c_void_p(whole.ctypes.data + PAGE)
    assert not ctypes.CDLL(None).mprotect(start, ctypes.c_size_t(PAGE), mmap.PROT_READ)
    compiled = guardjit.compile(function, fullgraph=True, **options)
    compiled(a, m)
    assert (a == wanted).all() and not guardjit.cache_info(compiled).fallbacks
    guardjit.reset()

for function in (fill, copy, add, update, twice, overlapping, strict, sweep):
    run(function, "f8")
run(fill, "f8", backend="numpy")
for each in target.runnable().values():
    with target.using(each):
        for dtype, step in (("i1", 1), ("f4", 2), ("c16", 1)):
            run(fill, dtype, step)
"""


def test_unselected_elements_are_not_stored(tmp_path):
    run_script(tmp_path, PROTECTED)


@pytest.mark.usefixtures("each_width")
@pytest.mark.parametrize(
    ("line", "dtype", "step"),
    [
        ("a[abs(a) > 20] = 1j", "c8", 1),
        ("a[a.real > 20] = 1j", "c16", -1),
        ("a[m] = False", "?", 1),
        ("a[m] = 1; a[a > 40] = 2", "i2", -1),
        ("a += 1; a[m] = 1", "f4", 3),
        ("a[m] = 1; a += 1", "i8", 1),
        ("a[a[::-1] % 3 == 0] = -1", "i4", 2),
        ("np.copyto(a, 7, where=m[1])", "f8", 1),
    ],
)
def test_selected_elements_are(line, dtype, step):
    function, names = function_of(line + "; a")

    def build():
        a = (np.arange(91 * abs(step)) % 53).astype(dtype)[::step]
        return [{"a": a, "m": np.arange(91) % 5 > 0}[name] for name in names]

    check_built(whole(function), build)


@pytest.mark.parametrize("width", [4, 8, 16, 32])
def test_a_mask_goes_from_one_call_to_another_at_level_0(width):
    module = Module(False)
    writer, floats, mask = Writer(module), f"<{width} x float>", f"<{width} x i1>"
    loaded = (floats, writer.let(f"load {floats}, ptr %data, align 1"))
    how = ("metadata", '!"une"'), ("metadata", '!"fpexcept.strict"')
    compare = f"llvm.experimental.constrained.fcmp.v{width}f32"
    is_nan = (mask, writer.call(mask, compare, loaded, loaded, *how))
    place = (floats, "zeroinitializer"), ("ptr", "%data"), ("i32", "1")
    writer.call("void", f"llvm.masked.store.v{width}f32.p0", *place, is_nan)
    writer.do("ret void")
    export = module.define("clear", "void", "ptr %data", writer)
    code, data = MachineCode(module.text(), export, level=0), np.float32([1, np.nan] * 16)
    ctypes.CFUNCTYPE(None, ctypes.c_void_p)(code.address)(data.ctypes.data)
    assert data[:width].tolist() == [1, 0] * (width // 2)
