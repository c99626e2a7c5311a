"""Finding the plane in which the sample lies.

Sharpness metrics propose depths, on a small probe of the frame. Where they disagree, or where objects are
resolved and mislead them by acting as lenses, the depth at which a sparse field best explains the hologram
wins. Probes across the frame then give the slide's tilt.
"""

import math

import cv2
import numpy as np

from lidhm.core.errors import UnusableFrameError
from lidhm.core.settings import Settings
from lidhm.optics import sharpness
from lidhm.optics.beam import Beam
from lidhm.optics.grid import Grid
from lidhm.optics.probe import Probe
from lidhm.optics.results import Focus, Polarity
from lidhm.optics.tiles import Tile, around, in_parallel, side_for

_MOST_PLANES = 300
_PROMINENT = 2.0  # a peak over the median of its curve
_WORST_FIT = 0.65  # a sparse field at a wrong depth leaves more of the contrast than this
_BUBBLES_FIT = 0.8  # of the best fit as cells: what a sample must reach to be taken for bubbles
_LARGE_OBJECTS = 0.046  # cycles per µm that hold half of the fringes of a disc 11 µm wide; red cells: 0.06


def find_focus(fringes: np.ndarray, settings: Settings) -> Focus:
    """Search `settings.z_range_um`, unless `settings.z_um` gives the depth."""
    centre_px = ((fringes.shape[1] - 1) / 2, (fringes.shape[0] - 1) / 2)
    beam = Beam.at(settings.z_um or math.sqrt(math.prod(settings.z_range_um)), settings)
    probes = list(
        in_parallel(lambda tile: Probe(Grid.of(fringes, tile, beam), settings), _places(fringes, beam))
    )
    if not _has_fringes(probes[0].grid, beam):
        raise UnusableFrameError("The frame is blank: it shows no fringes. Check that a sample is in place.")
    typical = probes[len(probes) // 3]  # the busiest may hold a speck of dirt at another depth
    if settings.z_um is not None:
        resolved = _is_resolved(typical.grid, beam)
        polarity = _best_fit(typical, [settings.z_um], resolved)[2] if resolved else 0
        return Focus(depth_um=settings.z_um, centre_px=centre_px, polarity=polarity)

    depths_um = _scan_depths(settings)
    curves = typical.scan(depths_um, sharpness.ALWAYS)
    resolved = _is_resolved(typical.grid, Beam.at(depths_um[curves["Tenengrad"].argmax()], settings))
    if resolved:
        curves |= typical.scan(depths_um, sharpness.FOR_RESOLVED)
    start_um, polarity = _choose(typical, depths_um, curves, resolved)
    depth_um, tilt = _fit_plane(probes, start_um, polarity, centre_px)
    if not depths_um[0] < depth_um < depths_um[-1]:
        raise _no_focus(settings)
    return Focus(
        depth_um=depth_um,
        centre_px=centre_px,
        tilt_um_per_px=tilt,
        polarity=polarity,
        curve_depths_um=tuple(depths_um.tolist()),
        curves={name: tuple((curve / curve.max()).tolist()) for name, curve in curves.items()},
    )


def _no_focus(settings: Settings) -> UnusableFrameError:
    low_um, high_um = settings.z_range_um
    return UnusableFrameError(
        f"No focus was found between {low_um:g} and {high_um:g} µm. Widen z_range_um if the sample lies "
        "outside of that, check the wavelength and pixel size, or dilute a crowded sample."
    )


def _places(fringes: np.ndarray, beam: Beam) -> list[Tile]:
    """Up to nine tiles spread over the frame, the busiest first, without those that are nearly empty."""
    side = 480 if beam.reach_px() > 90 else 384
    spans = []
    for length in fringes.shape:
        count, width = min(3, max(1, length // side)), min(side, length)
        centres = (np.arange(count) + 0.5) * length / count
        spans.append([slice(start, start + width) for start in (centres - width / 2).astype(int).tolist()])
    cores = [(rows, columns) for rows in spans[0] for columns in spans[1]]
    activity = np.array([cv2.meanStdDev(cv2.blur(fringes[core], (4, 4)))[1].item() for core in cores])
    height, width = (side_for(min(side, 1.1 * length)) for length in fringes.shape)
    busy = [n for n in np.argsort(-activity) if activity[n] >= 0.45 * activity.max()]
    return [around(cores[n], (height, width)) for n in busy]


def _has_fringes(grid: Grid, beam: Beam) -> bool:
    """Fringes make a whole ring of the spectrum stronger than the rest. Shading lifts only its axes."""
    ring, power = grid.rings(beam, 12)
    typical = [float(np.median(power[ring == number])) for number in range(2, 11)]
    return max(typical) > max(1.8 * float(np.median(typical[-3:])), 1e-14)


def _is_resolved(grid: Grid, beam: Beam) -> bool:
    half = grid.frequency_holding(beam, 0.5)
    return beam.resolves_cells or half < min(_LARGE_OBJECTS, 0.25 * beam.highest_frequency)


def _scan_depths(settings: Settings) -> np.ndarray:
    low_um, high_um = settings.z_range_um
    depths_um, span_um = [low_um], high_um - low_um
    while depths_um[-1] < high_um:
        step_um = 1.1 * Beam.at(depths_um[-1], settings).depth_of_focus_um
        depths_um.append(min(high_um, depths_um[-1] + np.clip(step_um, span_um / _MOST_PLANES, span_um / 8)))
    return np.array(depths_um)


def _choose(
    probe: Probe, depths_um: np.ndarray, curves: dict[str, np.ndarray], resolved: bool
) -> tuple[float, Polarity]:
    best = [int(curve.argmax()) for curve in curves.values()]
    prominent = curves["Tenengrad"].max() > _PROMINENT * np.median(curves["Tenengrad"])
    if not resolved and prominent and np.ptp(best) <= 1:
        return float(depths_um[best[0]]), 0
    proposed = depths_um[sorted({peak for curve in curves.values() for peak in _peaks(curve)[:2]})].tolist()
    misfit, depth_um, polarity = _best_fit(probe, proposed, resolved)
    if misfit > _WORST_FIT:
        raise _no_focus(probe.settings)
    return depth_um, polarity


def _peaks(curve: np.ndarray) -> list[int]:
    inner = 1 + np.flatnonzero((curve[1:-1] > curve[:-2]) & (curve[1:-1] >= curve[2:]))
    return inner[np.argsort(-curve[inner])].tolist()


def _best_fit(probe: Probe, depths_um: list[float], resolved: bool) -> tuple[float, float, Polarity]:
    """The least misfit, with its depth and polarity."""

    def best(polarity: Polarity) -> tuple[float, float, Polarity]:
        fits = in_parallel(lambda depth_um: (probe.fit(depth_um, polarity)[0], depth_um, polarity), depths_um)
        return min(fits, default=(math.inf, math.nan, polarity))

    if not resolved:
        return best(0)
    cells, bubbles = best(1), best(-1)
    return bubbles if bubbles[0] < _BUBBLES_FIT * cells[0] else cells


def _fit_plane(
    probes: list[Probe], start_um: float, polarity: Polarity, centre_px: tuple[float, float]
) -> tuple[float, tuple[float, float]]:
    """The depth at the frame's centre and its slopes, from a plane through each probe's own depth."""
    settings = probes[0].settings
    if polarity:  # each depth then costs a dozen fits, so take the corners only
        probes = sorted(probes, key=lambda probe: -math.dist(probe.grid.tile.centre_px, centre_px))[:4]
    depths_um = in_parallel(
        lambda probe: probe.best_fitting(start_um, polarity) if polarity else probe.sharpest(start_um), probes
    )
    points = np.array(
        [(*probe.grid.tile.centre_px, z) for probe, z in zip(probes, depths_um, strict=True) if z is not None]
    )
    if not points.size:
        raise _no_focus(settings)
    while True:
        mean = points.mean(axis=0)
        offsets = points - mean
        slopes = np.linalg.lstsq(offsets[:, :2], offsets[:, 2], rcond=1e-3)[0]
        errors_um = np.abs(offsets[:, :2] @ slopes - offsets[:, 2])
        if len(points) <= 4 or errors_um.max() < 0.25 * Beam.at(start_um, settings).depth_of_focus_um:
            return float(mean[2] + (centre_px - mean[:2]) @ slopes), (float(slopes[0]), float(slopes[1]))
        points = np.delete(points, errors_um.argmax(), axis=0)
