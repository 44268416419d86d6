"""Python's arguments as the words of the command line."""

import json
import os
from collections.abc import Iterator, Mapping
from numbers import Real
from typing import NamedTuple

from ._errors import Error, wrong

Path = str | os.PathLike[str]
Keys = Mapping[str, object]


def word(name: str, value: object) -> str:
    """A path, a name or a number."""
    if isinstance(value, Real) and not isinstance(value, bool):
        return str(value)
    if not isinstance(value, str | os.PathLike):
        raise wrong(name, value, "a path, a name or a number")
    text = os.fsdecode(value)
    if not text or "\0" in text:
        raise wrong(name, text, "text that isn't empty and has no null character")
    return text


def _plain(value: object) -> object:
    """For what JSON lacks: NumPy's numbers and arrays, and paths."""
    return value.tolist() if hasattr(value, "tolist") else word("set", value)


def assignments(keys: Keys | None) -> list[str]:
    """KEY=VALUE for each key of a model file. JSON is a part of YAML."""
    if not isinstance(keys, Mapping | None):
        raise wrong("set", keys, 'a dict such as {"input": [3, 64, 64]}')
    return [
        word("set", f"{key}=")
        + (
            word(key, value)
            if isinstance(value, str | os.PathLike)
            else json.dumps(value, default=_plain, ensure_ascii=False)
        )
        for key, value in (keys or {}).items()
    ]


def flags(options: Mapping[str, object]) -> Iterator[str]:
    """fresh_head=True is --fresh-head=true, and lr=0.1 is --lr=0.1. None is left out."""
    for name, given in options.items():
        value = given.tolist() if hasattr(given, "tolist") else given
        if name == "help":
            raise Error("'help' isn't an option; try help(convolt.train)")
        if value is not None:
            text = str(value).lower() if isinstance(value, bool) else word(name, value)
            yield f"--{name.replace('_', '-')}={text}"


class Source(NamedTuple):
    """Where a trained model comes from, whatever the current folder. What isn't given is empty."""

    model: bytes
    weights: bytes
    classes: bytes
    assignments: list[bytes]

    @staticmethod
    def of(model: object, weights: object, classes: object, keys: Keys | None) -> "Source":
        def place(name: str, value: object) -> bytes:
            path = word(name, value)
            return os.fsencode(os.path.join(os.getcwd(), path) if os.path.exists(path) else path)

        return Source(
            place("model", model),
            b"" if weights is None else b"best" if weights == "best" else place("weights", weights),
            b"" if classes is None else place("classes", classes),
            [os.fsencode(assignment) for assignment in assignments(keys)],
        )
