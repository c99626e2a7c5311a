"""Descriptors of a cell's optical path, as Park et al. 2016 (PLoS ONE 11:e0163045) tabulate them."""

import cv2
import numpy as np

from lidhm.simulation.parts import ALPHA_UM3_PER_PG, draw

AXIS_UM = (np.arange(52, dtype=np.float32) - 25.5) / 4

# Their paper states none of these three. They reproduce the table's rows for the four cells that it pictures.
_BLUR_UM = 0.4
_OUTLINE_NM = 6.0
_THEIR_PIXEL_UM = 0.0948

_STEP_UM = float(AXIS_UM[1] - AXIS_UM[0])
_POLAR_SHAPE = (24, 48)  # radii, angles


def paths_nm(objects: np.ndarray) -> np.ndarray:
    """Each object's optical path on `AXIS_UM`, through their microscope."""
    blur = np.exp(-0.5 * ((AXIS_UM[:, None] - AXIS_UM) / _BLUR_UM) ** 2)
    blur /= blur[len(blur) // 2].sum()
    return blur @ draw(objects, AXIS_UM)[0] @ blur * np.float32(1000 * ALPHA_UM3_PER_PG)


def describe(paths: np.ndarray) -> dict[str, np.ndarray]:
    """One value for each map, under the table's own column names. Lengths are in µm and paths in nm."""
    slope = np.hypot(*np.gradient(paths, axis=(1, 2))).reshape(len(paths), -1)
    path = paths.reshape(len(paths), -1)
    # Points on the outline count in part, so that every descriptor changes smoothly with the shape.
    inside = np.clip(0.5 + (path - _OUTLINE_NM) / (slope + 1e-3), 0, 1)
    weights = inside / inside.sum(axis=1, keepdims=True)

    def mean(values: np.ndarray) -> np.ndarray:
        return (weights * values).sum(axis=1)

    places = (AXIS_UM + 1j * AXIS_UM[:, None]).ravel()
    centroid = mean(places)
    offsets = places - centroid[:, None]
    size, stretch = mean(np.abs(offsets) ** 2), np.abs(mean(offsets**2))
    excess = path - mean(path)[:, None]
    squares = excess**2
    variance = mean(squares)
    area_um2 = inside.sum(axis=1) * _STEP_UM**2
    (low, median, high), top_path = _quartiles(path, weights)
    gradient = slope * (_THEIR_PIXEL_UM / _STEP_UM)
    symmetry = _symmetry(paths, centroid)
    return {
        "Optical volume": mean(path) * area_um2 / 1000,
        "Area": area_um2,
        "Major Axis Length": np.sqrt(8 * (size + stretch)),
        "Minor Axis length": np.sqrt(8 * (size - stretch)),
        "Eccentricity": np.sqrt(2 * stretch / (size + stretch)),
        "Max OPL": path.max(axis=1),
        "Median OPL": median,
        "Std OPL": np.sqrt(variance),
        "Skewness": mean(squares * excess) / variance**1.5,
        "Kurtosis": mean(squares**2) / variance**2,
        "IQR OPL": high - low,
        "Upper quartile OPL": top_path,
        "Centroid vs. center of mass": np.abs(mean(path * offsets)) / mean(path),
        "Max gradient": gradient.max(axis=1),
        "Mean gradient": mean(gradient),
        "Upper quartile gradient": _quartiles(gradient, weights)[1],
        "Min symmetry": symmetry.min(axis=1),
        "Mean symmetry": symmetry.mean(axis=1),
    }


def _quartiles(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The three quartiles of each row, and the mean of its top quarter."""
    order = np.argsort(values, axis=1)
    values, weights = (np.take_along_axis(each, order, axis=1) for each in (values, weights))
    below = weights.cumsum(axis=1)
    quartiles = [np.interp((0.25, 0.5, 0.75), shares, row) for shares, row in zip(below, values, strict=True)]
    return np.transpose(quartiles), 4 * (np.clip(below - 0.75, 0, weights) * values).sum(axis=1)


def _symmetry(paths: np.ndarray, centroids: np.ndarray) -> np.ndarray:
    """Each map's product with itself turned about its centroid, over its energy, at each angle."""
    radii, angles = np.indices(_POLAR_SHAPE)
    rings = (radii + 0.5) * np.exp(2j * np.pi * angles / _POLAR_SHAPE[1])
    points = ((centroids - AXIS_UM[0] * (1 + 1j)) / _STEP_UM)[:, None, None] + rings
    polar = [
        cv2.remap(path, at.real.astype(np.float32), at.imag.astype(np.float32), cv2.INTER_LINEAR)
        for path, at in zip(paths, points, strict=True)
    ]
    product = np.fft.irfft((np.abs(np.fft.rfft(polar)) ** 2 * (radii[:, :1] + 0.5)).sum(axis=1))
    return product / product[:, :1]
