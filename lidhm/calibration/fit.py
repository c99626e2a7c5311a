"""Whether a calibration may judge a frame. Every interface asks here."""

import math

from msgspec.structs import asdict

from lidhm.calibration.record import Calibration
from lidhm.cells.measurement import Measurement
from lidhm.core.quality import Check
from lidhm.core.settings import Method
from lidhm.paper import measuring

_TOLERANCE = {"wavelength_nm": 0.03, "pixel_um": 0.02, "medium_index": 0.05}
_BANDWIDTH_TOLERANCE_NM = 8  # as far as the model was taught that an LED may be from its data sheet
_MAGNIFICATION_TOLERANCE = 0.02
_DEPTH_RATIO = 1.7
_SEGMENTATION = ("mount", "threshold_window_px", "threshold_offset_rad")
_EQUAL: dict[Method, tuple[str, ...]] = {
    "default": _SEGMENTATION,
    "paper": (*_SEGMENTATION, "alpha_ml_per_g", *measuring.CONSTANTS),
}


def calibration_fits(field: Measurement, calibration: Calibration) -> Check:
    """A calibration belongs to its optics, its kind of file, and every setting that changes a measurement."""
    ours, theirs = asdict(field.settings), asdict(calibration.settings)
    depth_um = field.focus.depth_um if field.focus else calibration.focus_um
    unlike = [key for key, most in _TOLERANCE.items() if abs(ours[key] / theirs[key] - 1) > most]
    if abs(ours["bandwidth_nm"] - theirs["bandwidth_nm"]) > _BANDWIDTH_TOLERANCE_NM:
        unlike.append("bandwidth_nm")
    if abs(1 / ours["source_mm"] - 1 / theirs["source_mm"]) * depth_um / 1000 > _MAGNIFICATION_TOLERANCE:
        unlike.append("source_mm")
    unlike += [key for key in _EQUAL[field.settings.method] if ours[key] != theirs[key]]
    differences = [f"{key} is {_shown(ours[key])} here and {_shown(theirs[key])} there" for key in unlike]
    if field.source.processed != calibration.sources[0].processed:
        here, there = ("processed", "raw") if field.source.processed else ("raw", "processed")
        differences.append(f"the input is {here} here and {there} there")
    if abs(math.log(depth_um / calibration.focus_um)) > math.log(_DEPTH_RATIO):
        differences.append(f"the depth is {depth_um:,.0f} µm here and {calibration.focus_um:,.0f} µm there")
    return Check(
        "Calibration fits the frame",
        not differences,
        "; ".join(differences) or "same optics",
        "the donor's optics, settings, depth and kind of file",
        f"The calibration “{calibration.name}” does not fit: {'; '.join(differences)}. "
        "Calibrate with a healthy donor, taken and measured as this sample was.",
    )


def _shown(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:g}"
