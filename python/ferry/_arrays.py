"""Finds the memory of a NumPy array, a buffer or a DLPack tensor, or says why it cannot be used.

NumPy is imported with this module, and so only where it is needed: the commands start without it.
"""

from __future__ import annotations

import ctypes
import functools
import math
from typing import Any

import numpy as np

from . import _core
from ._errors import ArgumentError

_STRIDED = (
    "the array is not contiguous in C order: pass a copy, such as np.ascontiguousarray() or "
    "Tensor.contiguous() makes"
)
_READ_ONLY = "the array is read-only, but this call writes to it"

# What ml_dtypes calls float8_e4m3 has infinities, and is not Ferry's type of that name.
_TYPES = dict(_core.TYPES)
_TYPES["float8_e4m3fn"] = _TYPES.pop("float8_e4m3")


def element_type(name: str, size: int) -> tuple[int, int]:
    """Ferry's type for a NumPy or PyTorch one, and how many of it make an element."""
    if name in ("complex32", "complex64", "complex128"):
        return _core.TYPES[f"float{size * 4}"], 2
    return _TYPES.get(name) or _core.opaque(size), 1


def _is_native(dtype: np.dtype[Any]) -> bool:
    fields = dtype.base.fields
    return all(_is_native(f[0]) for f in fields.values()) if fields else dtype.base.isnative


@functools.lru_cache(maxsize=256)
def numpy_type(dtype: np.dtype[Any]) -> tuple[int, int]:
    if dtype.hasobject:
        raise ArgumentError("the array holds Python objects: use the calls that end in _object")
    if not _is_native(dtype):
        raise ArgumentError(
            "the array is byte-swapped: convert it by array.astype(array.dtype.newbyteorder('='))"
        )
    return element_type(dtype.name, dtype.itemsize)


def _describe_numpy(array: np.ndarray[Any, Any], writable: bool) -> tuple[_core.Region, int]:
    if not array.flags.c_contiguous:
        raise ArgumentError(_STRIDED)
    if writable and not array.flags.writeable:
        raise ArgumentError(_READ_ONLY)
    return (array.ctypes.data, array.size, *numpy_type(array.dtype), array), array.nbytes


class _Tensor(ctypes.Structure):
    """DLPack's DLTensor."""

    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _Versioned(ctypes.Structure):
    """DLPack's DLManagedTensorVersioned."""

    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


_CPU, _CUDA, _CUDA_HOST, _CUDA_MANAGED = 1, 2, 3, 13
_IS_READ_ONLY, _IS_COPIED = 1, 2
_KINDS = {0: "int{}", 1: "uint{}", 2: "float{}", 4: "bfloat{}", 5: "complex{}", 6: "bool"}
_KINDS |= {10: "float8_e4m3fn", 12: "float8_e5m2"}
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _is_contiguous(shape: list[int], strides: list[int]) -> bool:
    return 0 in shape or all(
        length == 1 or stride == math.prod(shape[axis + 1 :])
        for axis, (length, stride) in enumerate(zip(shape, strides))
    )


def _describe_dlpack(source: Any, writable: bool, stream: int | None) -> tuple[_core.Region, int]:
    """The capsule is never consumed, so it keeps the tensor until it is dropped."""
    if hasattr(source, "is_neg") and source.is_neg():  # PyTorch exports it without its sign
        raise ArgumentError("the tensor is a negated view: pass Tensor.resolve_neg()")
    ordered = {} if stream is None else {"stream": stream or 1}  # 1 is DLPack's default stream
    try:
        capsule = source.__dlpack__(max_version=(1, 0), **ordered)
    except TypeError:  # the protocol's way to tell of a producer before version 1
        capsule = source.__dlpack__(**ordered)
    name = _capsule_name(capsule)
    address = _capsule_pointer(capsule, name)
    if name == b"dltensor":
        tensor = _Tensor.from_address(address)
    else:
        versioned = _Versioned.from_address(address)
        tensor = versioned.tensor
        if writable and versioned.flags & (_IS_READ_ONLY | _IS_COPIED):
            raise ArgumentError(_READ_ONLY)

    shape = tensor.shape[: tensor.ndim]
    if tensor.strides and not _is_contiguous(shape, tensor.strides[: tensor.ndim]):
        raise ArgumentError(_STRIDED)
    if tensor.bits % 8:
        raise ArgumentError(f"the array's elements have {tensor.bits} bits: view it as bytes")
    size = tensor.bits // 8
    count = math.prod(shape) * tensor.lanes
    element = element_type(_KINDS.get(tensor.code, "").format(tensor.bits), size)
    return (tensor.data + tensor.byte_offset, count, *element, capsule), count * size


def _check_place(device: int, stream: int | None) -> None:
    if device not in (_CPU, _CUDA, _CUDA_HOST, _CUDA_MANAGED):
        raise ArgumentError(f"the array is on a device of DLPack type {device}, and not CUDA's")
    if stream is None and device in (_CUDA, _CUDA_MANAGED):
        raise ArgumentError("the array is in GPU memory: use the communicator from on_device()")
    if stream is not None and device in (_CPU, _CUDA_HOST):
        raise ArgumentError("the array is in host memory, but the communicator is on a device")


def measure(source: Any, writable: bool, stream: int | None) -> tuple[_core.Region, int]:
    """The memory of `source` and its bytes, for a communicator with that stream."""
    if isinstance(source, np.ndarray):
        _check_place(_CPU, stream)
        return _describe_numpy(source, writable)
    if hasattr(source, "_ferry_twin"):
        _check_place(_CUDA, stream)
        return _describe_numpy(source._ferry_twin, writable)
    if hasattr(source, "__dlpack__"):
        _check_place(source.__dlpack_device__()[0], stream)
        return _describe_dlpack(source, writable, stream)
    try:
        view = memoryview(source)
    except TypeError:
        raise ArgumentError(
            f"a {type(source).__name__} is no array: pass one that offers the buffer protocol or "
            "DLPack, or use the calls that end in _object"
        ) from None
    return measure(np.asarray(view), writable, stream)


def describe(source: Any, writable: bool, stream: int | None) -> _core.Region:
    """The C module calls this for all but plain buffers of numbers."""
    return measure(source, writable, stream)[0]
