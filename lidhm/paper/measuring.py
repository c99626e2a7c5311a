"""How the paper measures: one back-propagation masked by PCOF, and overlaps told by their area."""

import cv2
import numpy as np

from lidhm.cells.exclusion import exclude
from lidhm.cells.measurement import Box
from lidhm.core.settings import Settings
from lidhm.optics import retrieval
from lidhm.optics.beam import Beam
from lidhm.optics.fft import Shape
from lidhm.optics.refine import ranked
from lidhm.optics.results import Focus
from lidhm.optics.tiles import Tile

CONSTANTS = (
    "thickness_um",
    "diluent_index",
    "phase_statistic",
    "pcof_window_px",
    "pcof_factor",
    "overlap_area_ratio",
)
"""Settings that change this method's measurements, and not the default's."""


def retrieve(
    fringes: np.ndarray, tile: Tile, focus: Focus, settings: Settings, *, with_remainder: bool = False
) -> retrieval.TileField:
    """A back-propagation leaves nothing out, so `with_remainder` changes nothing."""
    return retrieval.back_propagate(
        fringes,
        tile,
        focus,
        settings,
        lambda phase_rad: pcof_support(phase_rad, settings.pcof_window_px, settings.pcof_factor),
    )


def exclude_overlaps(cells: np.ndarray, shape: Shape, beam: Beam, settings: Settings) -> tuple[Box, ...]:
    """No region is left out."""
    if len(cells):
        exclude(
            cells, cells["area_um2"] > settings.overlap_area_ratio * np.median(cells["area_um2"]), "overlap"
        )
    return ()


def pcof_support(phase_rad: np.ndarray, window_px: int, factor: float) -> np.ndarray:
    """Where the phase varies more than a twin image does, with holes filled.

    This is our reading of PCOF (Kyeremah et al. 2024, J Biomed Opt 29:076502), from its abstract.
    """
    window = (window_px, window_px)
    mean, variance = cv2.blur(phase_rad, window), cv2.blur(np.square(phase_rad), window)
    variance -= np.square(mean, out=mean)
    varied = variance > factor * ranked(variance, 0.5)[0]
    flooded = cv2.copyMakeBorder(varied.view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=[0])
    cv2.floodFill(flooded, None, (0, 0), [2])
    return flooded[1:-1, 1:-1] != 2
