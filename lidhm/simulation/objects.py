"""The kinds of thing on a slide."""

from typing import NamedTuple

import numpy as np

from lidhm.simulation import measured
from lidhm.simulation.parts import ALPHA_UM3_PER_PG, HAEMOGLOBIN_UM2_PER_PG, OBJECT
from lidhm.simulation.scene import Scene

Range = tuple[float, float]


class Traits(NamedTuple):
    """How an imagined red cell differs from the ideal disc that it was. Each is uniform over its range."""

    mass: Range = (1, 1)  # relative to the healthy cell, parasite and pigment included
    diameter: Range = (1, 1)  # relative to the healthy cell
    roundness: Range = (0, 0)
    aspect: Range = (1, 1.12)
    lean_across: Range = (0, 0)
    saddle: Range = (0, 0)
    bumps: Range = (0, 0)
    body_share: Range = (0, 0)  # of the mass, gathered in a clear parasite body
    body_radius: Range = (0, 0)  # relative to the cell's
    pigment_pg: Range = (0, 0)
    pigment_radius_um: Range = (0, 0)
    pigment_absorbance_um2: Range = (0, 0)  # a whole healthy cell has 1.6


_ROUNDED = Traits(roundness=(0.6, 1), bumps=(0, 0.12))
_PIGMENTED = _ROUNDED._replace(
    pigment_pg=(0, 0.4), pigment_radius_um=(0.5, 0.9), pigment_absorbance_um2=(0, 0.3)
)

# Nobody has measured these for us, and the count model is fitted on them, so the ranges are wide.
IMAGINED = {
    "disc": Traits(),
    "ring": Traits(mass=(0.88, 0.97), body_share=(0.005, 0.02), body_radius=(0.18, 0.3)),
    "half_round": Traits(
        mass=(0.60, 0.88),
        diameter=(0.85, 1.00),
        roundness=(0.1, 0.85),
        body_share=(0.03, 0.15),
        body_radius=(0.4, 0.65),
        pigment_pg=(0.2, 0.9),
        pigment_radius_um=(0.5, 0.8),
        pigment_absorbance_um2=(0.05, 0.8),
    ),
    "round": Traits(
        mass=(0.50, 0.80),
        diameter=(0.75, 0.92),
        roundness=(0.9, 1),
        pigment_pg=(0.6, 2.4),
        pigment_radius_um=(0.75, 1.1),
        pigment_absorbance_um2=(0.1, 2.0),
    ),
    # These three are rounded alike, so that only mass tells them apart.
    "echinocyte": _ROUNDED._replace(diameter=(0.78, 0.95)),
    "half_heavy": _PIGMENTED._replace(mass=(1.06, 1.18), diameter=(0.81, 0.99)),
    "heavy": _PIGMENTED._replace(mass=(1.18, 1.40), diameter=(0.85, 1.03)),
    "elongated": Traits(diameter=(0.82, 0.98), roundness=(0.5, 1), aspect=(2, 4)),
    "cupped": Traits(diameter=(0.82, 0.97), roundness=(0, 0.4), aspect=(1, 1.3), lean_across=(0.15, 0.7)),
    "tilted": Traits(roundness=(0, 1), lean_across=(0, 0.2), saddle=(-0.6, 0.4)),
}
MEASURED = ("healthy", "early", "late", "schizont")

VOLUME_CV = 0.11
CONCENTRATION_CV = 0.04
WIDTH_CV = 0.041  # at a given volume; with the volume's share, diameters vary by 5.5%
DIMPLE_CV = 0.3
EVANS_FUNG_RADIUS_UM, EVANS_FUNG_VOLUME_FL = 3.91, 94.0
THICKNESS_OVER_WIDTH = 0.33
IRREGULAR_SPREAD, IRREGULAR_LEAN = 1.6, 0.3
LUMP = {
    "body_share": (0.06, 0.25),
    "body_radius": (0.35, 0.65),
    "body_reach": (0.6, 1.1),
    "body_turn_rad": (-1.6, 1.6),
}
SMALL_VOLUME = (0.45, 0.75)  # relative to the sample's mean


def make(kind: str, count: int, scene: Scene, rng: np.random.Generator) -> np.ndarray:
    """Objects of one kind, not yet placed."""
    objects = np.zeros(count, OBJECT)
    objects["kind"] = kind
    parts = objects["parts"]
    parts["aspect"] = parts["roundness"] = 1
    parts["angle_rad"] = rng.uniform(0, 2 * np.pi, parts.shape)
    if kind == "healthy" and scene.ideal_discs:
        _imagined_cells(parts, IMAGINED["disc"], scene, rng)
    elif kind in MEASURED:
        _measured_cells(parts, measured.sample(kind, count, rng), scene)
    elif kind == "irregular":
        _measured_cells(parts, measured.sample("healthy", count, rng, IRREGULAR_SPREAD), scene)
        parts["lean_across"][:, 0] += IRREGULAR_LEAN * rng.standard_normal(count)
    elif kind == "lumpy":  # a fold, a bleb or a platelet makes it lopsided, but it keeps its mass
        shapes = measured.sample("healthy", count, rng)
        for name, limits in LUMP.items():
            shapes[:, list(measured.LIMITS).index(name)] = rng.uniform(*limits, count)
        shapes[:, 0] *= rng.uniform(0.88, 1, count)
        _measured_cells(parts, shapes, scene)
    elif kind in IMAGINED:
        _imagined_cells(parts, IMAGINED[kind], scene, rng)
    elif kind in ("small", "ghost"):
        parts[:] = make("healthy", count, scene, rng)["parts"]
    elif kind == "doublet":
        parts[:, :2] = make("disc", 2 * count, scene, rng)["parts"][:, 0].reshape(count, 2)
        _move(parts[:, 0], parts["radius_um"][:, 0] * rng.uniform(0.15, 0.9, count), rng)
        parts["x_um"][:, 1], parts["y_um"][:, 1] = -parts["x_um"][:, 0], -parts["y_um"][:, 0]
    else:
        _other(kind, parts[:, 0], scene, rng)

    if kind == "small":
        volume = rng.uniform(*SMALL_VOLUME, count)
        _scale(parts, volume ** rng.uniform(0.3, 0.5, count), volume)
    elif kind == "ghost":  # a cell that has lost its haemoglobin
        _scale(parts, 1, rng.uniform(0.03, 0.25, count))
    elif kind == "tilted":  # up to standing on its edge
        tilt_rad = rng.uniform(np.pi / 7, np.pi / 2, count)
        narrowing = np.hypot(np.cos(tilt_rad), THICKNESS_OVER_WIDTH * np.sin(tilt_rad))
        parts["aspect"][:, 0] = 1 / narrowing
        parts["radius_um"][:, 0] *= np.sqrt(narrowing)
        parts["roundness"][:, 0] *= np.sin(tilt_rad)
    return objects


def _other(kind: str, whole: np.ndarray, scene: Scene, rng: np.random.Generator) -> None:
    """What is not a red cell."""
    count = len(whole)
    if kind == "white":
        whole["radius_um"] = rng.uniform(6.5, 11, count) / 2
        whole["mass_pg"] = 4 / 3 * np.pi * whole["radius_um"] ** 3 * rng.uniform(0.13, 0.24, count)
    elif kind == "platelet":
        whole["radius_um"] = rng.uniform(2, 3.2, count) / 2
        whole["aspect"] = rng.uniform(1, 1.4, count)
        whole["mass_pg"] = 2 * _scatter(0.25, count, rng)
    elif kind == "fragment":
        whole["radius_um"] = rng.uniform(2, 4.5, count) / 2
        whole["aspect"], whole["bumps"] = rng.uniform(1, 2, count), rng.uniform(0.05, 0.25, count)
        whole["lobes"] = rng.integers(3, 5, count)
        whole["mass_pg"] = np.pi * whole["radius_um"] ** 2 * rng.uniform(0.3, 0.6, count)
        whole["absorbance_um2"] = whole["mass_pg"] * HAEMOGLOBIN_UM2_PER_PG
    elif kind == "pigment":  # what a burst schizont leaves
        whole["radius_um"], whole["mass_pg"] = rng.uniform(0.7, 1.3, count), rng.uniform(1, 3, count)
        whole["absorbance_um2"] = rng.uniform(0.5, 2.5, count)
    elif kind == "merozoite":
        whole["radius_um"], whole["mass_pg"] = rng.uniform(0.55, 0.8, count), rng.uniform(0.2, 0.5, count)
    elif kind == "dust":
        whole["radius_um"] = 6 ** rng.uniform(0, 1, count)  # 2 to 12 µm wide, mostly small
        whole["aspect"], whole["bumps"] = rng.uniform(1, 2, count), rng.uniform(0, 0.3, count)
        whole["lobes"] = rng.integers(3, 6, count)
        area_um2 = np.pi * whole["radius_um"] ** 2
        whole["mass_pg"] = area_um2 * rng.uniform(0.01, 1, count) ** 2
        whole["absorbance_um2"] = area_um2 * rng.uniform(0.4, 2.5, count)
    else:
        whole["radius_um"] = scene.bead_diameter_um / 2
        whole["mass_pg"] = np.pi / 6 * scene.bead_diameter_um**3 * scene.bead_index_step / ALPHA_UM3_PER_PG


def _measured_cells(parts: np.ndarray, shapes: np.ndarray, scene: Scene) -> None:
    parts[:] = measured.as_parts(shapes, parts["angle_rad"][:, 0])
    mass_pg = scene.mcv_fl * scene.mchc_g_per_dl / 100
    _scale(
        parts,
        scene.cell_width * np.cbrt(scene.mcv_fl / measured.VOLUME_FL),
        mass_pg / measured.healthy_mass_pg(),
    )


def _scale(parts: np.ndarray, width: np.ndarray | float, mass: np.ndarray | float) -> None:
    for names, factor in (("x_um", "y_um", "radius_um"), width), (("mass_pg", "absorbance_um2"), mass):
        for name in names:
            parts[name] *= np.reshape(factor, (-1, 1))


def _imagined_cells(parts: np.ndarray, traits: Traits, scene: Scene, rng: np.random.Generator) -> None:
    count = len(parts)
    host, body, pigment = parts.T
    trait = {name: rng.uniform(low, high, count) for name, (low, high) in traits._asdict().items()}
    volume_fl = scene.mcv_fl * _scatter(VOLUME_CV, count, rng)
    mass_pg = volume_fl * scene.mchc_g_per_dl / 100 * _scatter(CONCENTRATION_CV, count, rng) * trait["mass"]
    size = np.cbrt(volume_fl / EVANS_FUNG_VOLUME_FL) * _scatter(WIDTH_CV, count, rng)

    host["radius_um"] = EVANS_FUNG_RADIUS_UM * scene.cell_width * size * trait["diameter"]
    host["dimple"] = _scatter(DIMPLE_CV, count, rng)
    host["lobes"] = rng.integers(7, 13, count)
    for name in ("roundness", "aspect", "lean_across", "saddle", "bumps"):
        host[name] = trait[name]
    body["radius_um"] = host["radius_um"] * trait["body_radius"]
    body["mass_pg"] = mass_pg * trait["body_share"]
    pigment["radius_um"] = trait["pigment_radius_um"]
    pigment["mass_pg"] = np.minimum(trait["pigment_pg"], mass_pg / 2)
    pigment["absorbance_um2"] = trait["pigment_absorbance_um2"]
    host["mass_pg"] = mass_pg - body["mass_pg"] - pigment["mass_pg"]
    host["absorbance_um2"] = host["mass_pg"] * HAEMOGLOBIN_UM2_PER_PG
    for inner in (body, pigment):
        _move(inner, (host["radius_um"] - inner["radius_um"]) * rng.uniform(0.1, 0.7, count), rng)


def _move(parts: np.ndarray, distance_um: np.ndarray, rng: np.random.Generator) -> None:
    direction = rng.uniform(0, 2 * np.pi, len(parts))
    parts["x_um"], parts["y_um"] = distance_um * np.cos(direction), distance_um * np.sin(direction)


def _scatter(cv: float, count: int, rng: np.random.Generator) -> np.ndarray:
    """Log-normal factors with a mean of 1."""
    variance = np.log1p(cv**2)
    return rng.lognormal(-variance / 2, np.sqrt(variance), count)
