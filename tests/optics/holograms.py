"""Holograms made with NumPy alone, so that they share nothing with the solver."""

import math

import numpy as np
from scipy import ndimage

LASER = {"wavelength_nm": 532, "bandwidth_nm": 0, "source_mm": math.inf, "bayer": "none", "black_level": 0}


def discs(radius_px, count, side=256, seed=1):
    random, (y, x) = np.random.default_rng(seed), np.mgrid[:side, :side]
    inside = np.zeros((side, side))
    for row, column in random.uniform(30, side - 30, (count, 2)):
        inside[np.hypot(y - row, x - column) < radius_px] = 1
    return ndimage.gaussian_filter(inside, 1)


def scattered(transmission, depth_um, pixel_um):
    f = np.fft.fftfreq(2 * len(transmission), pixel_um)
    kernel = np.exp(2j * np.pi * depth_um * (np.sqrt(0j + 0.532**-2 - f**2 - f[:, None] ** 2) - 1 / 0.532))
    field = np.fft.ifft2(np.fft.fft2(transmission - 1, kernel.shape) * kernel)
    return field[: len(transmission), : len(transmission)]


def exposed(field):
    return np.random.default_rng(2).poisson(5000 * np.abs(field) ** 2).astype(np.float32)


def hologram(transmission, depth_um, pixel_um):
    return exposed(1 + scattered(transmission, depth_um, pixel_um))
