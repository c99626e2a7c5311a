"""Guards on a whole sample: does the calibration fit it, and is it blood with healthy cells in it?"""

import math

import numpy as np
from msgspec.structs import asdict

from lidhm.calibration.donor import Donor
from lidhm.calibration.record import Calibration
from lidhm.cells.measurement import Measurement
from lidhm.core.quality import Check
from lidhm.counting.classify import Sorting
from lidhm.counting.evidence import Evidence
from lidhm.counting.rates import SIGNIFICANCE, Rate, excess_p_value

LEAST_CELLS = 100  # to find the sample's own healthy cells
LEAST_CELLS_FOR_QUIET = 500  # to say that nothing was detected

_OPTICS_TOLERANCE = {"wavelength_nm": 0.03, "pixel_um": 0.02, "medium_index": 0.05}
_PAPER_CONSTANTS = (
    "alpha_ml_per_g",
    "thickness_um",
    "diluent_index",
    "phase_statistic",
    "pcof_window_px",
    "pcof_factor",
    "threshold_window_px",
    "threshold_offset_rad",
    "overlap_area_ratio",
)
_DEPTH_RATIO = 1.7
_LEAST_HEALTHY_CELLS, _LEAST_HEALTHY_SHARE = 30, 0.02
_FARTHEST_SD = 5.0  # healthy people and sound rigs stay under 3.5; all-trophozoite samples are past 8
_WIDEST_SPREAD = 1.35
_ABSORPTION_RANGE = (-0.25, 0.25)
_MOST_STRANGE, _MOST_LARGE = 0.05, 0.2
_MORE_CRENATED = 0.05
_BORDERLINE_RATE = 0.003  # what a noisy frame of healthy blood reaches


def calibration_fits(field: Measurement, calibration: Calibration) -> Check:
    """A calibration belongs to its optics, and to raw or to processed input."""
    ours, theirs = asdict(field.settings), asdict(calibration.settings)
    unlike = [key for key, most in _OPTICS_TOLERANCE.items() if abs(ours[key] / theirs[key] - 1) > most]
    differences = [f"{key} is {ours[key]:g} here and {theirs[key]:g} there" for key in unlike]
    if field.settings.method == "paper":  # its limits hold only for cells that were measured alike
        unlike = [key for key in _PAPER_CONSTANTS if ours[key] != theirs[key]]
        differences += [f"{key} is {ours[key]} here and {theirs[key]} there" for key in unlike]
    if field.source.processed != calibration.sources[0].processed:
        here, there = ("processed", "raw") if field.source.processed else ("raw", "processed")
        differences.append(f"the input is {here} here and {there} there")
    if field.focus and abs(math.log(field.focus.depth_um / calibration.focus_um)) > math.log(_DEPTH_RATIO):
        differences.append(
            f"the depth is {field.focus.depth_um:,.0f} µm here and {calibration.focus_um:,.0f} µm there"
        )
    return Check(
        "Calibration fits the frame",
        not differences,
        "; ".join(differences) or "same optics",
        "the donor's optics, depth and kind of file",
        f"The calibration “{calibration.name}” does not fit: {'; '.join(differences)}. "
        "Calibrate with a healthy donor, taken as this sample was.",
    )


def enough_cells(count: int, least: int) -> Check:
    return Check(
        "Cells counted",
        count >= least,
        f"{count:,}",
        f"at least {least:,}",
        f"Too few red cells to say anything: {count:,}. Pool more fields, or dilute the sample less.",
    )


def finds_healthy_cells(sorting: Sorting, donor: Donor) -> Check:
    least_healthy = max(_LEAST_HEALTHY_CELLS, _LEAST_HEALTHY_SHARE * sorting.counted)
    distance_sd = _distance_sd(sorting, donor)
    return Check(
        "Healthy cells to compare with",
        sorting.healthy_count >= least_healthy and distance_sd <= _FARTHEST_SD,
        f"{sorting.healthy_count:,.0f} cells, {distance_sd:.1f} SD from the donor's",
        f"at least {least_healthy:,.0f}, within {_FARTHEST_SD:g} SD",
        "Hardly any cells look like the donor's healthy ones. The sample may be heavily infected, "
        "crenated, unsettled or not blood; or stray light or sharpening changed the frame. Examine a stained "
        "smear, check the rig, and recalibrate.",
    )


def check_population(sorting: Sorting, evidence: Evidence, donor: Donor) -> list[Check]:
    """What must hold before any number is given."""
    counted = max(sorting.counted, 1)
    found_healthy = finds_healthy_cells(sorting, donor)
    absorption = sorting.absorption - donor.absorption
    elongated, large = sorting.excluded_as("elongated"), sorting.excluded_as("large")
    strange = (sorting.strange_count + elongated) / (counted + elongated)
    checks = [
        found_healthy,
        Check(
            "Cells of no known kind",
            strange <= _MOST_STRANGE,
            f"{strange:.1%}",
            f"at most {_MOST_STRANGE:.0%}",
            f"{strange:.0%} of the cells are abnormal in a way that is not malaria's. Let them settle and "
            "capture again; if they remain, examine a stained smear.",
        ),
        Check(
            "Clumps and white cells",
            large <= _MOST_LARGE * (counted + large),
            f"{large / (counted + large):.1%}",
            f"at most {_MOST_LARGE:.0%}",
            "Many objects are too heavy to be one red cell. Mix the sample, and dilute it further.",
        ),
        Check(
            "Round cells are of one kind",
            not evidence.unclear,
            "crenated and heavy cells together" if evidence.unclear else "yes",
            "crenated or heavy",
            "Crenated cells hide how many heavy, round cells there are. Prepare a fresh sample, with "
            "albumin in the diluent.",
        ),
    ]
    if sorting.healthy_count >= _LEAST_HEALTHY_CELLS:
        checks += [
            Check(
                "Spread of the healthy cells",
                sorting.spread <= _WIDEST_SPREAD and sorting.log_mass_spread >= 0.05,
                f"{sorting.spread:.2f} times the donor's; mass varies by {sorting.log_mass_spread:.0%}",
                f"at most {_WIDEST_SPREAD:g} times; mass by at least 5%",
                "The cells do not vary as healthy blood does, so many may hold young parasites. Let them "
                "settle, use a longer exposure, and examine a stained smear.",
            ),
            Check(
                "Light lost in each cell",
                _ABSORPTION_RANGE[0] <= absorption <= _ABSORPTION_RANGE[1],
                f"{absorption:+.2f} from the donor's",
                "{:+g} to {:+g}".format(*_ABSORPTION_RANGE),
                "The cells absorb differently from the donor's. Shield the rig from stray light, check the "
                "black level, turn sharpening off, and recalibrate.",
            ),
        ]
    return checks


def check_quiet(sorting: Sorting, evidence: Evidence, donor: Donor) -> list[Check]:
    """What must also hold before saying that nothing was detected."""
    allowed = donor.baseline.round / donor.baseline.counted + _MORE_CRENATED
    flagged = Rate(len(sorting.labelled("infected")), max(sorting.counted, 1))
    usual = max(_BORDERLINE_RATE, evidence.false_alarms.share)
    return [
        enough_cells(sorting.counted, LEAST_CELLS_FOR_QUIET),
        Check(
            "Cells just past the threshold",
            excess_p_value(flagged, Rate(20, 20 / usual)) >= SIGNIFICANCE,
            f"{flagged.share:.2%}",
            f"not significantly over {usual:.2%}",
            "Few cells are clearly infected, but many are borderline, as young trophozoites are. Capture "
            "again with a longer exposure, and examine a stained smear.",
        ),
        Check(
            "Crenated cells",
            evidence.crenated_share <= allowed,
            f"{evidence.crenated_share:.1%}",
            f"at most {allowed:.1%}",
            f"{evidence.crenated_share:.0%} of the cells are crenated, more than the donor had, and they can "
            "hide infected ones. Prepare a fresh sample with albumin in the diluent, or calibrate "
            "on this lot.",
        ),
    ]


def _distance_sd(sorting: Sorting, donor: Donor) -> float:
    """How far the healthy cells lie from the donor's, in the ways and by the amounts that people differ."""
    shift = np.subtract(sorting.healthy.centre, donor.healthy.centre)
    allowed = np.array(donor.model.between_donors) + 0.15 * np.array(donor.healthy.covariance)
    return math.sqrt(shift @ np.linalg.solve(allowed, shift))
