"""The report's pictures."""

from dataclasses import dataclass

import cv2
import numpy as np
from PIL import ImageColor

from lidhm.report import pictures
from lidhm.smear import inputs
from lidhm.smear.field import Field
from lidhm.smear.model import Model

GALLERY = 24

_SIDE_PX = 112
_FULL_GLOW = 0.7  # in log odds. Weaker evidence is drawn fainter, not stretched to look strong.


@dataclass(frozen=True)
class Tile:
    """A crop beside where the network looked."""

    jpeg: bytes
    title: str
    place: str


def tile(model: Model, crop: np.ndarray, probability: float, label: str, place: str) -> Tile:
    shown = inputs.resized(crop, _SIDE_PX)
    evidence = cv2.resize(model.evidence(crop), (_SIDE_PX, _SIDE_PX))
    glow = 0.8 * (evidence / max(evidence.max(), _FULL_GLOW))[..., None]
    grey = cv2.cvtColor(shown, cv2.COLOR_RGB2GRAY)[..., None]
    looked = (0.75 * grey * (1 - glow) + np.array([255, 220, 0]) * glow).astype(np.uint8)
    return Tile(_jpeg(np.hstack([shown, looked])), f"{label} {probability:.2f}", place)


def marked(field: Field) -> bytes:
    """The photograph, with a square on flagged cells, a dot on the others and a cross on those left out."""
    image = field.preview.copy()
    for cell, label in zip(field.cells, field.labels, strict=True):
        colour = ImageColor.getrgb(pictures.COLOURS[label])
        left, top, right, bottom = (round(edge * field.preview_scale) for edge in cell.box_px)
        centre = (left + right) // 2, (top + bottom) // 2
        if label == "infected":
            cv2.rectangle(image, (left - 3, top - 3), (right + 3, bottom + 3), colour, 3)
        elif label == "uninfected":
            cv2.circle(image, centre, 3, colour, -1, cv2.LINE_AA)
        else:
            cv2.drawMarker(image, centre, colour, cv2.MARKER_TILTED_CROSS, right - left, 2, cv2.LINE_AA)
    left, top, width, height = cv2.boundingRect(inputs.lit(cv2.medianBlur(field.preview, 5)))
    return _jpeg(image[top : top + height, left : left + width] if width else image)


def _jpeg(rgb: np.ndarray) -> bytes:
    return pictures.jpeg(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))
