"""The validation study's samples."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from lidhm.simulation import Scene

FIELDS_POOLED = 10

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
    "1,200 cells/mm²": {"cells_per_mm2": 1200},
    "A tenth of the exposure": {"exposure": 0.1},
    "1.5 times the exposure": {"exposure": 1.5},
    "0.8 mm from the sensor": {"depth_um": 800},
    "1.5 mm from the sensor": {"depth_um": 1500},
    "2.3 mm from the sensor": {"depth_um": 2300},
    "LED at 518 nm, 42 nm wide": {"wavelength_nm": 518, "bandwidth_nm": 42},
    "Flicker bands of ±5%": {"flicker_pct": 5},
    "75 specks/mm² on the sensor": {"sensor_dust_per_mm2": 75},
    "Unsettled by 10 µm": {"depth_spread_um": 10},
    "Unsettled by 30 µm": {"depth_spread_um": 30},
    "Sharpened JPEG": {"sharpen": 1.5, "jpeg_quality": 90},
    "20% stray light": {"stray_light_pct": 20},
}
"""Blood with no malaria, which must not be `detected`."""

NEVER_QUIET: dict[str, dict[str, Any]] = {
    "50% trophozoites": {"trophozoites_pct": 50},
    "80% trophozoites": {"trophozoites_pct": 80},
    "100% trophozoites": {"trophozoites_pct": 100},
    "100% trophozoites, MCV 105 fL": {"trophozoites_pct": 100, "mcv_fl": 105},
    "50% heavy schizonts": {"heavy_pct": 50},
    "100% heavy schizonts": {"heavy_pct": 100},
    "15% sickle-like cells": {"elongated_pct": 15},
    "Beads and no blood": {"cells_per_mm2": 0, "beads_per_mm2": 250},
}

CULTURES: dict[str, dict[str, Any]] = {
    "10% rings": {"rings_pct": 10},
    "10% trophozoites": {"trophozoites_pct": 10},
    "10% heavy schizonts": {"heavy_pct": 10},
    "10% rings, 6% trophozoites, 4% schizonts": {"rings_pct": 10, "trophozoites_pct": 6, "schizonts_pct": 4},
    "5% schizonts, MCV 65 fL": {"schizonts_pct": 5, "mcv_fl": 65},
    "5% schizonts, 25% crenated": {"schizonts_pct": 5, "crenated_pct": 25},
}

_LIMIT_FRAMES = {0: 30, 0.2: 30, 0.4: 10, 0.6: 30}
_LINEARITY_PCT = (0.1, 1, 3, 6, 10, 30, 60, 90, 100)


@dataclass(frozen=True)
class Sample:
    """Several fields of one person's blood."""

    group: str
    name: str
    scenes: tuple[Scene, ...]


def samples(seed: int, quick: bool) -> Iterator[Sample]:
    """The donor comes first. `quick` gives one small field of a few samples, to see that the study runs."""
    seeds = itertools.count(1000 * seed)

    def sample(group: str, name: str, frames: int, whole: bool, **traits: Any) -> Sample:
        size = {"width_px": 4056, "height_px": 3040} if whole else {"width_px": 2028, "height_px": 1520}
        if quick:
            frames, size = 1, {"width_px": 1024, "height_px": 1024, "cells_per_mm2": 700}
        usual: dict[str, Any] = size | {"tilt_um_per_mm": (3.0, -2.0)}
        return Sample(group, name, tuple(Scene(seed=next(seeds), **usual | traits) for _ in range(frames)))

    yield sample("donor", "Donor", 20, True)
    # Each sample's cells are a little larger or smaller than the donor's, as another person's would be.
    sizes_fl = itertools.cycle((96, 84, 92, 87))
    for pct, frames in list(_LIMIT_FRAMES.items())[:: 3 if quick else 1]:
        yield sample("limits", f"{pct:g}%", frames, True, schizonts_pct=pct, mcv_fl=next(sizes_fl))
    for pct in _LINEARITY_PCT[4:5] if quick else _LINEARITY_PCT:
        yield sample("linearity", f"{pct:g}%", 4, pct <= 1, schizonts_pct=pct, mcv_fl=next(sizes_fl))
    for group, table, frames in (
        ("cultures", CULTURES, 3),
        ("confounders", CONFOUNDERS, 4),
        ("never quiet", NEVER_QUIET, 2),
    ):
        for name, traits in list(table.items())[: 1 if quick else None]:
            yield sample(group, name, frames, False, **traits)
