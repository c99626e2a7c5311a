"""The validation study's samples."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from lidhm.simulation import Scene

CONFOUNDERS: dict[str, dict[str, Any]] = {
    "MCV 60 fL": {"mcv_fl": 60},
    "MCV 65 fL, MCHC 29 g/dL": {"mcv_fl": 65, "mchc_g_per_dl": 29},
    "MCV 75 fL": {"mcv_fl": 75},
    "MCV 110 fL": {"mcv_fl": 110},
    "3% crenated": {"crenated_pct": 3},
    "25% crenated": {"crenated_pct": 25},
    "3% white cells": {"white_cells_pct": 3},
    "40% platelets": {"platelets_pct": 40},
    "10% dust": {"dust_pct": 10},
    "5% small discs": {"small_pct": 5},
    "10% tilted, 5% cupped": {"tilted_pct": 10, "cupped_pct": 5},
    "3% lumpy": {"lumpy_pct": 3},
    "15% irregular": {"irregular_pct": 15},
    "5% ghosts and fragments": {"debris_pct": 5},
    "Ideal discs": {"ideal_discs": True},
    "1,600 cells/mm²": {"cells_per_mm2": 1600},
    "A tenth of the exposure": {"exposure": 0.1},
    "1.3 times the exposure": {"exposure": 1.3},
    "0.8 mm from the sensor": {"depth_um": 800},
    "1.5 mm from the sensor": {"depth_um": 1500},
    "2.3 mm from the sensor": {"depth_um": 2300},
    "LED at 518 nm, 42 nm wide": {"wavelength_nm": 518, "bandwidth_nm": 42},
    "Flicker bands of ±5%": {"flicker_pct": 5},
    "75 specks/mm² on the sensor": {"sensor_dust_per_mm2": 75},
    "Unsettled by 10 µm": {"depth_spread_um": 10},
    "Unsettled by 20 µm": {"depth_spread_um": 20},
    "Unsettled by 30 µm": {"depth_spread_um": 30},
    "Sharpened JPEG": {"sharpen": 1.5, "jpeg_quality": 90},
    "8% glare, 25% crosstalk": {"glare_pct": 8, "crosstalk_pct": 25},
    "20% stray light": {"stray_light_pct": 20},
}
"""Blood with no malaria, which must not be `detected`."""

NEVER_QUIET: dict[str, dict[str, Any]] = {
    "100% trophozoites": {"trophozoites_pct": 100},
    "100% trophozoites, MCV 105 fL": {"trophozoites_pct": 100, "mcv_fl": 105},
    "90% round": {"round_pct": 90},
    "100% round": {"round_pct": 100},
    "90% heavy": {"heavy_pct": 90},
    "100% heavy": {"heavy_pct": 100},
    "15% sickle-like cells": {"elongated_pct": 15},
    "Beads and no blood": {"cells_per_mm2": 0, "beads_per_mm2": 400},
}

CULTURES: dict[str, dict[str, Any]] = {
    "10% rings": {"rings_pct": 10},
    "10% trophozoites": {"trophozoites_pct": 10},
    "10% round": {"round_pct": 10},
    "10% heavy": {"heavy_pct": 10},
    "10% rings, 6% trophozoites, 4% schizonts": {"rings_pct": 10, "trophozoites_pct": 6, "schizonts_pct": 4},
    "5% schizonts, MCV 65 fL": {"schizonts_pct": 5, "mcv_fl": 65},
    "5% schizonts, 25% crenated": {"schizonts_pct": 5, "crenated_pct": 25},
}

_FULL, _QUARTER, _SMALL = (4056, 3040), (2028, 1520), (1024, 1024)
_HEALTHY_PEOPLE, _HEALTHY_FIELDS = 50, 4
_LIMIT_PCT, _LIMIT_FRAMES = 0.2, {250: 6, 600: 6, 1200: 20}  # by cells per mm²
_LINEARITY_PCT = (0.5, 1, 3, 10, 30, 60, 90, 99, 100)
_HEAVY_PCT = (0.5, 1, 2, 3)


@dataclass(frozen=True)
class Sample:
    """Several fields of one person's blood."""

    group: str
    name: str
    scenes: tuple[Scene, ...]


def samples(seed: int, quick: bool) -> Iterator[Sample]:
    """The donor comes first. `quick` gives one small field of a few samples, to see that the study runs."""
    seeds, random = itertools.count(1000 * seed), np.random.default_rng(seed)

    def sample(group: str, name: str, frames: int, size: tuple[int, int], **traits: Any) -> Sample:
        (width_px, height_px), frames = (_SMALL, 1) if quick else (size, frames)
        usual: dict[str, Any] = {
            "width_px": width_px,
            "height_px": height_px,
            "cells_per_mm2": 900,
            "tilt_um_per_mm": (3.0, -2.0),
        }
        return Sample(group, name, tuple(Scene(seed=next(seeds), **usual | traits) for _ in range(frames)))

    def someone(late_stage_pct: float = 0) -> dict[str, Any]:
        """Another person than the donor, on another day, with any mix of trophozoites and schizonts."""
        trophozoites_pct = late_stage_pct * random.uniform()
        return {
            "mcv_fl": random.uniform(80, 100),
            "mchc_g_per_dl": random.uniform(31.5, 35),
            "cell_width": random.uniform(0.97, 1.04),
            "depth_um": random.uniform(930, 1120),
            "exposure": random.uniform(0.7, 1.2),
            "trophozoites_pct": trophozoites_pct,
            "schizonts_pct": late_stage_pct - trophozoites_pct,
        }

    yield sample("donor", "Donor", 2, _FULL, cells_per_mm2=1200)
    for density in itertools.islice(itertools.cycle(_LIMIT_FRAMES), 2, 3 if quick else 2 + _HEALTHY_PEOPLE):
        yield sample("healthy", f"{density:,}", _HEALTHY_FIELDS, _QUARTER, cells_per_mm2=density, **someone())
    for density, frames in {} if quick else _LIMIT_FRAMES.items():
        for _ in range(frames):
            yield sample("limits", f"{density:,}", 1, _FULL, cells_per_mm2=density, **someone(_LIMIT_PCT))
    for pct in [10] if quick else 8 * _LINEARITY_PCT:
        yield sample("linearity", f"{pct:g}%", 1, _SMALL, **someone(pct))
    for pct in () if quick else 6 * _HEAVY_PCT:
        yield sample("heavy", f"{pct:g}%", 1, _SMALL, heavy_pct=pct, **someone())
    for group, table in ("cultures", CULTURES), ("confounders", CONFOUNDERS), ("never quiet", NEVER_QUIET):
        for name, traits in list(table.items())[
            : 0 if quick and group != "confounders" else 1 if quick else None
        ]:
            yield sample(group, name, 3, _SMALL, **traits)
