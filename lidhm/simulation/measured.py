"""Cells shaped like those that Park et al. 2016 (PLoS ONE 11:e0163045) measured.

A shape is an uneven elliptical disc or dome that holds an oval body and a small grain. `shapes.csv` has one
for each measured cell, fitted by `lidhm.study.fit_shapes`.
"""

import functools
from pathlib import Path

import numpy as np

from lidhm.simulation.parts import HAEMOGLOBIN_UM2_PER_PG, PART

LIMITS = {
    "radius_um": (1.5, 5.6),
    "aspect": (1, 2.4),
    "roundness": (0, 1),
    "dimple": (0, 4),
    "taper": (-0.2, 1.5),
    "lean_along": (-2.5, 2.5),
    "lean_across": (-2.5, 2.5),
    "saddle": (-1.5, 1.5),
    "body_share": (0, 0.85),  # of the mass
    "body_radius": (0.3, 0.95),  # relative to the cell's
    "body_aspect": (1, 2.5),
    "body_reach": (0, 1.2),  # from the centre, relative to the room that the body has
    "body_turn_rad": (-1.7, 1.7),  # its direction, from the long axis
    "grain_share": (0, 0.15),
    "grain_radius_um": (0.6, 1.6),
    "grain_reach": (0, 0.7),  # from the body's centre, relative to the body's radius
    "grain_turn_rad": (-3.3, 3.3),
    "mass_pg": (3, 80),
}
"""The numbers that make a shape, in order."""

VOLUME_FL = 94.0
"""What the measured healthy cells are taken to hold: they are as wide as Evans and Fung's disc."""

TABLE = Path(__file__).with_name("shapes.csv")

_BANDWIDTHS = (0.05, 0.55)  # Scott's rule gives 0.8, which would make even the faintest parasites lopsided


@functools.cache
def fitted() -> dict[str, np.ndarray]:
    """The shapes of each stage: healthy, early, late and schizont."""
    rows = np.loadtxt(TABLE, str, delimiter=",", skiprows=2)
    return {
        stage: rows[rows[:, 0] == stage, 1:].astype(float) for stage in dict.fromkeys(rows[:, 0].tolist())
    }


def healthy_mass_pg() -> float:
    return float(fitted()["healthy"][:, -1].mean())


def sample(stage: str, count: int, rng: np.random.Generator, spread: float = 1) -> np.ndarray:
    """New shapes with the stage's means, spreads and correlations; `spread` exaggerates how they vary.

    This is the smoothed bootstrap with its variance corrected (Silverman 1986, section 6.4.1).
    """
    known = fitted()[stage]
    deviations = known - known.mean(axis=0)
    root = np.linalg.qr(deviations / np.sqrt(len(known)), "r")
    bandwidth = rng.uniform(*_BANDWIDTHS, (count, 1))
    drawn = deviations[rng.integers(len(known), size=count)] * np.sqrt(1 - bandwidth**2)
    drawn += bandwidth * rng.standard_normal(drawn.shape) @ root
    return np.clip(known.mean(axis=0) + spread * drawn, *np.transpose(list(LIMITS.values())))


def as_parts(shapes: np.ndarray, angle_rad: np.ndarray | float = 0) -> np.ndarray:
    """The three parts of each shape, with its long axis at that angle."""
    shape = dict(zip(LIMITS, shapes.T, strict=True))
    parts = np.zeros((len(shapes), 3), PART)
    host, body, grain = parts.T
    for name in set(LIMITS) & set(PART.names or ()):
        host[name] = shape[name]
    host["angle_rad"] = angle_rad
    for inner in (body, grain):
        inner["aspect"] = inner["roundness"] = 1
        inner["taper"] = 0.5

    body["radius_um"] = shape["body_radius"] * shape["radius_um"]
    body["aspect"] = shape["body_aspect"]
    room_um = shape["radius_um"] - body["radius_um"] / np.sqrt(body["aspect"])
    turn, stretch = shape["body_turn_rad"], np.sqrt(shape["aspect"])
    place = shape["body_reach"] * room_um * (np.cos(turn) * stretch + 1j * np.sin(turn) / stretch)
    place = place * np.exp(1j * angle_rad)
    body["x_um"], body["y_um"] = place.real, place.imag
    body["angle_rad"] = angle_rad + turn + np.pi / 2  # it lies along the membrane
    place += (
        shape["grain_reach"] * body["radius_um"] * np.exp(1j * (angle_rad + turn + shape["grain_turn_rad"]))
    )
    grain["x_um"], grain["y_um"], grain["radius_um"] = place.real, place.imag, shape["grain_radius_um"]

    grain["mass_pg"] = shape["mass_pg"] * shape["grain_share"]
    body["mass_pg"] = (shape["mass_pg"] - grain["mass_pg"]) * shape["body_share"]
    host["mass_pg"] -= body["mass_pg"] + grain["mass_pg"]
    parts["absorbance_um2"] = parts["mass_pg"] * HAEMOGLOBIN_UM2_PER_PG
    return parts
