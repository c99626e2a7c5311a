"""One simulated frame, from a scene to pixels and the truth about them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from msgspec import structs

from lidhm.core.hologram import Hologram
from lidhm.files.images import read_holograms
from lidhm.simulation import camera, grid, light, slide
from lidhm.simulation.scattering import rad_per_pg_um2
from lidhm.simulation.scene import Scene, checked

OPTICS = ("wavelength_nm", "bandwidth_nm", "pixel_um", "source_mm")
TRUTH = np.dtype(
    [("x_px", float), ("y_px", float), ("kind", "U11")]
    + [(name, float) for name in ("z_um", "dry_mass_pg", "area_um2", "mean_phase_rad", "peak_phase_rad")]
    + [("variant", "U12")]
)
_KIND_OF_VARIANT = {
    "early": "trophozoite",
    "late": "trophozoite",
    "half_round": "round",
    "half_heavy": "heavy",
} | dict.fromkeys(("small", "irregular", "lumpy", "tilted", "cupped"), "healthy")


@dataclass(frozen=True)
class Simulation:
    scene: Scene
    pixels: np.ndarray  # uint16 raw counts; uint8 (rows, columns, RGB) when processed
    truth: np.ndarray  # a TRUTH row for each object whose centre is in the frame, from the top down

    @property
    def sidecar(self) -> dict[str, Any]:
        """What a rig would know about the frame. The depth is not in it."""
        sidecar = {name: getattr(self.scene, name) for name in OPTICS} | {"medium_index": 1.0}
        if not self.scene.is_processed:
            sidecar["bayer"] = "none" if self.scene.monochrome else "BGGR"
            sidecar |= {"black_level": camera.BLACK_LEVEL, "white_level": camera.WHITE_LEVEL}
        return sidecar | {"simulated": True}

    def hologram(self) -> Hologram:
        """The frame as if it had been saved with its sidecar and read again."""
        options = {key: value for key, value in self.sidecar.items() if key != "simulated"}
        read = next(read_holograms(self.pixels, options | {"rig": {}}))
        return replace(read, source=structs.replace(read.source, name="simulated", simulated=True))


def simulate(scene: Scene) -> Simulation:
    scene = checked(scene)
    sampling = grid.choose(scene)
    # The leading numbers keep the streams apart when the seeds are equal.
    objects = slide.sample(scene, max(256, sampling.halo_px), np.random.default_rng([1, scene.seed]))
    specks = slide.sensor_dust(scene, np.random.default_rng([2, scene.rig_seed]))
    rig = np.random.default_rng([3, scene.rig_seed])
    # The count keeps a blank frame from sharing its noise with the sample that it is to divide.
    noise = np.random.default_rng([4, scene.seed, scene.noise_seed, len(objects)])

    intensity, footprints = light.intensity(scene, sampling, objects, specks)
    pixels = camera.expose(intensity, scene, rig, noise)
    if scene.is_processed:
        pixels = camera.process(pixels, scene)
    return Simulation(scene, pixels, _truth(scene, sampling, objects, footprints))


def _truth(scene: Scene, sampling: grid.Sampling, objects: np.ndarray, footprints: np.ndarray) -> np.ndarray:
    x, y = objects["x_px"] + 0.5, objects["y_px"] + 0.5
    inside = (x >= 0) & (x < scene.width_px) & (y >= 0) & (y < scene.height_px)
    truth = np.zeros(inside.sum(), TRUTH)
    for name in ("x_px", "y_px", "z_um"):
        truth[name] = objects[name][inside]
    truth["variant"] = objects["kind"][inside]
    truth["kind"] = [_KIND_OF_VARIANT.get(variant, variant) for variant in truth["variant"].tolist()]
    for name in ("area_um2", "peak_phase_rad"):
        truth[name] = footprints[name][inside]
    truth["dry_mass_pg"] = objects["parts"]["mass_pg"][inside].sum(axis=1)
    truth["mean_phase_rad"] = rad_per_pg_um2(sampling) * truth["dry_mass_pg"] / truth["area_um2"]
    return truth[np.argsort(truth["y_px"])]
