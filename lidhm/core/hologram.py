"""A frame as it was read, and where it came from."""

from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from lidhm.core.settings import Settings


class Source(Struct, frozen=True, kw_only=True):
    """What a result says about its input."""

    name: str
    sha256: str
    shape: tuple[int, int]
    processed: bool = False  # a camera application's picture, not raw counts
    simulated: bool = False
    background_sha256: str | None = None
    assumptions: tuple[str, ...] = ()  # one sentence for each thing that the file did not state


@dataclass(frozen=True)
class Hologram:
    """One frame, linear in light, with the black level still in it.

    `settings.bayer`, `black_level` and `white_level` are all filled in, on the scale of `pixels`.
    """

    pixels: np.ndarray  # (rows, columns), uint16 or float32
    settings: Settings
    source: Source
    background: np.ndarray | None = None  # a blank frame of the same size, on the same scale
