"""What DLPack's C exchange table says of a tensor. See cpp/guards/tensors.h."""

import struct
from typing import NamedTuple, Self

from guardjit import _cache

_PACKED = struct.Struct("iiiBBHi")

# By DLPack's numbers. Any other is shown as its number.
_DEVICES = {1: "cpu", 2: "cuda", 3: "cuda_host", 4: "opencl", 7: "vulkan", 8: "metal", 10: "rocm"}
_TYPE_CODES = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
_INTEGER_CODES, _BOOL_CODE = (0, 1), 6
_LAYOUTS = ("C order", "F order", "strided")


class TensorForm(NamedTuple):
    device_type: int
    device_id: int
    rank: int
    type_code: int
    bits: int
    lanes: int
    layout: int

    @classmethod
    def of(cls, tensor: object) -> Self:
        return cls(*_PACKED.unpack(_cache.tensor_form(tensor)))

    def packed(self) -> bytes:
        return _PACKED.pack(*self)

    def has_ambiguous_dtype(self) -> bool:
        """PyTorch exports its integers of under 8 bits as if they had 8."""
        return self.type_code in _INTEGER_CODES and self.bits == 8

    def __str__(self) -> str:
        kind = _TYPE_CODES.get(self.type_code, f"type{self.type_code}_")
        dtype = "bool" if self.type_code == _BOOL_CODE else f"{kind}{self.bits}"
        lanes = f"x{self.lanes}" if self.lanes > 1 else ""
        device = _DEVICES.get(self.device_type, f"device{self.device_type}")
        return f"{dtype}{lanes}, {device}:{self.device_id}, {self.rank}-D, {_LAYOUTS[self.layout]}"
