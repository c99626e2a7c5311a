"""Each measurement in words: a grade, and what to change. docs/rig-check.md lists the limits."""

import math
from collections.abc import Iterator

from lidhm.core.settings import Settings
from lidhm.rig.exposure import Exposure
from lidhm.rig.measured import Grade, Measured, Optics, Reading
from lidhm.rig.transfer import FWHM_PER_SIGMA, SAME_BANDWIDTH, Transfer, bandwidth_error

# Good up to the first, fair up to the second, and poor beyond.
_FINEST_UM = (5.7, 7.5)
_TILT_UM_PER_MM = (10, 25)
_BANDWIDTH_ERROR = (SAME_BANDWIDTH, 0.5)  # of the profile's
_NOISE_PCT = (5, 9)
_CLIPPED_PCT = (0.1, 1)
_FLICKER_PCT = (1, 3)
_SPECKS_PER_MM2 = (2, 10)
_MASS_ERROR_PCT = (5, 10)
_INFECTED_MISSED_PCT = (20, 50)

_POOR_BLUR_UM = 2.0
_LEVEL_PCT = (5, 20)  # poor below the first, good from the second
_USUAL_DEPTH_UM = 1200
_NARROW_NM = 8
_GREEN_NM = (515, 560)
_BESIDE_GREEN = 0.65  # in that light, red and blue pixels get under half of what green ones do


def of_light(measured: Measured, settings: Settings) -> Iterator[Reading]:
    """Those that need no cells."""
    yield _exposure(measured.exposure)
    yield _reading(
        "Flicker",
        _grade(measured.flicker_pct, _FLICKER_PCT),
        f"bands of ±{measured.flicker_pct:.1f}% across the rows"
        if measured.flicker_pct
        else "no bands found",
        "Drive the LED with a steady current, not PWM, and keep room light out.",
    )
    ratio, (shortest, longest) = measured.exposure.beside_green, _GREEN_NM
    if ratio and ratio > _BESIDE_GREEN and shortest <= settings.wavelength_nm <= longest:
        yield Reading(
            "Colour",
            "fair",
            f"blue or red is {ratio:.0%} as bright as green, too much for {settings.wavelength_nm:g} nm",
            "Give the LED's own wavelength with --wavelength-nm, and keep room light out.",
        )


def of_optics(optics: Optics, settings: Settings) -> Iterator[Reading]:
    transfer = optics.transfer
    sharpness = _grade(transfer.finest_fringe_um, _FINEST_UM)
    yield _reading(
        "Depth",
        sharpness if optics.depth_um > _USUAL_DEPTH_UM else "good",
        f"{optics.depth_um:,.0f} µm from the sample to the pixels",
        "Bring the sample to 1 mm or less: use a thinner slide, with nothing under it.",
    )
    yield _tilt(optics)
    yield _reading(
        "Finest fringe",
        sharpness,
        f"{transfer.finest_fringe_um:.1f} µm; the default rig keeps 5.0",
        _sharpening(transfer),
    )
    yield _bandwidth(transfer, settings.bandwidth_nm)
    yield _blur(optics, settings)
    if optics.noise_pct is None:
        yield Reading(
            "Noise", "unknown", "a processed picture hides it", "Save raw counts, as DNG or 16-bit PNG."
        )
    else:
        yield _reading(
            "Noise",
            _grade(optics.noise_pct, _NOISE_PCT),
            f"{optics.noise_pct:.1f}% of the light in each pixel; the default rig has 3",
            "Set the analogue gain to 1, and expose for longer or use a brighter LED.",
        )
    yield _dust(optics)
    yield from _mass(optics, settings)


def of_forecast(found_pct: float) -> Reading:
    return _reading(
        "Infected cells",
        _grade(100 - found_pct, _INFECTED_MISSED_PCT),
        f"about {found_pct:.0f}% of trophozoites and schizonts would be found, in simulation",
        "Mend what is graded fair or poor above, starting with the finest fringe.",
    )


def summary(readings: list[Reading]) -> str:
    def named(grade: Grade) -> str:
        return ", ".join(reading.name.lower() for reading in readings if reading.grade == grade)

    if poor := named("poor"):
        return f"Fix this first: {poor}."
    return (
        f"Usable, but it could be better: {fair}."
        if (fair := named("fair"))
        else "Nothing that was measured needs fixing."
    )


def _grade(value: float, limits: tuple[float, float]) -> Grade:
    return "good" if value <= limits[0] else "fair" if value <= limits[1] else "poor"


def _reading(name: str, grade: Grade, found: str, advice: str) -> Reading:
    return Reading(name, grade, found, "" if grade == "good" else advice)


def _exposure(exposure: Exposure) -> Reading:
    level, clipped = exposure.level_pct, exposure.clipped_pct
    found = f"{level:.0f}% of the sensor's range, {clipped:.1f}% of lit pixels clipped"
    if clipped > _CLIPPED_PCT[0]:
        return Reading(
            "Exposure", _grade(clipped, _CLIPPED_PCT), found, "Shorten it, to about 40% of the range."
        )
    grade: Grade = "poor" if level < _LEVEL_PCT[0] else "fair" if level < _LEVEL_PCT[1] else "good"
    return _reading("Exposure", grade, found, "Lengthen it or brighten the LED, to about 40% of the range.")


def _tilt(optics: Optics) -> Reading:
    if optics.tilt_um_per_mm is None:
        return Reading("Tilt", "unknown", "the frame is too small to show it", "Give a whole frame.")
    along_x, along_y = optics.tilt_um_per_mm
    sides = ("left", "right") if abs(along_x) > abs(along_y) else ("top", "bottom")
    high = sides[max(along_x, along_y, key=abs) > 0]
    tilt = math.hypot(along_x, along_y)
    return _reading(
        "Tilt",
        _grade(tilt, _TILT_UM_PER_MM),
        f"{tilt:.1f} µm in each mm",
        f"The slide is highest at the {high} of the picture. Seat it flat, and look for grit under it.",
    )


def _sharpening(transfer: Transfer) -> str:
    if transfer.set_by_pixels:
        return (
            "The pixels set this limit. Capture at full resolution, and on a colour sensor use green light."
        )
    steps = "Bring the sample nearer the sensor, or narrow the spectrum with a band-pass filter"
    return f"{steps}, and remove the blur." if transfer.is_blurred else f"{steps}."


def _bandwidth(transfer: Transfer, stated_nm: float) -> Reading:
    fitted_nm = transfer.bandwidth_nm
    shown = f"under {_NARROW_NM}" if fitted_nm < _NARROW_NM else f"{fitted_nm:.0f}"
    cause = " Cells that have not settled look like a wider spectrum too." if fitted_nm > stated_nm else ""
    return _reading(
        "Bandwidth",
        _grade(bandwidth_error(fitted_nm, stated_nm), _BANDWIDTH_ERROR),
        f"{shown} nm in effect; the profile says {stated_nm:g}",
        "A blur can falsify this. Remove the blur, and check again."
        if transfer.is_blurred
        else f"Put the measured width in the profile with --write-rig.{cause}",
    )


def _blur(optics: Optics, settings: Settings) -> Reading:
    transfer = optics.transfer
    if not transfer.is_blurred:
        return Reading("Blur", "good", f"none found; {transfer.least_blur_um:.1f} µm would have shown")
    found = f"{transfer.blur_um:.1f} µm wide"
    if math.isfinite(settings.source_mm):
        pinhole_um = 4 * transfer.blur_um / FWHM_PER_SIGMA * 1000 * settings.source_mm / optics.depth_um
        found += f", as from a pinhole of {round(pinhole_um, -1):,.0f} µm"
    advice = "Use a smaller pinhole, or move it farther away. If it is small, the pixels have crosstalk."
    if optics.noise_pct is None:
        advice = "Processing blurs a picture. Save raw counts, and check again."
    return Reading("Blur", "poor" if transfer.blur_um > _POOR_BLUR_UM else "fair", found, advice)


def _dust(optics: Optics) -> Reading:
    dust, left = optics.dust, optics.dust_despite_blank
    found = (
        f"{dust.per_mm2:.1f} specks/mm² outside the sample" if dust.specks else "no specks outside the sample"
    )
    if dust.per_mm2 > _SPECKS_PER_MM2[0]:
        found += f", about {round(dust.depth_um or 0, -2):,.0f} µm above the pixels"
    if left and dust.specks:
        found += f"; the blank frame leaves {left.per_mm2:.1f}"
    remedy = "take a new blank frame" if left else "give a blank frame with --background"
    grade = _grade((left or dust).per_mm2, _SPECKS_PER_MM2)
    return _reading("Dust", grade, found, f"Blow the sensor's glass and the slide clean, or {remedy}.")


def _mass(optics: Optics, settings: Settings) -> Iterator[Reading]:
    weighed = f"the cells show {optics.transfer.mch_pg:.1f} pg of haemoglobin"
    if (ratio := optics.mch_ratio) is None:
        advice = "Give the donor's mean cell haemoglobin, from a blood count, with --mch-pg."
        yield Reading("Glare", "unknown", f"{weighed}, with nothing to compare it to", advice)
    elif (excess_pct := 100 * (ratio - 1)) > _MASS_ERROR_PCT[0]:
        yield Reading("Glare", "unknown", "it makes cells light, and these are too heavy")
        yield Reading(
            "Wavelength",
            _grade(excess_pct, _MASS_ERROR_PCT),
            f"{weighed}, {excess_pct:.0f}% more than the blood count says",
            f"Light of about {round(settings.wavelength_nm / ratio, -1):.0f} nm would explain that, as would "
            "smaller pixels or a lower black level than the profile's. Check all three.",
        )
    else:
        yield _reading(
            "Glare",
            _grade(optics.glare_pct, _MASS_ERROR_PCT),
            f"{optics.glare_pct:.0f}% of the light carries no fringes: {weighed}",
            "Keep room light out, blacken the tube and clean the glass. A longer wavelength, larger pixels "
            "or a higher black level than the profile's would read the same.",
        )
