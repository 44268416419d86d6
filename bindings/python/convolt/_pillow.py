"""A PIL image as the pixels that Convolt would read from its file."""

import numpy
from PIL import ExifTags, Image, ImageOps

from ._errors import Error


def pixels_of(image: Image.Image) -> numpy.ndarray:
    try:
        if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
            image = ImageOps.exif_transpose(image)
        if image.mode.startswith("I") or image.mode == "F":
            return _deep_grey(numpy.asarray(image), image.mode)
        is_grey = image.mode in ("1", "L", "LA", "La")
        mode = ("L" if is_grey else "RGB") + ("A" if image.has_transparency_data else "")
        return numpy.asarray(image if image.mode == mode else image.convert(mode))
    except (AssertionError, AttributeError, OSError, ValueError) as error:
        cause = error if isinstance(error, OSError | ValueError) else "its file has been closed"
        raise Error(f"the PIL image can't be read: {cause}") from error


def _deep_grey(values: numpy.ndarray, mode: str) -> numpy.ndarray:
    if mode == "F" or values.min(initial=0) < 0 or values.max(initial=0) > 0xFFFF:
        raise Error(f"the PIL image has the mode {mode}; expected pixels of 8 or 16 bits")
    return values.astype(numpy.uint16)
