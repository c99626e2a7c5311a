"""Measuring simulated scenes, and pairing what was found with what was there."""

import dataclasses
import multiprocessing
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from msgspec.structs import replace
from scipy.spatial import cKDTree

from lidhm.cells.exclusion import LIGHTEST_RED_CELL_PG
from lidhm.cells.measurement import Measurement
from lidhm.core.settings import Settings
from lidhm.optics.tiles import set_threads
from lidhm.pipeline.measure import measure
from lidhm.simulation import Simulation

Done = TypeVar("Done")

_SAME_OBJECT_UM = 4.0  # a cell's radius
_MERGED_UM = 7.0


@dataclass(frozen=True)
class Observed:
    """A measured field, and the true variant of each of its rows ("none" where nothing was)."""

    measurement: Measurement
    variants: np.ndarray


def observe(simulation: Simulation, **settings: Any) -> Observed:
    """Measure as a user would, who knows the LED only from its data sheet.

    The picture is dropped, for a study holds hundreds.
    """
    hologram, usual = simulation.hologram(), Settings()
    settings = {"wavelength_nm": usual.wavelength_nm, "bandwidth_nm": usual.bandwidth_nm} | settings
    found = measure(dataclasses.replace(hologram, settings=replace(hologram.settings, **settings)))
    return Observed(dataclasses.replace(found, picture=None), _variants(found, simulation.truth))


def in_processes(work: Callable[..., Done], items: Iterable[Any], jobs: int) -> Iterator[Done]:
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), set_threads, (1,)) as workers:
        yield from workers.map(work, items)


def _variants(found: Measurement, truth: np.ndarray) -> np.ndarray:
    """Each row is the most visible thing near it, or a doublet if it swallowed two cells."""
    variants = np.full(len(found.cells), "none", truth["variant"].dtype)
    if not len(found.cells):
        return variants
    truth = truth[np.lexsort((truth["dry_mass_pg"], truth["kind"] == "dust"))]
    places, true_places = (np.c_[table["x_px"], table["y_px"]] for table in (found.cells, truth))
    apart_um, rows = cKDTree(places * found.settings.pixel_um).query(true_places * found.settings.pixel_um)
    variants[rows[apart_um < _SAME_OBJECT_UM]] = truth["variant"][apart_um < _SAME_OBJECT_UM]
    cells = (
        (apart_um < _MERGED_UM) & (truth["dry_mass_pg"] > LIGHTEST_RED_CELL_PG) & (truth["kind"] != "dust")
    )
    variants[np.bincount(rows[cells], minlength=len(variants)) > 1] = "doublet"
    return variants
