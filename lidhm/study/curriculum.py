"""The simulated samples from which the count model learns."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lidhm.simulation import Scene, Simulation
from lidhm.study.observe import Observed, observe

FIRST_SEED = 1_000_000
"""Nothing else may use seeds from here on, so that no figure is measured on what was fitted."""

RIGS, PEOPLE_PER_RIG = 190, 3

_FOCUS_ERROR_UM = (-2, 5)  # mean and standard deviation

_MIXTURE: dict[str, Any] = {  # every kind is far commoner than in life, so that each has examples
    "trophozoites_pct": 14,
    "schizonts_pct": 5,
    "round_pct": 6,
    "heavy_pct": 7,
    "crenated_pct": 7,
    "elongated_pct": 1,
    "small_pct": 5,
    "irregular_pct": 6,
    "lumpy_pct": 4,
    "tilted_pct": 5,
    "cupped_pct": 3,
    "debris_pct": 4,
    "burst_pct": 8,
    "white_cells_pct": 1.5,
    "doublets_pct": 2.5,
    "platelets_pct": 8,
    "dust_pct": 1.5,
}


def rigs() -> Iterator[tuple[dict[str, float], list[Scene]]]:
    """For each rig, the light that its user believes it to have, and several people's blood on it."""
    for number in range(RIGS):
        random = np.random.default_rng(FIRST_SEED + number)
        nominal, rig = _rig(random)
        ideal = random.random() < 0.3
        seeds = FIRST_SEED + PEOPLE_PER_RIG * number + np.arange(PEOPLE_PER_RIG)
        yield nominal, [_person(seed, rig, ideal, random) for seed in seeds.tolist()]


def _rig(random: np.random.Generator) -> tuple[dict[str, float], dict[str, Any]]:
    """Mostly the source paper's, with the flaws that a built one has."""

    def sometimes(chance: float, low: float, high: float, usual: float = 0) -> float:
        return random.uniform(low, high) if random.random() < chance else usual

    narrow = random.random() < 0.06
    nominal = {
        "wavelength_nm": sometimes(0.15, 450, 630, 525),
        "bandwidth_nm": random.uniform(1, 12) if narrow else sometimes(0.15, 15, 40, 32),
    }
    camera = random.choice(["raw", "monochrome", "processed"], p=[0.8, 0.1, 0.1])
    return nominal, {
        "rig_seed": int(random.integers(1000)),
        "wavelength_nm": nominal["wavelength_nm"] + random.uniform(-7, 7),
        "bandwidth_nm": nominal["bandwidth_nm"] * random.uniform(0.8, 1.3),
        "pixel_um": sometimes(0.12, 1.1, 2.2, 1.55),
        "depth_um": random.uniform(400, 900)
        if narrow
        else sometimes(0.2, 500, 2400, random.uniform(850, 1400)),
        "pinhole_um": sometimes(0.3, 50, 220, 50),
        "glare_pct": sometimes(0.3, 0, 16),
        "crosstalk_pct": sometimes(0.4, 0, 40),
        "sensor_dust_per_mm2": sometimes(0.12, 0, 25),
        "monochrome": bool(camera == "monochrome"),
        "processed": bool(camera == "processed"),
    }


def _person(seed: int, rig: dict[str, Any], ideal: bool, random: np.random.Generator) -> Scene:
    own: dict[str, Any] = {
        "depth_um": rig["depth_um"] * random.uniform(0.88, 1.12),
        "depth_spread_um": random.exponential(3.5),
        "exposure": min(random.lognormal(-0.2, 0.5), 1.4),
        "cells_per_mm2": random.uniform(250, 1450),
        "mcv_fl": random.triangular(55, 90, 115),
        "mchc_g_per_dl": random.uniform(28, 38),
        "cell_width": random.triangular(0.9, 1.02, 1.2),
        "ideal_discs": bool(ideal ^ (random.random() < 0.1)),
    }
    return Scene(seed=seed, width_px=864, height_px=864, **rig | own | _MIXTURE)


def lesson(simulation: Simulation, nominal: dict[str, float]) -> Observed:
    """Measured a little out of focus, as a frame may be. So mixed a sample would always focus short."""
    scene = simulation.scene
    error_um = np.random.default_rng(scene.seed).normal(*_FOCUS_ERROR_UM)
    z_um = scene.depth_um * scene.wavelength_nm / nominal["wavelength_nm"] + error_um
    return observe(simulation, z_um=z_um, **nominal)
