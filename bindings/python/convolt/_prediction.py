from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from numpy import ndarray


class Guess(NamedTuple):
    """A class that a model offers. `label` is its place in `Model.classes`."""

    label: int
    name: str
    probability: float


class Box(NamedTuple):
    """An object that a model has found. `box` is (x0, y0, x1, y1) in the image's own pixels."""

    box: tuple[float, float, float, float]
    label: int
    name: str
    score: float


class Prediction:
    """What a model says about one image. Each task fills in what it has.

    Attributes:
        guesses: The likeliest classes, or for "multilabel" all above the threshold, best first.
        label, name, probability: Those of the first guess, or None without any.
        values: The model's output as it is, which for "regress" is in the data's units. With
            embed=True, the features. None for "segment" and "detect".
        mask: For "segment", each pixel's class as int32, in the image's own height and width.
        boxes: For "detect", the objects above the threshold, best first.
    """

    __module__ = "convolt"
    __slots__ = ("boxes", "guesses", "mask", "values")

    def __init__(
        self, guesses: list[Guess], values: ndarray | None, mask: ndarray | None, boxes: list[Box]
    ) -> None:
        self.guesses = guesses
        self.values = values
        self.mask = mask
        self.boxes = boxes

    @property
    def label(self) -> int | None:
        return self.guesses[0].label if self.guesses else None

    @property
    def name(self) -> str | None:
        return self.guesses[0].name if self.guesses else None

    @property
    def probability(self) -> float | None:
        return self.guesses[0].probability if self.guesses else None

    def __repr__(self) -> str:
        if self.mask is not None:
            return f"Prediction(mask of shape {self.mask.shape})"
        if self.guesses:
            return f"Prediction(guesses={self.guesses})"
        return (
            f"Prediction(boxes={self.boxes})"
            if self.values is None
            else f"Prediction(values={self.values})"
        )
