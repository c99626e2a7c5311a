"""The focus is right, or is refused with what the search found."""

import pickle

import numpy as np
import pytest
from scipy import ndimage

from lidhm.optics import sharpness
from lidhm.optics.results import NoFocusError
from lidhm.pipeline.imaging import find_focus
from tests.optics.holograms import LASER, discs, exposed, hologram, scattered

WIDE = {"pixel_um": 1.4, "z_range_um": (400, 7000), **LASER}
Y, X = np.mgrid[:256, :256]
FIBRE = 1 - ndimage.gaussian_filter(1.0 * ((abs(Y - 128 - 25 * np.sin(X / 40)) < 4) & (abs(X - 128) < 80)), 1)


def organism():
    """A long, lumpy lens of 9 rad that also absorbs."""
    height = np.sqrt(np.maximum(1 - ((X - 120) / 60) ** 2 - ((Y - 130) / 16) ** 2, 0))
    lumps = ndimage.gaussian_filter(np.random.default_rng(3).normal(size=X.shape), 2) * 6
    return np.exp(height * (1j * (9 + lumps) - 0.5))


@pytest.mark.parametrize(
    ("sample", "depth_um"), [(FIBRE, 3100), (organism(), 1200)], ids=["fibre", "organism"]
)
def test_large_objects_in_a_wide_range(sample, depth_um):
    focus = find_focus(hologram(sample, depth_um, 1.4), **WIDE)
    assert focus.depth_um == pytest.approx(depth_um, rel=0.04)
    assert 0.4 < focus.confidence <= 1 and focus.candidates_um == (focus.depth_um,)


def test_a_sample_near_the_source():
    magnification = 40.7 / 1.1
    image = hologram(1 - 0.8 * discs(9, 4), 39_600 / magnification, 12 / magnification)
    rig = LASER | {"source_mm": 40.7, "pixel_um": 12, "z_range_um": (38_000, 40_400)}
    assert find_focus(image, **rig).depth_um == pytest.approx(39_600, abs=40)


@pytest.mark.parametrize(
    "picture",
    [(X // 40 + Y // 40) % 2, ndimage.gaussian_filter(np.random.default_rng(0).normal(size=X.shape), 3) > 0],
    ids=["chessboard", "blots"],
)
@pytest.mark.parametrize("rig", [WIDE, {"bayer": "none", "black_level": 0}], ids=["laser", "led"])
def test_a_photograph_has_no_focus(picture, rig):
    with pytest.raises(NoFocusError, match="Check that the frame is a hologram") as refusal:
        find_focus(exposed(0.4 + 0.6 * ndimage.gaussian_filter(1.0 * picture, 1.5)), **rig)
    search = pickle.loads(pickle.dumps(refusal.value)).search
    assert search.confidence < 0.3 and len(search.curves["Dark edges"]) == len(search.curve_depths_um) > 20


def test_of_two_like_layers_both_are_named():
    layers = [scattered(1 - 0.8 * discs(5, 8, seed=z), z, 1.4) for z in (700, 1600)]
    image = exposed(1 + sum(layers))
    try:
        search = find_focus(image, **WIDE)
    except NoFocusError as refusal:
        search = refusal.search
    assert search.confidence < 0.6 and sorted(search.candidates_um) == pytest.approx([700, 1600], rel=0.1)
    assert find_focus(image, **WIDE | {"z_range_um": (1200, 3000)}).depth_um == pytest.approx(1600, rel=0.03)


def test_a_sample_just_past_the_range_is_pointed_to():
    with pytest.raises(NoFocusError, match=r"lies near 3,[01]\d\d µm: widen"):
        find_focus(hologram(FIBRE, 3100, 1.4), **WIDE | {"z_range_um": (400, 2950)})


def test_a_peak_is_measured_from_its_own_valleys():
    found = sharpness.peaks(np.exp([9.0, 5, 6, 4, 2, 4, 5, 4, 1]))
    assert [(round(peak.prominence), peak.top) for peak in found] == [(3, 6), (1, 2)]
    assert (found[0].first, found[0].last) == (4, 8)
