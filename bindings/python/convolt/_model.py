from __future__ import annotations

import os
import sys
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal, Protocol, overload

from . import _core, _gpu, _nvidia
from ._errors import Error, wrong
from ._options import Keys, Path, Source, word
from ._prediction import Box, Guess, Prediction

if TYPE_CHECKING:

    class Array(Protocol):
        def __dlpack__(self) -> object: ...

    class PillowImage(Protocol):
        def getexif(self) -> object: ...

    Image = Path | bytes | Array | PillowImage

_TUNINGS = ("off", "quick", "full")


def _count(name: str, value: object, least: int) -> int:
    if not isinstance(value, int | Integral) or not least <= int(value) < 2**31:
        raise wrong(name, value, f"a whole number of at least {least}")
    return int(value)


def _native(array: object) -> object:
    """DLPack can't describe a NumPy array of the other byte order, or one that isn't aligned."""
    numpy = sys.modules.get("numpy")
    if numpy is None or not isinstance(array, numpy.ndarray):
        return array
    is_native = array.dtype.isnative and array.flags.aligned
    return array if is_native else array.astype(array.dtype.newbyteorder("="))


class Model:
    """A trained network on a device, which `convolt.load` returns.

    Any number of threads may use it at once. If it is pickled, as `multiprocessing` does, the copy
    loads it again from its files.

    Attributes:
        classes: The names of the classes, or for "regress" those of the values.
        task: "classify", "multilabel", "regress", "segment" or "detect".
        device: Where it runs, such as "cpu" or "cuda:0".
        inputs, outputs: The shape of one example, by the names that `run` uses.
    """

    __module__ = "convolt"

    def __init__(self, source: Source, device: str, threads: int, tuning: int) -> None:
        if device not in ("cpu", "ref"):
            _nvidia.preload()
        self._arguments = source, device, threads, tuning
        self._predictor = predictor = _core.Predictor(*self._arguments)
        self.classes = predictor.classes()
        self.task = predictor.task()
        self.device = predictor.device()
        self.inputs = predictor.inputs()
        self.outputs = predictor.outputs()

    def __reduce__(self) -> tuple[type[Model], tuple[Source, str, int, int]]:
        return Model, self._arguments

    def __repr__(self) -> str:
        return f"<convolt.Model for {self.task} on {self.device}, inputs {self.inputs}>"

    @overload
    def predict(
        self,
        image: Image,
        *,
        bgr: bool = ...,
        top: int = ...,
        threshold: float | None = ...,
        embed: bool = ...,
    ) -> Prediction: ...

    @overload
    def predict(
        self,
        image: list[Any] | tuple[Image, ...],
        *,
        bgr: bool = ...,
        top: int = ...,
        threshold: float | None = ...,
        embed: bool = ...,
    ) -> list[Prediction]: ...

    def predict(
        self,
        image: object,
        *,
        bgr: bool = False,
        top: int = 3,
        threshold: float | None = None,
        embed: bool = False,
    ) -> Prediction | list[Prediction]:
        """Applies the model's preprocessing and the model to an image of any size.

        Args:
            image: A path, the bytes of an image file, a PIL image, or an array of uint8 or uint16
                that is height x width, or height x width x channels, on the host or on a GPU. A
                list gives a list.
            bgr: Whether arrays have blue first, as OpenCV's do.
            top: The most guesses of a classifier.
            threshold: The score that a box (0.25) or one of several labels (0.5) has to exceed.
            embed: Gives only the features that the model's head reads, in `values`.
        """
        if threshold is not None and not isinstance(threshold, float | Real):
            raise wrong("threshold", threshold, "a number from 0 to 1")
        options = (
            _count("top", top, 1),
            None if threshold is None else float(threshold),
            bool(embed),
        )
        if isinstance(image, list | tuple):
            return [self._predict_one(each, bool(bgr), options) for each in image]
        return self._predict_one(image, bool(bgr), options)

    def _predict_one(
        self, image: object, bgr: bool, options: tuple[int, float | None, bool]
    ) -> Prediction:
        pillow = sys.modules.get("PIL.Image")  # Nobody has one of its images without importing it.
        if isinstance(image, str | os.PathLike):
            found = self._predictor.infer_file(os.fsencode(word("image", image)), *options)
        elif isinstance(image, bytes | bytearray):
            found = self._predictor.infer_bytes(bytes(image), *options)
        elif pillow is not None and isinstance(image, pillow.Image):
            from ._pillow import pixels_of

            found = self._predictor.infer_frame(pixels_of(image), 0, False, *options)
        elif _gpu.is_on_gpu(image):
            (capsule,), stream, _ = _gpu.borrow([image], dense=False)
            found = self._predictor.infer_frame(capsule, stream.handle, bgr, *options)
        else:
            found = self._predictor.infer_frame(_native(image), 0, bgr, *options)
        guesses, values, mask, boxes = found
        return Prediction([*map(Guess._make, guesses)], values, mask, [*map(Box._make, boxes)])

    def run(self, array: Array | None = None, /, **arrays: Array) -> dict[str, Any]:
        """Runs the network on batches of values as they are, and returns all outputs by name.

        Give a lone input by itself, and several by their names. An input is a NumPy array, a
        PyTorch tensor or whatever else speaks DLPack. Inputs on the host give NumPy arrays. Inputs
        on the model's GPU give `GpuArray`s, and for those of PyTorch and CuPy the call only adds
        work to their current stream.
        """
        inputs: dict[str, object] = dict(arrays)
        if array is not None:
            if arrays or len(self.inputs) > 1:
                raise Error(f"give each of the inputs by its name: {', '.join(self.inputs)}")
            inputs = dict.fromkeys(self.inputs, array)
        if on_gpu := [each for each in inputs.values() if _gpu.is_on_gpu(each)]:
            if len(on_gpu) < len(inputs):
                raise Error("some inputs are on a GPU and some on the host; expected all on one")
            capsules, stream, is_own = _gpu.borrow(on_gpu, dense=True)
            named = dict(zip(inputs, capsules, strict=True))
            outputs = self._predictor.run_on_gpu(named, stream.handle, not is_own)
            return {name: _gpu.GpuArray(output, stream) for name, output in outputs.items()}
        return self._predictor.run({name: _native(each) for name, each in inputs.items()})


def load(
    model: Path,
    device: str = "auto",
    *,
    weights: Path | None = None,
    classes: Path | None = None,
    set: Keys | None = None,
    threads: int = 0,
    tune: Literal["off", "quick", "full"] = "off",
) -> Model:
    """Opens a trained model.

    Args:
        model: A run folder, FILE.onnx or hf:OWNER/NAME; or with `weights`, a shipped model's name
            or a model file.
        device: "auto", "cpu", "cuda" or "cuda:N".
        weights: A safetensors file, or "best" for a run's best epoch.
        classes: A file with the names of the classes, one a line.
        set: Any keys of the model file, such as {"data.mean": [0.5, 0.5, 0.5]}.
        threads: How many cores one call may use on the CPU; by default all.
        tune: How hard the first call with each batch size searches for fast kernels.
    """
    if tune not in _TUNINGS:
        raise wrong("tune", tune, " or ".join(map(repr, _TUNINGS)))
    source = Source.of(model, weights, classes, set)
    return Model(
        source, word("device", device), _count("threads", threads, 0), _TUNINGS.index(tune)
    )
