"""The noiseless hologram, against closed forms and against a plain calculation that takes no short cut."""

import math

import numpy as np
import pytest
from msgspec.structs import replace
from scipy import fft, integrate

from lidhm.simulation import Scene, grid, light, objects, parts, slide

NOTHING = np.zeros(0, objects.OBJECT)
SCENE = Scene(width_px=256, height_px=256)
IDEAL = replace(SCENE, bandwidth_nm=0, source_mm=math.inf, pinhole_um=0, depth_um=500)


def placed(kinds, scene, places=((128, 128),), seed=0):
    rng = np.random.default_rng(seed)
    things = np.concatenate([objects.make(kind, 1, scene, rng) for kind in kinds])
    things["x_px"], things["y_px"] = np.transpose(places)
    things["z_um"] = scene.depth_um
    return things


def hologram(scene, things, specks=NOTHING):
    return light.intensity(scene, grid.choose(scene), things, specks)[0]


def misfit(found, expected):
    """Relative to the hologram's contrast."""
    return np.linalg.norm(found - expected) / np.linalg.norm(expected - 1)


def plain_hologram(scene, things):
    """A plane wave, the whole field on one grid 5 times finer than the sensor, and 31 wavelengths."""
    fine, side = 5, 320
    step_um = scene.pixel_um / fine
    mass, attenuation = np.zeros((2, side * fine, side * fine), np.float32)
    for thing in things:
        top, left = (round(thing[axis] * fine) + fine // 2 - 30 for axis in ("y_px", "x_px"))
        drawn = parts.draw(thing[None], np.arange(-30, 31, dtype=np.float32) * np.float32(step_um))
        for plane, patch in zip((mass, attenuation), drawn, strict=True):
            plane[top : top + 61, left : left + 61] += patch[0]
    f = fft.fftfreq(side * fine, step_um).astype(np.float32)
    f2 = f[:, None] ** 2 + f**2
    total, lines = 0, np.linspace(-3.3, 3.3, 31)
    weights = np.exp(-(lines**2) / 2)
    for line, weight in zip(lines.tolist(), (weights / weights.sum()).tolist(), strict=True):
        k = 1000 / (scene.wavelength_nm + line * scene.bandwidth_nm / 2.3548)
        transmission = grid.phasor(2 * np.pi * k * 0.2 * mass) * np.exp(-attenuation)
        # Steeper waves would wrap round this small field. They carry almost no light.
        phase = 2 * np.pi * scene.depth_um * (np.sqrt(k**2 - np.minimum(f2, 0.4)) - k)
        total += weight * abs(fft.ifft2(fft.fft2(transmission) * grid.phasor(phase) * (f2 < 0.4))) ** 2
    return total.reshape(side, fine, side, fine).mean(axis=(1, 3))[: scene.height_px, : scene.width_px]


def test_matches_a_plain_calculation_on_a_fine_grid():
    scene = replace(SCENE, source_mm=math.inf)
    kinds = ["healthy", "schizont", "white", "dust", "echinocyte"]
    things = placed(kinds, scene, [(128, 128), (136.4, 125.2), (100.6, 150), (150, 170.8), (160.2, 100)])
    assert misfit(hologram(scene, things), plain_hologram(scene, things)) < 0.015


def test_on_axis_intensity_of_a_phase_disc(monkeypatch):
    radius_um, phase_rad, scene = 12.0, 1.0, IDEAL
    monkeypatch.setattr(
        parts, "_profile", lambda part, axis: (np.hypot(axis, axis[:, None]) < part["radius_um"]) * 1.0
    )
    disc = placed(["bead"], replace(scene, bead_diameter_um=2 * radius_um))
    disc["parts"]["mass_pg"][:, 0] = phase_rad * 0.525 / (2 * np.pi * 0.2) * np.pi * radius_um**2
    zones = np.pi * radius_um**2 / (0.525 * scene.depth_um)
    expected = abs(1 + (np.exp(1j * phase_rad) - 1) * (1 - np.exp(1j * zones))) ** 2
    assert hologram(scene, disc)[128, 128] == pytest.approx(expected, rel=0.01)


def test_on_axis_intensity_of_a_bead_follows_the_fresnel_integral():
    scene = replace(IDEAL, bead_diameter_um=10, bead_index_step=0.03)
    r = np.linspace(0, 5, 5001)
    scattered = np.exp(2j * np.pi / 0.525 * 0.03 * 2 * np.sqrt(25 - r**2)) - 1
    scale = 0.525 * scene.depth_um
    field = 1 + integrate.trapezoid(scattered * np.exp(1j * np.pi * r**2 / scale) * r, r) * 2 * np.pi / (
        1j * scale
    )
    assert hologram(scene, placed(["bead"], scene))[128, 128] == pytest.approx(abs(field) ** 2, rel=0.01)


@pytest.mark.parametrize("source_mm", [math.inf, 20])
def test_fringe_radii_grow_with_magnification(source_mm):
    """A weak clear point has its nodes where the scattered wave lags by odd quarter waves."""
    scene = replace(
        SCENE, depth_um=2000, source_mm=source_mm, pinhole_um=0, bead_diameter_um=1.5, bead_index_step=0.001
    )
    row = hologram(scene, placed(["bead"], scene))[128, 128:] - 1
    before = np.flatnonzero(row[:-1] * row[1:] < 0)[:6]
    nodes_um = (before + row[before] / (row[before] - row[before + 1])) * scene.pixel_um
    magnification = 1 / (1 - 2 / source_mm)
    assert nodes_um == pytest.approx(np.sqrt((np.arange(6) + 0.5) * 0.525 * 2000 * magnification), rel=0.012)


@pytest.mark.parametrize("kind", ["bead", "healthy", "schizont"])
def test_only_absorbed_light_is_missing(kind):
    scene = Scene(width_px=768, height_px=768, depth_um=800)
    thing = placed([kind], scene, [(384.3, 383.6)])
    axis_um = np.arange(-60, 61, dtype=np.float32) / 10
    absorbed_um2 = (1 - np.exp(-2 * parts.draw(thing, axis_um)[1])).sum() / 100
    missing_um2 = (1 - hologram(scene, thing).astype(float)).sum() * scene.sample_pixel_um**2
    # Each of these scatters over 5 µm² worth of light beyond the band.
    assert missing_um2 == pytest.approx(absorbed_um2, abs=0.3)


@pytest.mark.parametrize("depth_um", [200, 1000, 2300, 6000])
@pytest.mark.parametrize("bandwidth_nm", [20, 45])
def test_the_lines_revive_no_fringe(depth_um, bandwidth_nm):
    sampling = grid.choose(Scene(depth_um=depth_um, bandwidth_nm=bandwidth_nm))
    f2 = np.linspace(0, sampling.band_per_um, 500) ** 2
    phases = np.array([sampling.phase_per_um(f2, line) for line in sampling.lines]) * sampling.distance_um
    blur = sampling.distance_um * (sampling.phase_per_um(f2, 0.5) - sampling.phase_per_um(f2, -0.5))
    assert abs(sampling.weights @ np.exp(1j * phases)) == pytest.approx(np.exp(-(blur**2) / 2), abs=0.01)


def test_a_cell_off_the_plane_looks_like_one_on_a_deeper_slide():
    deeper = replace(SCENE, depth_um=1080, source_mm=math.inf)
    cell = placed(["healthy"], deeper, [(120.3, 131.8)])
    assert misfit(hologram(replace(deeper, depth_um=1000), cell), hologram(deeper, cell)) < 0.04


def test_tiles_leave_no_seam(monkeypatch):
    scene = Scene(width_px=300, height_px=201, tilt_um_per_mm=(20, -10))
    things = slide.sample(scene, 256, np.random.default_rng(1))
    whole = hologram(scene, things)
    monkeypatch.setattr(light, "LARGEST_TILE", 128)
    assert abs(hologram(scene, things) - whole).max() < 0.002


def test_a_cell_outside_the_frame_casts_fringes_into_it():
    inside, outside = (hologram(SCENE, placed(["healthy"], SCENE, [(x, 128)])) for x in (90, -10))
    assert misfit(outside[:, :100], inside[:, 100:200]) < 0.01


def test_dust_on_the_glass_is_a_hologram_from_that_depth():
    near = replace(SCENE, depth_um=900, source_mm=math.inf)
    speck = placed(["dust"], near)
    assert misfit(hologram(replace(near, depth_um=1000), NOTHING, speck), hologram(near, speck)) < 0.02


def test_a_wide_pinhole_averages_shifted_holograms():
    point = replace(SCENE, pinhole_um=0)
    cell = placed(["healthy"], point)
    radius_px = 600 / 2 * 1 / 99 / 1.55
    spiral = np.sqrt((np.arange(24) + 0.5) / 24) * np.exp(2.39996j * np.arange(24)) * radius_px
    shifted = [hologram(point, placed(["healthy"], point, [(128 + s.real, 128 + s.imag)])) for s in spiral]
    assert misfit(hologram(replace(point, pinhole_um=600), cell), np.mean(shifted, axis=0)) < 0.03
