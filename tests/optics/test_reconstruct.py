"""Focus and phase of samples that are not blood, from holograms made here with NumPy alone."""

import math

import numpy as np
import pytest
from scipy import ndimage

import lidhm
from lidhm.core.errors import UnusableFrameError

LASER = {"wavelength_nm": 532, "bandwidth_nm": 0, "source_mm": math.inf, "bayer": "none", "black_level": 0}


def discs(radius_px, count, side=256):
    random, (y, x) = np.random.default_rng(1), np.mgrid[:side, :side]
    inside = np.zeros((side, side))
    for row, column in random.uniform(30, side - 30, (count, 2)):
        inside[np.hypot(y - row, x - column) < radius_px] = 1
    return ndimage.gaussian_filter(inside, 1)


def hologram(transmission, depth_um, pixel_um):
    f = np.fft.fftfreq(2 * len(transmission), pixel_um)
    kernel = np.exp(2j * np.pi * depth_um * (np.sqrt(0.532**-2 - f**2 - f[:, None] ** 2) - 1 / 0.532))
    field = 1 + np.fft.ifft2(np.fft.fft2(transmission - 1, kernel.shape) * kernel)
    light = np.abs(field[: len(transmission), : len(transmission)]) ** 2
    return np.random.default_rng(2).poisson(5000 * light).astype(np.float32)


@pytest.mark.parametrize(
    ("pixel_um", "depth_um", "radius_px"), [(0.5, 80, 6), (1.12, 300, 3.5), (2.2, 900, 2.5)]
)
def test_clear_discs(pixel_um, depth_um, radius_px):
    true = 1.4 * discs(radius_px, 12)
    image = hologram(np.exp(1j * true), depth_um, pixel_um)
    found = lidhm.reconstruct(image, pixel_um=pixel_um, z_range_um=(depth_um / 2, depth_um * 2), **LASER)
    assert found.focus.depth_um == pytest.approx(depth_um, rel=0.02)
    assert np.linalg.norm(found.phase_rad - true) < 0.25 * np.linalg.norm(true)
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
