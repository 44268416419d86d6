"""Enough of convolt.h, through ctypes, to call any of its functions with NumPy or PyTorch tensors.

The variable CONVOLT_LIBRARY names libconvolt.so, if the system doesn't find it.
"""

import ctypes
import os
from collections.abc import Callable
from typing import Any, Protocol

library = ctypes.CDLL(os.environ.get("CONVOLT_LIBRARY", "libconvolt.so"))
library.convolt_error_message.restype = ctypes.c_char_p


def _python_function(name: str, result: type, *arguments: type) -> Callable[..., Any]:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


_address, _text, _object = ctypes.c_void_p, ctypes.c_char_p, ctypes.py_object
_new_capsule = _python_function("PyCapsule_New", _object, _address, _text, _address)
_open_capsule = _python_function("PyCapsule_GetPointer", _address, _object, _text)
_rename_capsule = _python_function("PyCapsule_SetName", ctypes.c_int, _object, _text)
# A capsule keeps the address of its name, so these must last.
_FRESH, _USED = b"dltensor", b"used_dltensor"


class Array(Protocol):
    def __dlpack__(self) -> object: ...


class ConvoltError(RuntimeError):
    pass


class Spec(ctypes.Structure):
    _fields_ = [
        ("dtype", ctypes.c_int),
        ("layout", ctypes.c_int),
        ("rank", ctypes.c_int),
        ("shape", ctypes.c_int64 * 8),
    ]


class Operand(ctypes.Structure):
    _fields_ = [("name", ctypes.c_char_p), ("tensor", ctypes.c_void_p)]


class OperandInfo(ctypes.Structure):
    _fields_ = [("name", ctypes.c_char_p), ("role", ctypes.c_int), ("spec", Spec)]


def call(function: str, *arguments: object) -> None:
    """Calls convolt_FUNCTION. An int passes as C's int and a float as a double; wrap any others."""

    def to_c(value: object) -> object:
        if isinstance(value, str | os.PathLike):
            return os.fsencode(value)
        return ctypes.c_double(value) if isinstance(value, float) else value

    if getattr(library, f"convolt_{function}")(*map(to_c, arguments)) != 0:
        raise ConvoltError(library.convolt_error_message().decode(errors="replace"))


class Handle:
    """The object that a function gives through its last argument."""

    _destroy = library.convolt_destroy  # Still there while Python shuts down.

    def __init__(self, function: str, *arguments: object) -> None:
        self._as_parameter_ = ctypes.c_void_p()
        call(function, *arguments, ctypes.byref(self._as_parameter_))

    def __del__(self) -> None:
        self._destroy(self._as_parameter_)


class Tensor(Handle):
    """In host memory. numpy.from_dlpack and torch.from_dlpack take it without a copy."""

    @classmethod
    def of(cls, array: Array) -> "Tensor":
        """Shares the memory of a NumPy array, a PyTorch tensor, or whatever else speaks DLPack."""
        capsule = array.__dlpack__()
        tensor = cls("tensor_from_dlpack", None, ctypes.c_void_p(_open_capsule(capsule, _FRESH)))
        _rename_capsule(capsule, _USED)
        return tensor

    def spec(self) -> Spec:
        spec = Spec()
        call("tensor_describe", self, ctypes.byref(spec), None)
        return spec

    def __dlpack__(self, stream: None = None) -> object:
        """The capsule has no destructor, so it must be consumed."""
        managed = ctypes.c_void_p()
        call("tensor_to_dlpack", self, ctypes.byref(managed))
        return _new_capsule(managed, _FRESH, None)

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0


def run_layers(stream: Handle, layers: str, **arrays: Array) -> None:
    """Runs layers forward on arrays that are named as their operands: x, y, weight and so on."""
    tensors = {name: Tensor.of(array) for name, array in arrays.items()}
    op = Handle("operator_create", stream, layers, ctypes.byref(tensors["x"].spec()), 1, None)
    operands = [Operand(name.encode(), tensor._as_parameter_) for name, tensor in tensors.items()]
    call("operator_forward", op, (Operand * len(operands))(*operands), len(operands), 1.0, 0.0)
