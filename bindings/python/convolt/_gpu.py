"""Arrays on a GPU, and the streams that order the work on them."""

from __future__ import annotations

import sys
from typing import NamedTuple, Protocol, TypeGuard

from . import _core
from ._errors import Error

_CUDA, _CUDA_MANAGED = 2, 13  # DLPack's kinds of device.
_NO_ORDER, _DEFAULT, _PER_THREAD = -1, 1, 2  # Its numbers for streams; CUDA takes the last two.


class Shared(Protocol):
    """An array that speaks DLPack."""

    def __dlpack__(self, **options: object) -> object: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...


class Stream(NamedTuple):
    handle: int
    owner: object = None  # Keeps it alive.


class GpuArray:
    """An output of `Model.run` on a GPU, which may still be in the making.

    `torch.from_dlpack`, `cupy.from_dlpack` and their kin take it without a copy, and see to it that
    their work follows. `Model.run` takes it too.
    """

    __module__ = "convolt"

    def __init__(self, output: _core.GpuOutput, stream: Stream) -> None:
        self._output = output
        self._stream = stream
        self._array = output.dlpack()

    @property
    def shape(self) -> tuple[int, ...]:
        return self._output.shape()

    def __repr__(self) -> str:
        return f"<convolt.GpuArray {self.shape} on cuda:{self.__dlpack_device__()[1]}>"

    def __dlpack_device__(self) -> tuple[int, int]:
        kind, index = self._array.__dlpack_device__()
        return kind, index

    def __dlpack__(self, *, stream: int | None = None, **options: object) -> object:
        reader = stream or _DEFAULT
        if reader == _NO_ORDER:
            self._output.leave_its_stream()
        elif reader != self._stream.handle:
            self._output.hand_over(self._stream.handle, reader)
        return self._array.__dlpack__(**options)


def is_on_gpu(array: object) -> TypeGuard[Shared]:
    try:
        return array.__dlpack_device__()[0] in (_CUDA, _CUDA_MANAGED)  # type: ignore[attr-defined]
    except (AttributeError, BufferError, RuntimeError, TypeError, ValueError):
        return False  # Reading it as an array on the host says what is wrong.


def stream_of(array: Shared) -> Stream | None:
    """The stream on which the array's library would now work on it, if we can tell."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if isinstance(array, GpuArray):
        return array._stream
    if torch is not None and isinstance(array, torch.Tensor):
        stream = torch.cuda.current_stream(array.device)
        return Stream(stream.cuda_stream or _DEFAULT, stream)
    if cupy is not None and isinstance(array, cupy.ndarray):
        stream = cupy.cuda.get_current_stream(array.device.id)
        return None if stream.ptr == _PER_THREAD else Stream(stream.ptr or _DEFAULT, stream)
    return None


def _capsule(array: Shared, stream: int, *, dense: bool) -> object:
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(array, torch.Tensor):
        tensor = array.detach() if array.requires_grad else array
        suits = tensor.is_contiguous() or (
            tensor.movedim(1 % tensor.ndim, -1).is_contiguous() if dense else all(tensor.stride())
        )
        array = tensor if suits else tensor.contiguous()
    try:
        try:
            return array.__dlpack__(stream=stream, max_version=(1, 0))
        except TypeError:  # It knows only DLPack 0.
            return array.__dlpack__(stream=stream)
    except (BufferError, RuntimeError, ValueError) as error:
        raise Error(f"the {type(array).__name__} can't be shared: {error}") from error


def borrow(arrays: list[Shared], *, dense: bool) -> tuple[list[object], Stream, bool]:
    """DLPack's capsules, a stream on which they are ready, and whether it is the arrays' own.

    If it isn't, their library may reuse their memory at any time after the call.
    """
    streams = [stream_of(array) for array in arrays]
    chosen = streams[0] or Stream(_DEFAULT)
    is_own = all(stream is not None and stream.handle == chosen.handle for stream in streams)
    capsules = [
        array._array
        if is_own and isinstance(array, GpuArray)
        else _capsule(array, _NO_ORDER if is_own else chosen.handle, dense=dense)
        for array in arrays
    ]
    return capsules, chosen, is_own
