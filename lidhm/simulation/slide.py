"""How many objects of each kind there are, and where they lie."""

import numpy as np
from scipy.spatial import KDTree

from lidhm.core.errors import SettingError
from lidhm.simulation.objects import make
from lidhm.simulation.parts import reach_um
from lidhm.simulation.scene import Scene

MOST_COVERED = 0.4  # random packing jams at 0.55, and takes very long well before that
COVER_GLASS_UM = 400.0
EARLY_SHARE = 0.5  # of trophozoites
MEROZOITES = 16  # from each burst schizont


def sample(scene: Scene, margin_px: int, rng: np.random.Generator) -> np.ndarray:
    """The objects in the frame and in a margin round it. Counts are Poisson, as in a real drop."""
    uninfected = max(0, 1 - scene.infected_pct / 100)
    odd_pct = scene.odd_pct
    per_100_cells = {
        "healthy": uninfected * max(0, 100 - sum(odd_pct.values())),
        **{kind: uninfected * pct for kind, pct in odd_pct.items()},
        "ring": scene.rings_pct,
        "early": scene.trophozoites_pct * EARLY_SHARE,
        "late": scene.trophozoites_pct * (1 - EARLY_SHARE),
        "schizont": scene.schizonts_pct,
        "half_round": scene.round_pct / 2,
        "round": scene.round_pct / 2,
        "ghost": scene.debris_pct / 2,
        "fragment": scene.debris_pct / 2,
        "pigment": scene.schizonts_pct * scene.burst_pct / 100,
        "merozoite": scene.schizonts_pct * scene.burst_pct / 100 * MEROZOITES,
        "half_heavy": scene.heavy_pct * 0.35,
        "heavy": scene.heavy_pct * 0.65,
        "doublet": scene.doublets_pct,
        "white": scene.white_cells_pct,
        "platelet": scene.platelets_pct,
        "dust": scene.dust_pct,
    }
    per_mm2 = {kind: share * scene.cells_per_mm2 / 100 for kind, share in per_100_cells.items()}
    objects = _strew(per_mm2 | {"bead": scene.beads_per_mm2}, scene, margin_px, rng)

    objects["z_um"] = scene.depth_um + scene.depth_spread_um * rng.standard_normal(len(objects))
    for axis, side_px, shift_px, slope in zip(
        ("x_px", "y_px"), (scene.width_px, scene.height_px), scene.shift_px, scene.tilt_um_per_mm, strict=True
    ):
        # The slide wraps round, so a shift brings in as many objects as it takes out.
        objects[axis] = (objects[axis] + margin_px + shift_px) % (side_px + 2 * margin_px) - margin_px
        objects["z_um"] += slope * (objects[axis] - (side_px - 1) / 2) * scene.sample_pixel_um / 1000
    if (objects["z_um"] <= 0).any():
        raise SettingError("The tilt or the depth spread puts cells behind the sensor: raise depth_um.")
    return objects


def sensor_dust(scene: Scene, rng: np.random.Generator) -> np.ndarray:
    """Specks on the cover glass. They stay where they are whatever the slide and its depth."""
    rig = Scene(width_px=scene.width_px, height_px=scene.height_px, pixel_um=scene.pixel_um)
    specks = _strew({"dust": scene.sensor_dust_per_mm2}, rig, 64, rng)
    specks["z_um"] = min(COVER_GLASS_UM, scene.depth_um)
    return specks


def _strew(per_mm2: dict[str, float], scene: Scene, margin_px: int, rng: np.random.Generator) -> np.ndarray:
    box_um = (np.array([scene.width_px, scene.height_px]) + 2 * margin_px) * scene.sample_pixel_um
    counts = rng.poisson(np.array(list(per_mm2.values())) * box_um.prod() / 1e6)
    objects = np.concatenate([make(kind, n, scene, rng) for kind, n in zip(per_mm2, counts, strict=True)])
    places_um = _keep_apart(reach_um(objects), box_um, rng)
    objects["x_px"], objects["y_px"] = places_um.T / scene.sample_pixel_um - margin_px
    return objects


def _keep_apart(radii_um: np.ndarray, box_um: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Random places in a box that wraps round. A circle that lands on another is thrown again."""
    if np.pi * (radii_um**2).sum() > MOST_COVERED * box_um.prod():
        raise SettingError(f"These objects would cover over {MOST_COVERED:.0%} of the slide: ask for fewer.")
    places_um = np.zeros((len(radii_um), 2))
    loose = np.arange(len(radii_um))
    while len(loose):
        places_um[loose] = rng.uniform(0, box_um, (len(loose), 2))
        thrown, everything = (
            KDTree(points, boxsize=box_um, balanced_tree=False) for points in (places_um[loose], places_um)
        )
        near = thrown.sparse_distance_matrix(everything, 2 * radii_um.max(), output_type="ndarray")
        one, other = loose[near["i"]], near["j"]
        clash = (one != other) & (near["v"] < radii_um[one] + radii_um[other])
        yields = ~np.isin(other, loose) | (radii_um[one] <= radii_um[other])
        loose = np.unique(one[clash & yields])
    return places_um
