"""The report's pictures."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from PIL import ImageColor

from lidhm.report import pictures
from lidhm.smear import inputs, patches
from lidhm.smear.photograph import Photograph, Reading

if TYPE_CHECKING:
    from lidhm.smear.model import Model

GALLERY = 24
EXPLAINED = 12  # of a field's flagged cells; each costs as much as half a photograph's cells

_SIDE_PX = 112
_FULL_GLOW = 0.7  # in log odds. Weaker evidence is drawn fainter, not stretched to look strong.


@dataclass(frozen=True)
class Tile:
    """A cell and, if `explained`, where the network looked."""

    jpeg: bytes
    title: str
    place: str
    explained: bool = True


def tile(model: "Model", crop: np.ndarray, probability: float, label: str, place: str) -> Tile:
    """For a framed crop."""
    shown = inputs.resized(crop, _SIDE_PX)
    evidence = model.evidence(model.prepare(crop))
    if model.stages:
        margin = (patches.SIDE_PX - patches.CELL_PX) // 2
        evidence = evidence[margin:-margin, margin:-margin]
    return Tile(_jpeg(_beside(shown, evidence)), f"{label} {probability:.2f}", place)


def candidate(reading: Reading, path: Path, model: "Model | None" = None) -> Tile:
    """For a cell of a field. With the `model`, it is explained."""
    assert reading.closeup
    shown = reading.closeup.picture
    if model:
        shown = _beside(shown, model.evidence(reading.closeup.prepared))
    called = (
        (reading.stage or "parasitized")
        if reading.label == "infected"
        else reading.excluded_as or "not flagged"
    )
    place = "{} at {:.0f}, {:.0f}".format(path.name, *reading.cell.centre_px)
    verdict = f". By eye: {reading.verdict}" if reading.verdict else ""
    return Tile(_jpeg(shown), f"{called} {reading.probability:.2f}{verdict}", place, bool(model))


def marked(photograph: Photograph) -> bytes:
    """The photograph, with a square on flagged cells, a dot on the others and a cross on those left out."""
    image = photograph.preview.copy()
    for reading in [] if photograph.problems else photograph.readings:
        colour = ImageColor.getrgb(pictures.COLOURS[reading.label])
        left, top, right, bottom = (round(edge * photograph.preview_scale) for edge in reading.cell.box_px)
        centre = (left + right) // 2, (top + bottom) // 2
        if reading.label == "infected":
            cv2.rectangle(image, (left - 3, top - 3), (right + 3, bottom + 3), colour, 3)
        elif reading.label == "uninfected":
            cv2.circle(image, centre, 3, colour, -1, cv2.LINE_AA)
        else:
            cv2.drawMarker(
                image, centre, colour, cv2.MARKER_TILTED_CROSS, (right - left) // 2, 2, cv2.LINE_AA
            )
    left, top, width, height = cv2.boundingRect(inputs.lit(cv2.medianBlur(photograph.preview, 5)))
    return _jpeg(image[top : top + height, left : left + width] if width else image)


def _beside(shown: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    evidence = cv2.resize(evidence, shown.shape[1::-1])
    glow = 0.8 * (evidence / max(evidence.max(), _FULL_GLOW))[..., None]
    grey = cv2.cvtColor(shown, cv2.COLOR_RGB2GRAY)[..., None]
    looked = (0.75 * grey * (1 - glow) + np.array([255, 220, 0]) * glow).astype(np.uint8)
    return np.hstack([shown, looked])


def _jpeg(rgb: np.ndarray) -> bytes:
    return pictures.jpeg(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))
