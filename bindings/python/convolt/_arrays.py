"""Data in arrays, as the files that the command reads."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence

import numpy

from ._errors import Error, wrong

_SPLITS = ("train", "validation", "test")
_EXPECTED = f"a path, a pair (inputs, labels), or a dict of pairs for {', '.join(_SPLITS)}"


def _save(file: str, values: object, name: str) -> None:
    try:
        array = numpy.asarray(values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise Error(f"the {name} aren't one array in host memory: {error}") from error
    if array.dtype.kind not in "biuf":
        raise Error(f"the {name} have the type {array.dtype}; expected numbers")
    numpy.save(file, array.astype(numpy.uint8) if array.dtype.kind == "b" else array)


def _save_names(path: str, classes: object) -> None:
    names = list(map(str, classes)) if isinstance(classes, list | tuple | numpy.ndarray) else []
    if not names or any(name.splitlines() != [name] for name in names):
        raise wrong("classes", classes, "a list of names in the labels' order, each of one line")
    with open(path, "w", encoding="utf-8", errors="backslashreplace") as file:
        file.writelines(f'"{name}"\n' for name in names)


@contextlib.contextmanager
def folder_of(data: object, split: str, classes: Sequence[str] | None) -> Iterator[str]:
    """A temporary folder with the arrays. A lone pair is the `split` named."""
    pairs = data if isinstance(data, Mapping) else {split: data}
    with tempfile.TemporaryDirectory(prefix="convolt-arrays-") as folder:
        for name, pair in pairs.items():
            if name not in _SPLITS:
                raise wrong("data", name, _EXPECTED)
            if not (isinstance(pair, tuple | list) and len(pair) == 2):
                raise wrong("data", pair, _EXPECTED)
            _save(os.path.join(folder, f"{name}_x.npy"), pair[0], "inputs")
            _save(os.path.join(folder, f"{name}_y.npy"), pair[1], "labels")
        if classes is not None:
            _save_names(os.path.join(folder, "classes.txt"), classes)
        yield folder
