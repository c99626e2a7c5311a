"""Measuring a simulated scene, and pairing what was found with what was there."""

import dataclasses
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace
from scipy.spatial import cKDTree

from lidhm.cells.measurement import Measurement
from lidhm.core.hologram import Hologram
from lidhm.core.settings import Method, Settings
from lidhm.pipeline.measure import measure
from lidhm.simulation import Scene, simulate

_SAME_OBJECT_PX = 2.5


@dataclass(frozen=True)
class Observed:
    """A measured field, and the true kind of each of its rows ("none" where nothing was)."""

    measurement: Measurement
    kinds: np.ndarray


def as_nominal(hologram: Hologram, method: Method = "default") -> Hologram:
    """The frame as a user would analyse it, who knows the LED only from its data sheet."""
    usual = Settings()
    settings = replace(
        hologram.settings, wavelength_nm=usual.wavelength_nm, bandwidth_nm=usual.bandwidth_nm, method=method
    )
    return dataclasses.replace(hologram, settings=settings)


def observe(scene: Scene, methods: tuple[Method, ...] = ("default",)) -> dict[Method, Observed]:
    """One simulation, measured by each method. The pictures are dropped, for a study holds hundreds."""
    simulation = simulate(scene)
    hologram, truth = simulation.hologram(), simulation.truth
    tree = cKDTree(np.c_[truth["x_px"], truth["y_px"]])
    observed = {}
    for method in methods:
        found = dataclasses.replace(measure(as_nominal(hologram, method)), picture=None)
        places = np.c_[found.cells["x_px"], found.cells["y_px"]]
        nearest = tree.query(places, distance_upper_bound=_SAME_OBJECT_PX)[1]
        observed[method] = Observed(found, np.append(truth["kind"], "none")[nearest])
    return observed
