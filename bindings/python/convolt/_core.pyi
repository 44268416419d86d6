from numpy import ndarray

version: str

# A prediction's guesses, values, mask and boxes.
_Found = tuple[
    list[tuple[int, str, float]],
    ndarray | None,
    ndarray | None,
    list[tuple[tuple[float, float, float, float], int, str, float]],
]

class Predictor:
    def __init__(
        self,
        model: bytes,
        weights: bytes,
        classes: bytes,
        assignments: list[str],
        device: str,
        threads: int,
        tuning: int,
        /,
    ) -> None: ...
    def infer_file(
        self, path: bytes, top: int, threshold: float | None, embed: bool, /
    ) -> _Found: ...
    def infer_bytes(
        self, file: bytes, top: int, threshold: float | None, embed: bool, /
    ) -> _Found: ...
    def infer_frame(
        self, image: object, bgr: bool, top: int, threshold: float | None, embed: bool
    ) -> _Found: ...
    def run(self, inputs: dict[str, object], /) -> dict[str, ndarray]: ...
    def classes(self) -> list[str]: ...
    def task(self) -> str: ...
    def device(self) -> str: ...
    def inputs(self) -> dict[str, tuple[int, ...]]: ...
    def outputs(self) -> dict[str, tuple[int, ...]]: ...
