class Error(Exception):
    """Any failure of Convolt's. Its message says what was found, and what was expected."""

    __module__ = "convolt"


def wrong(name: str, value: object, expected: str) -> Error:
    """The error for an argument of the wrong type or range."""
    is_short = isinstance(value, int | float | str | None)
    found = repr(value) if is_short else f"a {type(value).__name__}"
    return Error(f"'{name}' is {found}; expected {expected}")
