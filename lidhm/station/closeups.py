"""A cell of a smear in its surroundings, pixel for pixel, from the picture that its analysis stored."""

import threading
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from lidhm.core.errors import FileError
from lidhm.records.model import View
from lidhm.report import pictures
from lidhm.smear.photos import square_at

RED_CELL_UM = 7.5
_WIDTH_UM = 5 * RED_CELL_UM

_decoding = threading.Lock()  # a gallery asks for many at once, and a photograph can take 200 MB


def write_picture(path: Path, photo: np.ndarray) -> None:
    """With colour at every pixel: a ring's chromatin dot is only a few across."""
    Image.fromarray(photo).save(path, quality=95, subsampling=0)


def closeup(picture: Path, view: View, x_px: float, y_px: float) -> bytes:
    """As PNG, five red cells wide."""
    side_px = round(_WIDTH_UM / view.pixel_um)
    left, top = (round(centre + 0.5 - side_px / 2) for centre in (x_px, y_px))
    try:
        with _decoding:
            photo = _decoded(picture, picture.stat().st_mtime_ns)
    except OSError as error:
        raise FileError(
            "The picture that this analysis stored is damaged or missing. Analyse it again."
        ) from error
    return pictures.png(square_at(photo, left, top, side_px)[..., ::-1])


@lru_cache(1)
def _decoded(path: Path, changed_ns: int) -> np.ndarray:
    with Image.open(path) as image:
        return np.asarray(image)
