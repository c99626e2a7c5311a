"""Simulated cells against the figures of Park et al. 2016, PLoS ONE 11:e0163045."""

import functools

import numpy as np
import pytest

from lidhm.simulation import Scene, descriptors, measured, objects
from lidhm.study import fit_shapes

NAMES = ("Optical volume", "Area", "Max OPL", "Eccentricity", "Centroid vs. center of mass", "Min symmetry")
TOLERANCE = (0.2, 3, 14, 0.05, 0.07, 0.035)
MEDIANS = {  # of all 1,237 cells, of which the shapes were fitted to half
    "healthy": (6.96, 63, 188, 0.34, 0.06, 0.98),
    "early": (4.69, 49, 240, 0.42, 0.31, 0.82),
    "late": (5.00, 45, 284, 0.46, 0.37, 0.79),
    "schizont": (4.16, 43, 282, 0.55, 0.39, 0.72),
}
SPREADS = {  # standard deviations, in that half
    "healthy": (0.777, 6.58, 22.3, 0.122, 0.0547, 0.0283),
    "early": (1.47, 10.1, 41.6, 0.145, 0.292, 0.196),
    "late": (0.995, 8.1, 41.1, 0.148, 0.271, 0.166),
    "schizont": (0.891, 8.59, 38.3, 0.174, 0.28, 0.167),
}
CORRELATIONS = {  # there, of volume with area and with the peak, and of the last two descriptors
    "healthy": (0.74, 0.31, -0.26),
    "early": (0.49, 0.29, -0.87),
    "late": (0.43, 0.33, -0.89),
    "schizont": (0.6, 0.08, -0.86),
}


@functools.cache
def described(stage):
    as_measured = Scene(mcv_fl=measured.VOLUME_FL, mchc_g_per_dl=37)
    found = descriptors.describe(
        descriptors.paths_nm(objects.make(stage, 800, as_measured, np.random.default_rng(0)))
    )
    return np.array([found[name] for name in NAMES])


@pytest.mark.parametrize("stage", MEDIANS)
def test_simulated_cells_have_the_measured_medians_spreads_and_correlations(stage):
    assert (np.abs(np.median(described(stage), axis=1) - MEDIANS[stage]) <= TOLERANCE).all()
    assert described(stage).std(axis=1) == pytest.approx(SPREADS[stage], rel=0.2)
    assert np.corrcoef(described(stage))[[0, 0, 4], [1, 2, 5]] == pytest.approx(CORRELATIONS[stage], abs=0.15)


def test_descriptors_of_a_gaussian_ellipse():
    x, y = descriptors.AXIS_UM, descriptors.AXIS_UM[:, None]
    found = descriptors.describe(200 * np.exp(-((x / 2) ** 2 + (y / 1.2) ** 2) / 2)[None])
    reach = np.sqrt(2 * np.log(200 / 6))  # of the outline, in standard deviations
    known = {
        "Area": np.pi * 2 * 1.2 * reach**2,
        "Major Axis Length": 4 * reach,
        "Eccentricity": 0.8,
        "Optical volume": 2 * np.pi * 2 * 1.2 * 0.194,
        "Median OPL": np.sqrt(200 * 6),
        "Min symmetry": 2 * 2 * 1.2 / (2**2 + 1.2**2),
    }
    assert {name: found[name][0] for name in known} == pytest.approx(known, rel=0.03)


def test_the_fit_recovers_a_shape_from_its_descriptors():
    cell = objects.make("late", 1, Scene(), np.random.default_rng(1))
    row = {
        name: float(values[0]) for name, values in descriptors.describe(descriptors.paths_nm(cell)).items()
    }
    cell["parts"] = measured.as_parts(fit_shapes.fit(row, np.random.default_rng(0))[0][None])
    again = descriptors.describe(descriptors.paths_nm(cell))
    assert [again[name][0] for name in NAMES] == pytest.approx(
        [row[name] for name in NAMES], rel=0.06, abs=0.02
    )
