"""Finding the plane in which the sample lies.

Sharpness metrics propose depths, on a small probe of the frame. Where they disagree, or where cells are
resolved and mislead them by acting as lenses, the depth at which a sparse field best explains the hologram
wins. Probes across the frame then give the slide's tilt.
"""

import functools
import math
from collections.abc import Callable

import cv2
import numpy as np

from lidhm.core.errors import UnusableFrameError
from lidhm.core.settings import Settings
from lidhm.optics import sharpness
from lidhm.optics.beam import Beam
from lidhm.optics.grid import Grid
from lidhm.optics.refine import refine
from lidhm.optics.results import Focus
from lidhm.optics.tiles import Tile, around, in_parallel, side_for

_MOST_PLANES = 300
_PROMINENT = 2.0  # a peak over the median of its curve
_WORST_FIT = 0.65  # a sparse field at a wrong depth leaves more of the contrast than this
_LONGEST_WALK = 12  # steps downhill from a proposed depth


def find_focus(fringes: np.ndarray, settings: Settings) -> Focus:
    """Search `settings.z_range_um`, unless `settings.z_um` gives the depth."""
    centre_px = ((fringes.shape[1] - 1) / 2, (fringes.shape[0] - 1) / 2)
    middle = Beam.at(settings.z_um or math.sqrt(math.prod(settings.z_range_um)), settings)
    probes = _probes(fringes, middle)
    if not _has_fringes(Grid.of(fringes, probes[0], middle), middle):
        raise UnusableFrameError("The frame is blank: it shows no fringes. Check that a sample is in place.")
    if settings.z_um is not None:
        return Focus(depth_um=settings.z_um, centre_px=centre_px)

    typical = probes[len(probes) // 3]  # the busiest probe may hold a speck of dirt at another depth
    grid, depths_um = Grid.of(fringes, typical, middle), _scan_depths(settings)
    curves = _scan(grid, depths_um, settings, middle.resolves_cells)
    depth_um = _choose(grid, depths_um, curves, settings, middle.resolves_cells)
    tilt = (0.0, 0.0)
    if depth_um is not None:
        depth_um, tilt = _follow_tilt(fringes, probes, depth_um, settings, centre_px)
    low_um, high_um = settings.z_range_um
    if depth_um is None or not low_um < depth_um < high_um:
        raise UnusableFrameError(
            f"No focus was found between {low_um:g} and {high_um:g} µm. Widen z_range_um if the sample lies "
            "outside of that, check the wavelength and pixel size, or dilute a crowded sample."
        )
    return Focus(
        depth_um=depth_um,
        centre_px=centre_px,
        tilt_um_per_px=tilt,
        curve_depths_um=tuple(depths_um.tolist()),
        curves={name: tuple((curve / curve.max()).tolist()) for name, curve in curves.items()},
    )


def _probes(fringes: np.ndarray, beam: Beam) -> list[Tile]:
    """Up to nine tiles spread over the frame, the busiest first, without those that are nearly empty."""
    side = 480 if beam.reach_px() > 90 else 384
    spans = []
    for length in fringes.shape:
        count, width = min(3, max(1, length // side)), min(side, length)
        centres = (np.arange(count) + 0.5) * length / count
        spans.append([slice(start, start + width) for start in (centres - width / 2).astype(int).tolist()])
    cores = [(rows, columns) for rows in spans[0] for columns in spans[1]]
    activity = np.array([cv2.blur(fringes[core], (4, 4)).var() for core in cores])
    height, width = (side_for(min(side, 1.1 * length)) for length in fringes.shape)
    busy = [n for n in np.argsort(-activity) if activity[n] >= 0.2 * activity.max()]
    return [around(cores[n], (height, width)) for n in busy]


def _has_fringes(grid: Grid, beam: Beam) -> bool:
    """Fringes, unlike noise, make some ring of the spectrum much stronger than the rest."""
    frequency = np.sqrt(grid.frequency2(beam))
    ring = (frequency * (24 / frequency[0, -1])).astype(int)
    power = np.abs(grid.spectrum[: ring.shape[0], : ring.shape[1]]) ** 2
    rings = (np.bincount(ring.ravel(), power.ravel()) / np.maximum(np.bincount(ring.ravel()), 1))[1:22]
    return bool(rings.max() > 1.6 * rings.min())


def _scan_depths(settings: Settings) -> np.ndarray:
    low_um, high_um = settings.z_range_um
    depths_um = [low_um]
    while depths_um[-1] < high_um:
        step_um = Beam.at(depths_um[-1], settings).depth_of_focus_um * 1.1
        span_um = high_um - low_um
        depths_um.append(min(high_um, depths_um[-1] + np.clip(step_um, span_um / _MOST_PLANES, span_um / 8)))
    return np.array(depths_um)


def _scan(grid: Grid, depths_um: np.ndarray, settings: Settings, resolved: bool) -> dict[str, np.ndarray]:
    metrics = sharpness.FOR_RESOLVED if resolved else sharpness.FOR_BLURRED

    def score(depth_um: float) -> list[float]:
        scattered = grid.back_propagate(Beam.at(depth_um, settings)).values[grid.seen]
        return [metric(scattered) for metric in metrics.values()]

    return dict(zip(metrics, np.array(list(in_parallel(score, depths_um))).T, strict=True))


def _choose(
    grid: Grid, depths_um: np.ndarray, curves: dict[str, np.ndarray], settings: Settings, resolved: bool
) -> float | None:
    best = [int(curve.argmax()) for curve in curves.values()]
    prominent = curves["Tenengrad"].max() > _PROMINENT * np.median(curves["Tenengrad"])
    if not resolved and prominent and np.ptp(best) <= 1:
        return float(depths_um[best[0]])
    proposed = depths_um[sorted({peak for curve in curves.values() for peak in _peaks(curve)[:2]})]
    if not proposed.size:
        return None
    misfits = list(in_parallel(lambda depth_um: _fit(grid, depth_um, settings)[0], proposed))
    return float(proposed[np.argmin(misfits)]) if min(misfits) < _WORST_FIT else None


def _peaks(curve: np.ndarray) -> list[int]:
    inner = 1 + np.flatnonzero((curve[1:-1] > curve[:-2]) & (curve[1:-1] >= curve[2:]))
    return inner[np.argsort(-curve[inner])].tolist()


def _fit(grid: Grid, depth_um: float, settings: Settings, share: float | None = None) -> tuple[float, float]:
    """The share of the contrast that a sparse field leaves, and the share of the area that it takes."""
    refined = refine(grid, Beam.at(depth_um, settings), share)
    unexplained, fringes = refined.unexplained[grid.seen], refined.fringes[grid.seen]
    return float(unexplained.std() / fringes.std()), float(refined.support[grid.seen].mean())


def _follow_tilt(
    fringes: np.ndarray,
    probes: list[Tile],
    start_um: float,
    settings: Settings,
    centre_px: tuple[float, float],
) -> tuple[float | None, tuple[float, float]]:
    """The depth at the frame's centre and its slopes, from a plane through each probe's own depth."""
    beam = Beam.at(start_um, settings)
    if beam.resolves_cells:  # each depth costs a dozen fits, so take the corners only
        probes = _outermost(probes, centre_px) if len(probes) > 4 else probes
    polish = _best_fit if beam.resolves_cells else _sharpest
    found = in_parallel(lambda probe: polish(Grid.of(fringes, probe, beam), start_um, settings), probes)
    points = np.array(
        [(*probe.centre_px, z) for probe, z in zip(probes, found, strict=True) if z is not None]
    )
    if not points.size:
        return None, (0.0, 0.0)
    while True:
        mean = points.mean(axis=0)
        offsets = points - mean
        slopes = np.linalg.lstsq(offsets[:, :2], offsets[:, 2], rcond=1e-3)[0]
        errors_um = np.abs(offsets[:, :2] @ slopes - offsets[:, 2])
        if len(points) <= 4 or errors_um.max() < 0.25 * beam.depth_of_focus_um:
            return float(mean[2] + (centre_px - mean[:2]) @ slopes), (float(slopes[0]), float(slopes[1]))
        points = np.delete(points, errors_um.argmax(), axis=0)


def _outermost(probes: list[Tile], centre_px: tuple[float, float]) -> list[Tile]:
    return sorted(probes, key=lambda probe: -math.dist(probe.centre_px, centre_px))[:4]


def _sharpest(grid: Grid, start_um: float, settings: Settings) -> float | None:
    def blur(depth_um: float) -> float:
        scattered = grid.back_propagate(Beam.at(depth_um, settings)).values[grid.seen]
        return -math.log(sharpness.tenengrad(scattered) + 1e-30)

    return _descend(blur, start_um, 0.4 * Beam.at(start_um, settings).depth_of_focus_um)


def _best_fit(grid: Grid, start_um: float, settings: Settings) -> float | None:
    """A larger support fits anything better, so depths are compared at one size of support."""
    step_um = max(2.0, Beam.at(start_um, settings).depth_of_focus_um)
    for _ in range(3):
        share = _fit(grid, start_um, settings)[1]
        depth_um = _descend(lambda z, share=share: _fit(grid, z, settings, share)[0], start_um, step_um)
        if depth_um is None or abs(depth_um - start_um) < step_um:
            break
        start_um = depth_um
    return depth_um


def _descend(cost: Callable[..., float], start_um: float, step_um: float) -> float | None:
    """Walk downhill until a minimum is bracketed, and return the vertex of the parabola through it."""
    at = functools.cache(lambda steps: cost(max(start_um + steps * step_um, 1.0)))
    here = 0
    while abs(here) <= _LONGEST_WALK:
        before, middle, after = at(here - 1), at(here), at(here + 1)
        if middle < before and middle <= after:
            return start_um + step_um * (here + 0.5 * (before - after) / (before - 2 * middle + after))
        here += 1 if after < before else -1
        if before == middle == after:
            break
    return None
