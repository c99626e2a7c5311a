"""The things on a slide. Each is up to three rounded parts, whose masses and absorbances add."""

from typing import NamedTuple

import numpy as np

from lidhm.simulation.scene import Scene

ALPHA_UM3_PER_PG = 0.2
# 31,000 /cm/M for a tetramer of 64.5 kg/mol near 525 nm, as attenuation of the amplitude. 1 pg/µm² is
# 0.1 g/L × cm.
HAEMOGLOBIN_UM2_PER_PG = 31_000 * 0.1 / 64_500 * np.log(10) / 2

PART = np.dtype(
    [
        (name, np.float32)
        for name in (
            "x_um",  # from the object's centre
            "y_um",
            "radius_um",  # of the circle of the same area; 0 where the object has no such part
            "aspect",  # long axis over short
            "angle_rad",
            "roundness",  # of the profile: 0 is a biconcave disc, 1 a spheroid
            "dimple",  # a disc's thickness at the centre, relative to the usual one
            "bumps",  # amplitude of the outline's waves, relative to the radius
            "lobes",  # their number
            "mass_pg",
            "absorbance_um2",  # attenuation of the amplitude in nepers, summed over the area
        )
    ]
)
OBJECT = np.dtype([("kind", "U11"), ("x_px", float), ("y_px", float), ("z_um", float), ("parts", PART, 3)])

Range = tuple[float, float]


class Traits(NamedTuple):
    """How a red cell differs from the healthy one that it was. Each trait is uniform over its range."""

    mass: Range = (1, 1)  # relative to the healthy cell, parasite and pigment included
    diameter: Range = (1, 1)  # relative to the healthy cell
    roundness: Range = (0, 0)
    aspect: Range = (1, 1.12)
    bumps: Range = (0, 0)
    body_share: Range = (0, 0)  # of the mass, gathered in a clear parasite body
    body_radius: Range = (0, 0)  # relative to the cell's
    pigment_pg: Range = (0, 0)
    pigment_radius_um: Range = (0, 0)
    pigment_absorbance_um2: Range = (0, 0)  # a whole healthy cell has 1.6


# The built-in scores are fitted on these ranges, so keep them wide.
RED_CELLS = {
    "healthy": Traits(),
    "ring": Traits(mass=(0.88, 0.97), body_share=(0.005, 0.02), body_radius=(0.18, 0.3)),
    "trophozoite": Traits(
        mass=(0.60, 0.88),
        diameter=(0.85, 1.00),
        roundness=(0.1, 0.85),
        body_share=(0.03, 0.15),
        body_radius=(0.4, 0.65),
        pigment_pg=(0.2, 0.9),
        pigment_radius_um=(0.5, 0.8),
        pigment_absorbance_um2=(0.15, 0.8),
    ),
    "schizont": Traits(
        mass=(0.50, 0.80),
        diameter=(0.75, 0.92),
        roundness=(0.9, 1),
        pigment_pg=(1.2, 2.4),
        pigment_radius_um=(0.75, 1.1),
        pigment_absorbance_um2=(0.5, 2.0),
    ),
    "heavy": Traits(
        mass=(1.05, 1.40),
        diameter=(0.86, 1.02),
        roundness=(0.7, 1),
        pigment_pg=(0, 0.6),
        pigment_radius_um=(0.5, 0.9),
        pigment_absorbance_um2=(0, 0.4),
    ),
    "echinocyte": Traits(diameter=(0.80, 0.92), roundness=(0.6, 1), bumps=(0.04, 0.12)),
    "elongated": Traits(diameter=(0.82, 0.98), roundness=(0.5, 1), aspect=(2, 4)),
}
VOLUME_CV = 0.11
CONCENTRATION_CV = 0.04
WIDTH_CV = 0.041  # at a given volume; with the volume's share, diameters vary by 5.5%
DIMPLE_CV = 0.3
EVANS_FUNG_RADIUS_UM, EVANS_FUNG_VOLUME_FL = 3.91, 94.0


def make(kind: str, count: int, scene: Scene, rng: np.random.Generator) -> np.ndarray:
    """Objects of one kind, not yet placed."""
    objects = np.zeros(count, OBJECT)
    objects["kind"] = kind
    parts = objects["parts"]
    parts["aspect"] = parts["roundness"] = 1
    parts["angle_rad"] = rng.uniform(0, 2 * np.pi, parts.shape)
    whole = parts[:, 0]
    if kind in RED_CELLS:
        _red_cells(parts, RED_CELLS[kind], scene, rng)
    elif kind == "doublet":
        parts[:, :2] = make("healthy", 2 * count, scene, rng)["parts"][:, 0].reshape(count, 2)
        _move(whole, whole["radius_um"] * rng.uniform(0.15, 0.75, count), rng)
        parts["x_um"][:, 1], parts["y_um"][:, 1] = -whole["x_um"], -whole["y_um"]
    elif kind == "white":
        whole["radius_um"] = rng.uniform(7, 9.5, count) / 2
        whole["mass_pg"] = rng.uniform(35, 75, count)
    elif kind == "platelet":
        whole["radius_um"] = rng.uniform(2, 3.2, count) / 2
        whole["aspect"] = rng.uniform(1, 1.4, count)
        whole["mass_pg"] = 2 * _scatter(0.25, count, rng)
    elif kind == "dust":
        whole["radius_um"] = 6 ** rng.uniform(0, 1, count)  # 2 to 12 µm wide, mostly small
        whole["aspect"] = rng.uniform(1, 2, count)
        whole["bumps"] = rng.uniform(0.1, 0.3, count)
        whole["lobes"] = rng.integers(3, 6, count)
        area_um2 = np.pi * whole["radius_um"] ** 2
        whole["mass_pg"] = area_um2 * rng.uniform(0.1, 1, count)
        whole["absorbance_um2"] = area_um2 * rng.uniform(0.5, 2.5, count)
    else:
        whole["radius_um"] = scene.bead_diameter_um / 2
        whole["mass_pg"] = np.pi / 6 * scene.bead_diameter_um**3 * scene.bead_index_step / ALPHA_UM3_PER_PG
    return objects


def reach_um(objects: np.ndarray) -> np.ndarray:
    """The radius of a circle that holds each object."""
    parts = objects["parts"]
    longest_um = parts["radius_um"] * np.sqrt(parts["aspect"]) * (1 + parts["bumps"])
    return (np.hypot(parts["x_um"], parts["y_um"]) + longest_um).max(axis=1)


def draw(objects: np.ndarray, axis_um: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mass in pg/µm² and attenuation in nepers, each (objects, y, x), on a square grid about the centre."""
    sample_um2 = (axis_um[1] - axis_um[0]) ** 2
    mass, attenuation = np.zeros((2, len(objects), len(axis_um), len(axis_um)), np.float32)
    for parts in objects["parts"].T:
        present = parts["radius_um"] > 0
        part = parts[present, None, None]
        profile = _profile(part, axis_um)
        # Normalised on the grid itself, so the mass drawn is exactly the mass in the truth table.
        profile /= profile.sum(axis=(1, 2), keepdims=True) * sample_um2
        mass[present] += profile * part["mass_pg"]
        attenuation[present] += profile * part["absorbance_um2"]
    return mass, attenuation


def _profile(part: np.ndarray, axis_um: np.ndarray) -> np.ndarray:
    """Relative thickness, between the disc of Evans and Fung (1972) and a spheroid of the same volume."""
    x, y = (axis_um - part["x_um"]) / part["radius_um"], (axis_um[:, None] - part["y_um"]) / part["radius_um"]
    cos, sin, stretch = np.cos(part["angle_rad"]), np.sin(part["angle_rad"]), np.sqrt(part["aspect"])
    along = x * (cos / stretch) + y * (sin / stretch)
    across = y * (cos * stretch) - x * (sin * stretch)
    r2 = along**2 + across**2
    bumpy = part["bumps"].ravel() > 0
    waves = np.cos(part["lobes"][bumpy] * np.arctan2(across[bumpy], along[bumpy]))
    r2[bumpy] /= (1 + part["bumps"][bumpy] * waves) ** 2
    np.minimum(r2, 1, out=r2)
    disc = (0.207 * part["dimple"] + r2 * (2.003 - 1.123 * r2)) * ((1 - part["roundness"]) / 0.751)
    return np.sqrt(1 - r2) * (disc + part["roundness"])


def _red_cells(parts: np.ndarray, traits: Traits, scene: Scene, rng: np.random.Generator) -> None:
    count = len(parts)
    host, body, pigment = parts.T
    trait = {name: rng.uniform(low, high, count) for name, (low, high) in traits._asdict().items()}
    volume_fl = scene.mcv_fl * _scatter(VOLUME_CV, count, rng)
    mass_pg = volume_fl * scene.mchc_g_per_dl / 100 * _scatter(CONCENTRATION_CV, count, rng) * trait["mass"]
    size = np.cbrt(volume_fl / EVANS_FUNG_VOLUME_FL) * _scatter(WIDTH_CV, count, rng)

    host["radius_um"] = EVANS_FUNG_RADIUS_UM * size * trait["diameter"]
    host["dimple"] = _scatter(DIMPLE_CV, count, rng)
    host["lobes"] = rng.integers(7, 13, count)
    for name in ("roundness", "aspect", "bumps"):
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
