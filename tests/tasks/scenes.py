"""Noisy photos of coloured boxes, whose masks are known."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

PAINT = np.array([[60, 60, 60], [220, 50, 50], [50, 90, 220]])


@dataclass
class Scene:
    split: str
    name: str
    photo: Image.Image
    mask: np.ndarray
    boxes: list[tuple[int, int, int, int, int]]  # The class, left, top, right and bottom.


def scenes(
    counts: tuple[int, int] = (8, 4), size: tuple[int, int] = (24, 16), classes: int = 3
) -> Iterator[Scene]:
    random = np.random.default_rng(0)
    width, height = size
    for split, count in zip(["train", "test"], counts, strict=True):
        for index in range(count):
            mask = np.zeros([height, width], np.uint8)
            boxes = []
            for number in range(1, classes):
                x, y = int(random.integers(width * 2 // 3)), int(random.integers(height // 2))
                boxes.append((number, x, y, x + width // 3, y + height // 2))
                mask[y : y + height // 2, x : x + width // 3] = number
            pixels = PAINT[mask] + random.integers(-30, 30, [height, width, 3])
            photo = Image.fromarray(pixels.astype(np.uint8))
            yield Scene(split, f"{split}-{index:02}", photo, mask, boxes)


def unevenly_labelled(mask: np.ndarray) -> Image.Image:
    mask = mask.copy()
    mask[: np.flatnonzero(mask)[0] % 14] = 255
    return Image.fromarray(mask)


def save(image: Image.Image, file: Path, **options: object) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    image.save(file, **options)


def write_scenes(
    root: Path,
    all_scenes: Iterator[Scene],
    draw: Callable[[np.ndarray], Image.Image] = Image.fromarray,
    photo: str = "{split}/images/{name}.png",
    mask: str = "{split}/masks/{name}.png",
) -> None:
    for scene in all_scenes:
        save(scene.photo, root / photo.format(**vars(scene)))
        if mask:
            save(draw(scene.mask), root / mask.format(**vars(scene)))
