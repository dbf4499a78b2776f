"""Reads a DLPack capsule. The capsule stays unconsumed, so dropping it releases the tensor."""

import ctypes
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from typing import Any

_TYPE_NAMES = {0: "int", 1: "uint", 2: "float", 4: "bfloat"}
# A prototype of our own, since other libraries set their argument types on the shared one.
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("type_code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


def read_capsule(capsule: Any) -> tuple[int, str, tuple[int, ...], tuple[int, ...] | None]:
    """The address, the type's name, the shape, and the strides in bytes unless the tensor is packed."""
    tensor = _Tensor.from_address(_capsule_pointer(capsule, b"dltensor"))
    name = f"{_TYPE_NAMES.get(tensor.type_code, 'type')}{tensor.bits}" + f"x{tensor.lanes}" * (tensor.lanes != 1)
    strides = tuple(step * tensor.bits // 8 for step in tensor.strides[: tensor.ndim]) if tensor.strides else None
    return (tensor.data or 0) + tensor.byte_offset, name, tuple(tensor.shape[: tensor.ndim]), strides
