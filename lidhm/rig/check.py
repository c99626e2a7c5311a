"""The rig check, from a hologram of dilute healthy blood to its report."""

import dataclasses

import numpy as np
from msgspec.structs import replace

from lidhm.cells.measurement import Measurement
from lidhm.core.errors import CalibrationError, SettingError, UnusableFrameError
from lidhm.core.hologram import Hologram
from lidhm.core.progress import Progress, silent
from lidhm.optics import normalise
from lidhm.pipeline.measure import measure
from lidhm.pipeline.region import region
from lidhm.rig import exposure, forecast, grades
from lidhm.rig.dust import find_dust
from lidhm.rig.mean_cell import mean_cell
from lidhm.rig.measured import Measured, Optics, Reading, RigReport
from lidhm.rig.transfer import fit_transfer

MCH_PG = (10, 60)

_LEAST_CELLS = 100
_RED_CELL_PG = (12, 55)
_LEAST_SIDE_FOR_TILT_PX = 960  # the focus is then found in two places along each side


def check_rig(
    hologram: Hologram,
    mch_pg: float | None = None,
    progress: Progress = silent,
    *,
    with_forecast: bool = True,
) -> RigReport:
    """Measure and grade the rig that took this hologram. An unusable frame is graded too.

    `mch_pg` is the donor's mean cell haemoglobin from a blood count; without it, glare is unknown.
    `with_forecast` adds the share of infected cells that the rig would find, which takes most of the time.
    """
    if mch_pg is not None and not MCH_PG[0] <= mch_pg <= MCH_PG[1]:
        raise SettingError(
            f"mch_pg must be from {MCH_PG[0]} to {MCH_PG[1]} pg for each cell, not {mch_pg:g}."
        )
    hologram = dataclasses.replace(
        hologram, settings=replace(hologram.settings, method="default", mount="wet")
    )
    settings, window = hologram.settings, region(hologram)
    measured = Measured(
        exposure=exposure.exposure(hologram, window), flicker_pct=exposure.flicker_pct(hologram, window)
    )
    readings = list(grades.of_light(measured, settings))
    try:
        optics = _optics(hologram, measure(hologram, progress), measured, mch_pg, progress)
    except UnusableFrameError as error:
        readings.append(Reading("Hologram", "poor", "the optics cannot be measured from it", str(error)))
    else:
        measured = replace(measured, optics=optics)
        readings += grades.of_optics(optics, settings)
        if with_forecast:
            found_pct, reading = _forecast(measured, hologram, progress)
            measured = replace(measured, infected_found_pct=found_pct)
            readings.append(reading)
    return RigReport(
        summary=grades.summary(readings),
        readings=tuple(readings),
        notes=_notes(hologram, measured),
        measured=measured,
        source=hologram.source,
        settings=settings,
    )


def _optics(
    hologram: Hologram, field: Measurement, measured: Measured, mch_pg: float | None, progress: Progress
) -> Optics:
    if not field.focus:
        raise UnusableFrameError(field.problem)
    progress("Measuring the rig", 0.0)
    window = region(hologram)
    fringes = normalise.contrast(hologram, window)
    cell = mean_cell(fringes, field)
    if len(cell.spectra) < _LEAST_CELLS:
        raise UnusableFrameError(
            f"Only {len(cell.spectra)} red cells lie apart from the others, and {_LEAST_CELLS} are needed. "
            "Give a whole frame, with at most 1,200 cells/mm²."
        )
    mass_pg = float(np.median(field.cells["dry_mass_pg"][field.cells["label"] != "excluded"]))
    if not _RED_CELL_PG[0] <= mass_pg <= _RED_CELL_PG[1]:
        raise UnusableFrameError(
            f"The objects weigh {mass_pg:.0f} pg, and red cells in liquid about 30. Use wet, healthy blood, "
            "and check the pixel size and the black level."
        )
    transfer = fit_transfer(cell, hologram.settings, measured.exposure.lit_share)
    progress("Measuring the rig", 0.5)
    has_blank = hologram.background is not None
    bare = (
        normalise.contrast(dataclasses.replace(hologram, background=None), window) if has_blank else fringes
    )
    along_x, along_y = (1000 * slope / cell.beam.pixel_um for slope in field.focus.tilt_um_per_px)
    return Optics(
        depth_um=field.focus.depth_um,
        tilt_um_per_mm=(along_x, along_y) if _shows_tilt(hologram, fringes) else None,
        cells_per_mm2=1e6 * cell.per_um2,
        transfer=transfer,
        noise_pct=None if hologram.source.processed else exposure.noise_pct(fringes),
        dust=find_dust(bare, field),
        dust_despite_blank=find_dust(fringes, field) if has_blank else None,
        mch_ratio=transfer.mch_pg / mch_pg if mch_pg else None,
    )


def _shows_tilt(hologram: Hologram, fringes: np.ndarray) -> bool:
    return hologram.settings.z_um is None and min(fringes.shape) >= _LEAST_SIDE_FOR_TILT_PX


def _forecast(measured: Measured, hologram: Hologram, progress: Progress) -> tuple[float | None, Reading]:
    name = "Infected cells"
    if hologram.source.processed:
        return None, Reading(name, "unknown", "the simulation needs the noise, which raw counts would give")
    try:
        found_pct = forecast.infected_found_pct(forecast.twin(measured, hologram.settings), progress)
    except SettingError as error:
        return None, Reading(name, "unknown", f"this rig is beyond the simulator. {error}")
    except (CalibrationError, UnusableFrameError) as error:
        return None, Reading(name, "poor", "in simulation, this rig cannot even be calibrated", str(error))
    return found_pct, grades.of_forecast(found_pct)


def _notes(hologram: Hologram, measured: Measured) -> tuple[str, ...]:
    settings, notes = hologram.settings, []
    if hologram.source.simulated:
        notes.append("This hologram is simulated.")
    if measured.optics:
        notes.append(
            f"The wavelength ({settings.wavelength_nm:g} nm) and the pixels ({settings.pixel_um:g} µm) were "
            "taken on trust. Fringes depend on wavelength × depth, so one hologram cannot tell the two "
            "apart: a wavelength given 10% too long makes the depth 9% short and the haemoglobin 10% high."
        )
    if measured.infected_found_pct is not None:
        notes.append(
            "The share of infected cells comes from a simulation of this rig, not from infected blood, "
            "and is uncertain by a few points."
        )
    return (*notes, *hologram.source.assumptions)
