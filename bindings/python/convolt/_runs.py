"""Training, scoring and exporting. Each takes its command's options, and returns its JSON."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from typing import Any

from . import _core
from ._errors import Error
from ._options import Keys, Path, Source, assignments, flags, word

Pair = tuple[Any, Any]
Data = Path | Pair | Mapping[str, Pair]


def _run(
    command: str, model: Path, keys: Keys | None, quiet: bool, options: Keys
) -> dict[str, Any]:
    from . import _command  # What it imports would double the time of `import convolt`.

    settings = [f"--set={assignment}" for assignment in assignments(keys)]
    words = [command, "--json", *settings, *flags(options), "--", word("model", model)]
    return _command.run(words, quiet)


def _path_of(
    data: Data, split: str, classes: Sequence[str] | None
) -> contextlib.AbstractContextManager[Path]:
    if not isinstance(data, str | os.PathLike):
        from ._arrays import folder_of

        return folder_of(data, split, classes)
    if classes is not None:
        raise Error("'classes' names the labels of arrays, but the data is a path")
    return contextlib.nullcontext(data)


def train(
    model: Path,
    data: Data,
    *,
    out: Path | None = None,
    epochs: int | None = None,
    batch: int | None = None,
    lr: float | None = None,
    device: str = "auto",
    classes: Sequence[str] | None = None,
    set: Keys | None = None,
    quiet: bool = False,
    **options: object,
) -> dict[str, Any]:
    """Trains a model, writes a run folder, and returns the scores.

    Ctrl-C saves the run, and `resume=True` with the same `out` carries it on.

    Args:
        model: A shipped model's name, a model file, a run folder, FILE.onnx or hf:OWNER/NAME.
        data: A folder or a CSV list; a pair of arrays (inputs, labels); or a dict of such pairs
            for "train", "validation" and "test".
        out: The run folder; by default a new runs/MODEL-N.
        epochs, batch, lr: They replace those of the model's recipe.
        device: "auto", "cpu", "cuda" or "cuda:N".
        classes: The names of the arrays' labels.
        set: Any keys of the model file, such as {"input": [3, 64, 64]}.
        quiet: Shows no progress.
        **options: Any other option of `convolt train`, such as task="regress" or fresh_head=True.
    """
    options |= {"out": out, "epochs": epochs, "batch": batch, "lr": lr, "device": device}
    with _path_of(data, "train", classes) as path:
        return _run("train", model, set, quiet, options | {"data": path})


def evaluate(
    model: Path,
    data: Data,
    *,
    device: str = "auto",
    set: Keys | None = None,
    quiet: bool = False,
    **options: object,
) -> dict[str, Any]:
    """Scores a trained model on the data's test split, or on all of a pair of arrays.

    A label in an array is a place in the model's classes. The options are those of `convolt eval`,
    such as weights="best".
    """
    classes = None
    if not isinstance(data, str | os.PathLike):
        source = Source.of(model, options.get("weights"), options.get("classes"), set)
        classes = _core.trained_classes(source) or None
    with _path_of(data, "test", classes) as path:
        return _run("eval", model, set, quiet, options | {"data": path, "device": device})


def export(
    model: Path, onnx: Path, *, set: Keys | None = None, quiet: bool = False, **options: object
) -> dict[str, Any]:
    """Writes a trained model to the file `onnx`. It takes the options of `convolt export`."""
    return _run("export", model, set, quiet, options | {"onnx": onnx})
