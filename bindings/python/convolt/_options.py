"""Python's arguments as the words of the command line."""

import json
import os
from collections.abc import Iterator, Mapping
from numbers import Real

from ._errors import wrong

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
    """fresh_head=True is --fresh-head, and lr=0.1 is --lr=0.1. None and False are left out."""
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            yield flag
        elif value is not None and value is not False:
            yield f"{flag}={word(name, value)}"
