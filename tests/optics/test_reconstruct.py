"""Focus and phase of samples that are not blood, from holograms made here with NumPy alone."""

import numpy as np
import pytest

import lidhm
from lidhm.core.errors import UnusableFrameError
from lidhm.pipeline.measure import measure
from lidhm.simulation import Scene, simulate
from tests.optics.holograms import LASER, discs, hologram


@pytest.mark.parametrize(
    ("pixel_um", "depth_um", "radius_px"), [(0.5, 80, 6), (1.12, 300, 3.5), (2.2, 900, 2.5)]
)
def test_clear_discs(pixel_um, depth_um, radius_px):
    true = 1.4 * discs(radius_px, 12)
    image = hologram(np.exp(1j * true), depth_um, pixel_um)
    found = lidhm.reconstruct(image, pixel_um=pixel_um, z_range_um=(depth_um / 2, depth_um * 2), **LASER)
    assert found.focus.depth_um == pytest.approx(depth_um, rel=0.02)
    assert np.linalg.norm(found.phase_rad - true) < 0.25 * np.linalg.norm(true)
    assert found.doubtful_objects == 0
    assert found.phase_rad[true > 1.1].mean() == pytest.approx(true[true > 1.1].mean(), rel=0.08)


def test_dark_discs():
    true = 1 - 0.8 * discs(6, 10)
    found = lidhm.reconstruct(hologram(true, 400, 1.12), pixel_um=1.12, z_range_um=(200, 800), **LASER)
    assert found.focus.depth_um == pytest.approx(400, rel=0.02)
    assert np.abs(found.amplitude - true).mean() < 0.02 and found.amplitude[true < 0.25].mean() < 0.35


def test_bubbles_advance_the_phase():
    true = -1.0 * discs(3.5, 12)
    found = lidhm.reconstruct(
        hologram(np.exp(1j * true), 300, 1.12), pixel_um=1.12, z_range_um=(150, 600), **LASER
    )
    assert found.focus.depth_um == pytest.approx(300, rel=0.02)
    assert found.phase_rad[true < -0.8].mean() == pytest.approx(true[true < -0.8].mean(), rel=0.15)


def beads(diameter_um):
    """Clear spheres on the paper's rig: the hologram, and the row and column of each away from the edge."""
    scene = Scene(
        width_px=288, height_px=288, cells_per_mm2=0, beads_per_mm2=70, bead_diameter_um=diameter_um
    )
    made = simulate(scene)
    places = np.c_[made.truth["y_px"], made.truth["x_px"]].round().astype(int)
    return made.hologram(), tuple(places[(abs(places - 144) < 95).all(axis=1)].T)


@pytest.mark.parametrize("diameter_um", [10, 11])
def test_a_strong_bead_is_focused_on_itself_and_its_phase_passes_a_turn(diameter_um):
    image, centres = beads(diameter_um)
    found = lidhm.reconstruct(image)
    assert found.focus.depth_um == pytest.approx(1000, rel=0.02)
    peak_rad = 2 * np.pi * diameter_um * 0.05 / 0.525
    assert np.median(found.phase_rad[centres]) == pytest.approx(peak_rad, rel=0.1)


def test_a_strong_bead_keeps_its_mass():
    cells = measure(beads(10)[0]).cells
    true_pg = np.pi / 6 * 10**3 * 0.05 / 0.2
    assert np.median(cells["dry_mass_pg"][cells["reason"] != "edge"]) == pytest.approx(true_pg, rel=0.1)


def test_a_bead_that_reads_a_turn_short_is_flagged():
    image, centres = beads(20)
    found = lidhm.reconstruct(image)
    assert np.median(found.phase_rad[centres]) < 12 - np.pi
    assert found.doubtful[centres].all() and found.doubtful.mean() < 0.05
    assert "Phase unwrapping" in [check.name for check in measure(image).checks if not check.passed]


def test_refinement_removes_the_twin_image_that_pcof_only_masks():
    true = 1.4 * discs(3.5, 40)
    image = hologram(np.exp(1j * true), 300, 1.12)
    errors = [
        np.linalg.norm(
            lidhm.reconstruct(image, pixel_um=1.12, z_um=300, method=method, **LASER).phase_rad - true
        )
        for method in ("default", "paper")
    ]
    assert errors[0] < 0.5 * errors[1]


@pytest.mark.parametrize(
    "image", [np.full((128, 128), 900.0), np.random.default_rng(0).poisson(900, (128, 128))]
)
def test_a_frame_with_no_fringes_is_blank(image):
    with pytest.raises(UnusableFrameError, match="blank"):
        lidhm.reconstruct(image.astype(np.float32), **LASER)
