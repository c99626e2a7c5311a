"""The shape of a thing on a slide: up to three rounded parts, whose masses and absorbances add."""

import numpy as np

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
            "taper",  # softens the rim: 0 leaves it upright
            "lean_along",  # log of how much thicker it is at one end of the long axis than at the centre
            "lean_across",
            "saddle",  # likewise, at both ends of the long axis
            "bumps",  # amplitude of the outline's waves, relative to the radius
            "lobes",  # their number
            "mass_pg",
            "absorbance_um2",  # attenuation of the amplitude in nepers, summed over the area
        )
    ]
)
OBJECT = np.dtype([("kind", "U12"), ("x_px", float), ("y_px", float), ("z_um", float), ("parts", PART, 3)])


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
    uneven = along * (part["lean_along"] + part["saddle"] * along)
    uneven += across * (part["lean_across"] - part["saddle"] * across)
    inside = r2 < 1
    uneven += (0.5 + part["taper"]) * np.log(1 - r2, where=inside, out=np.zeros_like(r2))
    return np.exp(uneven, where=inside, out=np.zeros_like(r2)) * (disc + part["roundness"])
