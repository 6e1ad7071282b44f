"""Guards on arrays' strides, addresses and writeability, and on tensors through DLPack."""

import ctypes
from ctypes import POINTER, PYFUNCTYPE, c_int32, c_int64, c_uint8, c_uint32, c_uint64, c_void_p

import numpy as np
import pytest

import guardjit


class Description(ctypes.Structure):
    _fields_ = [
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("rank", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", ctypes.c_uint16),
        ("sizes", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("offset", c_uint64),
    ]


Release = PYFUNCTYPE(None, c_void_p)


class Owned(ctypes.Structure):
    _fields_ = [
        ("version", c_uint32 * 2),
        ("owner", c_void_p),
        ("release", Release),
        ("flags", c_uint64),
        ("description", Description),
    ]


ExportOwned = PYFUNCTYPE(ctypes.c_int, ctypes.py_object, POINTER(c_void_p))
ExportBorrowed = PYFUNCTYPE(ctypes.c_int, ctypes.py_object, POINTER(Description))


class Table(ctypes.Structure):
    _fields_ = [
        ("version", c_uint32 * 2),
        ("older", c_void_p),
        ("allocate", c_void_p),
        ("export_owned", ExportOwned),
        ("import_owned", c_void_p),
        ("export_borrowed", ExportBorrowed),
        ("stream", c_void_p),
    ]


unreleased = {}


@ExportBorrowed
def export_borrowed(tensor, out):
    out[0] = tensor.description
    return -tensor.refuses


@ExportOwned
def export_owned(tensor, out):
    if not tensor.refuses:
        owned = Owned((1, 0), None, release, not tensor.array.flags.writeable, tensor.description)
        out[0] = ctypes.addressof(owned)
        unreleased[out[0]] = owned
    return -tensor.refuses


@Release
def release(address):
    del unreleased[address]


FULL = Table((1, 3), None, None, export_owned, None, export_borrowed)
OWNED_ONLY = Table((1, 0), None, None, export_owned)
NEWER = Table((2, 0), ctypes.addressof(FULL))
TOO_NEW = Table((2, 0))
NAME = b"dlpack_exchange_api"


def tensor_class(table):
    make = PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)

    class Tensor:
        __dlpack_c_exchange_api__ = make(("PyCapsule_New", ctypes.pythonapi))(
            ctypes.addressof(table), NAME, None
        )
        refuses = False

        def __init__(self, array, device=(1, 0), implied_strides=False):
            self.array, vector = array, c_int64 * array.ndim
            strides = vector(*(stride // array.itemsize for stride in array.strides))
            self.description = Description(
                array.ctypes.data - 24,
                device,
                array.ndim,
                "iuf".index(array.dtype.kind),
                8 * array.itemsize,
                1,
                vector(*array.shape),
                None if implied_strides else strides,
                24,
            )

    return Tensor


def answering(read):
    def compiler(frame):
        found = read(frame.local("x"))
        return lambda x: found

    return guardjit.specialize(compiler)(lambda x: None)


def facts(x):
    sizes = [int(x.size(axis)) for axis in (0, -1)]
    strides = [int(x.stride(axis)) for axis in (0, -1)]
    return sizes, strides, int(x.address() % 16), x.guard_writeable()


def facts_by_numpy(array):
    address = array.ctypes.data
    return list(array.shape), list(array.strides), address % 16, array.flags.writeable


def views():
    grid = np.zeros((6, 8), np.float32)
    locked = grid.view()
    locked.flags.writeable = False
    return [grid, grid.T, grid[1:, 1:], grid[:-1, :-1], grid[::-2], grid[:, ::2], locked]


@pytest.mark.parametrize("table", [None, np.ma.MaskedArray, FULL, OWNED_ONLY, NEWER])
def test_sizes_strides_addresses_and_writeability(table):
    wrap = tensor_class(table) if isinstance(table, Table) else table or np.asarray
    function, arrays = answering(facts), views()
    for array in arrays * 2:
        assert function(wrap(array)) == facts_by_numpy(array)
    assert guardjit.cache_info(function)[:2] == (len(arrays), len(arrays))
    assert unreleased == {}


@pytest.mark.parametrize("table", [FULL, OWNED_ONLY])
def test_a_tensor_is_guarded_by_type_dtype_device_rank_and_layout(table):
    kind, other, grid = tensor_class(table), tensor_class(table), np.zeros((4, 6))
    cases = [
        [kind(grid), kind(grid[1:]), kind(grid[::2][:1]), kind(grid[:0, ::2])],
        [kind(grid.T)],
        [kind(grid[:, ::2]), kind(grid[::2])],
        [kind(grid[0])],
        [kind(grid.astype(np.float32))],
        [kind(grid.astype(np.int64))],
        [kind(grid, (2, 0))],
        [kind(grid, (2, 1))],
        [other(grid), other(grid, implied_strides=True)],
        [grid],
    ]
    function = answering(lambda x: id(x.guard_array()))
    for alike in cases * 2:
        assert {function(tensor) for tensor in alike} == {id(alike[0])}
    text = str(guardjit.why(function, kind(grid.astype(np.float16), (2, 3))))
    assert "Tensor(float16, cuda:3, 2-D, C order)" in text


def test_implied_strides_are_those_of_c_order():
    grid = np.zeros((3, 5), np.int16)
    assert answering(facts)(tensor_class(FULL)(grid, implied_strides=True)) == facts_by_numpy(grid)


def test_a_tensor_that_cannot_be_exported():
    kind, function = tensor_class(FULL), answering(lambda x: x.guard_array() and None)
    tensor = kind(np.zeros(3))
    function(tensor)
    tensor.refuses, tensor.shape = True, (7,)
    with pytest.raises(TypeError, match="DLPack cannot describe x"):
        function(tensor)
    by_size = answering(lambda x: int(x.size(0)))
    assert [by_size(tensor), by_size(tensor), by_size(kind(np.zeros(7)))] == [7, 7, 7]
    assert guardjit.cache_info(by_size).compiles == 1


def test_a_type_without_a_usable_table_is_no_tensor():
    kind, function = tensor_class(FULL), answering(lambda x: x.guard_array() and None)
    function(kind(np.zeros(3))), function(kind(np.zeros(3)))
    kind.__dlpack_c_exchange_api__ = 5
    for tensor in (kind(np.zeros(3)), tensor_class(TOO_NEW)(np.zeros(3))):
        with pytest.raises(TypeError, match="a tensor with DLPack's C exchange table"):
            function(tensor)


def test_pytorch():
    torch = pytest.importorskip("torch")
    function = answering(lambda x: (x.guard_array().dtype, int(x.stride(0)), int(x.address() % 8)))
    ones, small = torch.ones(9), [torch.empty(9, dtype=kind) for kind in (torch.int8, torch.int4)]
    tensors = [ones, ones[1:], ones[::2], ones.bfloat16(), torch.nn.Parameter(ones), *small]
    for x in tensors * 2:
        assert function(x) == (x.dtype, x.stride(0) * x.element_size(), x.data_ptr() % 8)
    assert guardjit.cache_info(function).compiles == len(tensors)
    assert answering(lambda x: int(x.size(0)))(ones.to_sparse()) == 9
