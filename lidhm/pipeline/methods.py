"""The steps in which the two methods measure differently."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lidhm.cells.exclusion import exclude_unusable
from lidhm.cells.measurement import Box
from lidhm.core.settings import Method, Settings
from lidhm.optics import retrieval
from lidhm.optics.beam import Beam
from lidhm.optics.fft import Shape
from lidhm.paper import measuring


class Steps(NamedTuple):
    retrieve: Callable[..., retrieval.TileField]  # as `optics.retrieval.retrieve`
    exclude: Callable[[np.ndarray, Shape, Beam, Settings], tuple[Box, ...]]


STEPS: dict[Method, Steps] = {
    "default": Steps(retrieval.retrieve, exclude_unusable),
    "paper": Steps(measuring.retrieve, measuring.exclude_overlaps),
}
