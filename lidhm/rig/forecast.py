"""What share of infected cells a rig would find: its twin in the simulator calibrates, then counts."""

import math

import numpy as np
from msgspec.structs import replace
from scipy.spatial import KDTree

from lidhm.core.errors import CalibrationError
from lidhm.core.progress import Progress
from lidhm.core.settings import Settings
from lidhm.optics.beam import Beam
from lidhm.pipeline.judge import build_calibration, judge
from lidhm.pipeline.measure import measure
from lidhm.rig.measured import Measured
from lidhm.rig.transfer import FWHM_PER_SIGMA
from lidhm.simulation import Scene, camera, simulate

STAGE = "Simulating this rig"

_CELLS = 1400  # a donor needs 1,000
_CELLS_PER_MM2 = (400, 1500)
_SOURCE_PER_DEPTH = 50  # or more, for the least distance that the simulator takes
_STAGES_PCT = {"trophozoites_pct": 10.0, "schizonts_pct": 5.0}
_SAME_CELL_UM = 4.0


def twin(measured: Measured, settings: Settings) -> Scene:
    """The simulator's scene for this rig. Any geometry becomes a distant source with the same beam."""
    optics = measured.optics
    assert optics and optics.noise_pct
    beam, transfer = Beam.at(optics.depth_um, settings), optics.transfer
    distance_um = beam.distance_um / settings.medium_index
    source_per_depth = max(_SOURCE_PER_DEPTH, 20_000 / distance_um)
    magnification = source_per_depth / (source_per_depth - 1)
    depth_um = distance_um * magnification
    shadow_um = 4 * transfer.blur_um / FWHM_PER_SIGMA if transfer.is_blurred else 0.0
    density = float(np.clip(optics.cells_per_mm2, *_CELLS_PER_MM2))
    side_px = 2 * round(500 * math.sqrt(_CELLS / density) / beam.pixel_um + beam.reach_px(0.1))
    return Scene(
        width_px=side_px,
        height_px=side_px,
        cells_per_mm2=density,
        depth_um=depth_um,
        wavelength_nm=settings.wavelength_nm,
        bandwidth_nm=transfer.bandwidth_nm,
        pixel_um=beam.pixel_um * magnification,
        source_mm=depth_um * source_per_depth / 1000,
        pinhole_um=shadow_um * source_per_depth,
        glare_pct=optics.glare_pct,
        flicker_pct=measured.flicker_pct,
        sensor_dust_per_mm2=(optics.dust_despite_blank or optics.dust).per_mm2,
        exposure=_exposure(optics.noise_pct / 100 * math.sqrt(measured.exposure.lit_share)),
        monochrome=settings.bayer == "none",
    )


def _exposure(noise: float) -> float:
    """That at which a lit pixel of the simulated sensor has this noise, short of saturating it."""
    shot, read = camera.COUNTS_PER_ELECTRON, camera.READ_NOISE_COUNTS
    varying = max(noise**2 - camera.GAIN_SPREAD**2, 1e-9)
    counts = (shot + math.sqrt(shot**2 + 4 * varying * read**2)) / (2 * varying)
    return min(counts / camera.COUNTS, 1.5)


def infected_found_pct(scene: Scene, progress: Progress) -> float:
    """Of the trophozoites and schizonts clear of the edge. Raises if the twin's healthy donor is refused."""
    progress(STAGE, 0.0)
    calibration = build_calibration([simulate(scene).hologram()], "twin")
    if calibration.refusals:
        raise CalibrationError(calibration.refusals[0])
    progress(STAGE, 0.5)
    sample = simulate(replace(scene, seed=1, **_STAGES_PCT))
    cells = judge([measure(sample.hologram())], calibration).cells
    progress(STAGE, 1.0)
    infected = sample.truth[np.isin(sample.truth["kind"], ("trophozoite", "schizont"))]
    gaps_px, nearest = KDTree(np.c_[cells["x_px"], cells["y_px"]]).query(
        np.c_[infected["x_px"], infected["y_px"]]
    )
    found = (gaps_px * scene.sample_pixel_um < _SAME_CELL_UM) & (cells["label"][nearest] == "infected")
    return float(100 * found[cells["reason"][nearest] != "edge"].mean())
