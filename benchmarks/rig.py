"""The rig check on random simulated rigs, each with one planted fault or none.

python -m benchmarks.rig [RIGS [FIRST_SEED]]
"""

import dataclasses
import sys
from typing import Any

import numpy as np
from msgspec.structs import replace
from scipy import special

from lidhm.cells.blood import HAEMOGLOBIN_SHARE
from lidhm.rig.check import check_rig
from lidhm.rig.measured import RigReport
from lidhm.simulation import Scene, simulate
from lidhm.simulation.camera import RESPONSE, RESPONSE_NM

# The reading that must name each fault, the scene's field that plants it, and its range.
FAULTS: list[tuple[str | None, str, tuple[float, float]]] = [
    (None, "shading_pct", (5, 40)),
    ("Blur", "shadow_um", (3.2, 6)),
    ("Blur", "crosstalk_pct", (45, 70)),
    ("Bandwidth", "wider", (1.4, 1.9)),
    ("Tilt", "tilt", (14, 29)),
    ("Noise", "exposure", (0.05, 0.15)),
    ("Exposure", "exposure", (2.2, 3)),
    ("Flicker", "flicker_pct", (2, 8)),
    ("Dust", "sensor_dust_per_mm2", (8, 40)),
    ("Glare", "glare_pct", (9, 25)),
    ("Wavelength", "shorter", (0.85, 0.91)),
]


def finest_fringe_um(scene: Scene) -> float:
    """From the scene: the period that keeps a fifth of its contrast, and that the lit pixels sample."""
    pixel_um = scene.sample_pixel_um
    planes = np.array([np.interp(scene.wavelength_nm, RESPONSE_NM, RESPONSE[colour]) for colour in "BGGR"])
    lit_share = 1 if scene.monochrome else np.mean(planes > 0.5 * planes.max())
    f = np.linspace(0.01, 0.5 / pixel_um * np.sqrt(lit_share), 2000)
    sigma_um = scene.bandwidth_nm / 1000 / 2.355
    spectrum = np.exp(-0.5 * (np.pi * scene.depth_um / scene.magnification * sigma_um * f**2) ** 2)
    x = np.maximum(np.pi * f * scene.pinhole_um * scene.depth_um / (1000 * scene.source_mm), 1e-9)
    crosstalk = 1 - scene.crosstalk_pct / 100 * (1 - special.j0(2 * np.pi * f * pixel_um))
    kept = spectrum * 2 * special.j1(x) / x * np.sinc(f * pixel_um) * crosstalk
    return float(1 / f[np.minimum.accumulate(kept) >= 0.2][-1])


def checked(scene: Scene, **believed: Any) -> RigReport:
    """The report for a user who has the donor's blood count, and believes these settings."""
    hologram = simulate(scene).hologram()
    hologram = dataclasses.replace(hologram, settings=replace(hologram.settings, **believed))
    dry_mass_pg = scene.mcv_fl * scene.mchc_g_per_dl / 100
    return check_rig(hologram, HAEMOGLOBIN_SHARE * dry_mass_pg, with_forecast=False)


def random_rig(seed: int) -> tuple[Scene, dict[str, float], str | None]:
    """A scene, what its profile wrongly says, and the reading that must name its fault."""
    random, (named, field, limits) = np.random.default_rng(seed), FAULTS[seed % len(FAULTS)]
    scene = Scene(
        seed=seed,
        rig_seed=seed,
        width_px=1024,
        height_px=1024,
        depth_um=random.uniform(600, 1400),
        wavelength_nm=random.uniform(500, 640),
        bandwidth_nm=random.uniform(18, 36),
        pixel_um=random.choice([1.12, 1.4, 1.55, 1.85]),
        source_mm=random.uniform(70, 150),
        cells_per_mm2=random.uniform(250, 1200),
        mcv_fl=random.uniform(80, 100),
        monochrome=named == "Wavelength" or random.random() < 0.3,
    )
    size = random.uniform(*limits)
    match field:
        case "shadow_um":
            return (
                replace(scene, pinhole_um=min(1000, size * 1000 * scene.source_mm / scene.depth_um)),
                {},
                named,
            )
        case "wider":
            return replace(scene, bandwidth_nm=size * 30), {"bandwidth_nm": 30}, named
        case "tilt":
            return replace(scene, tilt_um_per_mm=(0.6 * size, -0.8 * size)), {}, named
        case "shorter":
            return replace(scene, wavelength_nm=size * 525), {"wavelength_nm": 525}, named
    return replace(scene, **{field: size}), {}, named


def main(rigs: int = 33, first_seed: int = 220) -> None:
    errors_pct, widths_pct, planted, missed, false = [], [], 0, 0, 0
    for seed in range(first_seed, first_seed + rigs):
        scene, believed, named = random_rig(seed)
        report = checked(scene, **believed)
        flagged = {reading.name for reading in report.readings if reading.grade in ("fair", "poor")}
        # These follow from the rig as it was drawn, or from the fault itself.
        others = flagged - {named, "Depth", "Finest fringe", "Colour"}
        others -= {"Noise": {"Exposure"}, "Exposure": {"Hologram"}}.get(named or "", set())
        planted, missed = planted + bool(named), missed + bool(named and named not in flagged)
        false += bool(others)
        error = ""
        if optics := report.measured.optics:
            errors_pct.append(100 * (optics.transfer.finest_fringe_um / finest_fringe_um(scene) - 1))
            widths_pct.append(100 * abs(optics.transfer.bandwidth_nm / scene.bandwidth_nm - 1))
            error = f"finest fringe {finest_fringe_um(scene):.2f} µm, {errors_pct[-1]:+.1f}%"
        print(f"{seed:4} {named or 'no fault':10} {error:32} {', '.join(sorted(flagged))}", flush=True)
    median, worst = np.percentile(np.abs(errors_pct), [50, 100])
    print(f"Finest fringe on {len(errors_pct)} rigs: median error {median:.1f}%, worst {worst:.1f}%")
    print(f"Bandwidth: median error {np.median(widths_pct):.0f}%, worst {max(widths_pct):.0f}%")
    print(f"Faults named: {planted - missed} of {planted}. Rigs with a false alarm: {false} of {rigs}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
