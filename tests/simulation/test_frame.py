"""Whole frames: seeds, the camera, the rig's faults and the command."""

import csv
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from lidhm.cli import main
from lidhm.core.errors import SettingError
from lidhm.files.images import read_holograms
from lidhm.simulation import Scene, simulate

SMALL = ["--width-px", "256", "--height-px", "192"]


def frame(**fields):
    return simulate(Scene(**{"width_px": 256, "height_px": 192} | fields))


def blank(**fields):
    return frame(**{"cells_per_mm2": 0, "shading_pct": 0} | fields)


def green(simulation):
    return simulation.pixels[::2, 1::2] - 256.0


def likeness(one, other):
    return np.corrcoef(one.ravel(), other.ravel())[0, 1]


def test_the_seed_fixes_the_pixels():
    assert np.array_equal(frame(seed=3).pixels, frame(seed=np.int64(3), depth_um=np.float64(1000)).pixels)
    assert abs(likeness(green(frame(seed=3)), green(frame(seed=4)))) < 0.2


def test_the_same_field_exposed_again():
    first, again = frame(shading_pct=0), frame(shading_pct=0, noise_seed=1, shift_px=(20, -8))
    assert 40 < (green(first)[4:, :-10] - green(again)[:-4, 10:]).std() < 50  # two frames' noise
    _, old, new = np.intersect1d(first.truth["dry_mass_pg"], again.truth["dry_mass_pg"], return_indices=True)
    assert len(old) > 15
    assert again.truth["x_px"][new] - first.truth["x_px"][old] == pytest.approx(20)
    assert again.truth["y_px"][new] - first.truth["y_px"][old] == pytest.approx(-8)


def test_the_truth_says_where_a_cell_is():
    """A lone bead's rings are centred on its row's position."""
    found = (blank(beads_per_mm2=5, seed=seed, monochrome=True) for seed in range(50))
    lone = next(simulation for simulation in found if len(simulation.truth) == 1)
    x, y = lone.truth[0]["x_px"], lone.truth[0]["y_px"]
    rows, columns = np.indices(lone.pixels.shape)

    def roughness(dx, dy):
        radius = np.hypot(columns - x - dx, rows - y - dy)
        return np.diff(lone.pixels.ravel()[np.argsort(radius, axis=None)[:1500]].astype(float)).std()

    assert roughness(0, 0) < min(roughness(*step) for step in [(0.3, 0), (-0.3, 0), (0, 0.3), (0, -0.3)])


def test_the_truth_of_beads_is_that_of_spheres():
    truth = blank(beads_per_mm2=200, bead_diameter_um=8, bead_index_step=0.04).truth
    peak_rad = 2 * np.pi / 0.525 * 0.04 * 8
    assert set(truth["kind"]) == {"bead"}
    assert truth["dry_mass_pg"] == pytest.approx(np.pi / 6 * 8**3 * 0.04 / 0.2)
    assert truth["area_um2"] == pytest.approx(np.pi * 16, rel=0.04)  # counted on the fine grid
    assert truth["peak_phase_rad"] == pytest.approx(peak_rad, rel=0.01)
    assert truth["mean_phase_rad"] == pytest.approx(peak_rad * 2 / 3, rel=0.04)


def test_a_blank_frame_has_the_sensors_levels_and_noise():
    empty = blank()
    assert empty.pixels.dtype == np.uint16 and len(empty.truth) == 0
    levels = [empty.pixels[y::2, x::2].mean() - 256 for y in (0, 1) for x in (0, 1)]
    assert levels == pytest.approx([480, 1600, 1600, 128], rel=0.005)
    assert green(empty).std() / 1600 == pytest.approx(0.02, rel=0.05)
    assert blank(exposure=0).pixels.mean() == pytest.approx(256, abs=0.1)
    assert (green(blank(exposure=3)) == 4095 - 256).all()
    assert blank(monochrome=True).pixels[1::2, 1::2].mean() == pytest.approx(1856, abs=2)


@pytest.mark.parametrize(("wavelength_nm", "brightest"), [(450, 0), (630, 3)])
def test_other_leds_light_their_own_colour(wavelength_nm, brightest):
    assert blank(wavelength_nm=wavelength_nm).hologram().pixels[:2, :2].argmax() == brightest


def test_flicker_and_stray_light():
    rows = green(blank(flicker_pct=5, height_px=600)).mean(axis=1) / 1600
    assert (rows.min(), rows.max()) == pytest.approx((0.95, 1.05), abs=0.006)
    clean, veiled = (green(frame(stray_light_pct=share, shading_pct=0)) for share in (0, 20))
    assert veiled.std() / clean.std() == pytest.approx(0.8, abs=0.01)


def test_a_blank_of_the_same_rig_divides_out_its_dust_and_shading():
    rig = {"sensor_dust_per_mm2": 100, "shading_pct": 40, "rig_seed": 2}
    clean, dusty = green(frame(shading_pct=0)), green(frame(**rig))
    same, other = (green(blank(**rig | {"rig_seed": seed}, seed=9, depth_um=1200)) for seed in (2, 3))
    assert (dusty / same - clean / 1600).std() < 0.6 * (dusty / other - clean / 1600).std()
    assert likeness(dusty, clean) < 0.8 < 0.93 < likeness(dusty / same, clean)


def test_a_processed_picture_reads_back_linear_and_sharpening_adds_contrast():
    picture = frame(processed=True)
    assert picture.pixels.shape == (192, 256, 3) and picture.pixels.dtype == np.uint8
    red, _, blue = picture.pixels.mean(axis=(0, 1))
    assert blue > red
    linear = picture.hologram().pixels[2:-2:2, 1:-1:2] / 65535 * 3839
    assert linear == pytest.approx(green(frame())[1:-1, :-1], abs=20)
    assert frame(sharpen=1).hologram().pixels.std() > 1.15 * picture.hologram().pixels.std()
    assert 1 < (frame(jpeg_quality=70).pixels[..., 1] - picture.pixels[..., 1].astype(float)).std() < 8


@pytest.mark.parametrize(
    "fields",
    [
        {"width_px": 33, "height_px": 47},
        {"schizonts_pct": 100},
        {"depth_um": 100, "sensor_dust_per_mm2": 50},
        {"depth_um": 10_000, "cells_per_mm2": 50},
        {"pixel_um": 3.45, "wavelength_nm": 660},
        {"bandwidth_nm": 0, "depth_um": 400},
        {"depth_spread_um": 100, "elongated_pct": 50},
    ],
)
def test_scenes_at_the_limits_keep_their_light(fields):
    made = frame(monochrome=True, shading_pct=0, **fields)
    assert made.pixels.shape == (made.scene.height_px, made.scene.width_px)
    assert made.pixels.mean() - 256 == pytest.approx(1600, rel=0.03)
    assert made.pixels.std() > 50
    assert np.isfinite(made.truth["mean_phase_rad"]).all()


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"depth_um": float("nan")}, "depth_um"),
        ({"width_px": 10**6}, "width_px"),
        ({"rings_pct": 60, "schizonts_pct": 60}, "120%"),
        ({"crenated_pct": 60, "elongated_pct": 60}, "crenated_pct"),
        ({"beads_per_mm2": 5000, "bead_diameter_um": 30}, "cover"),
        ({"depth_um": 100, "depth_spread_um": 100}, "behind the sensor"),
        ({"depth_um": 10_000, "bandwidth_nm": 0}, "too far"),
        ({"monochrome": True, "sharpen": 1}, "monochrome"),
    ],
)
def test_an_impossible_scene_is_refused(fields, cause):
    with pytest.raises(SettingError, match=cause):
        frame(**fields)


@pytest.mark.parametrize(
    ("options", "fields"),
    [
        (["--source-mm", "inf", "--shift-px", "3", "-4"], {"source_mm": np.inf, "shift_px": (3, -4)}),
        (["--monochrome"], {"monochrome": True}),
        (["--sharpen", "1", "--jpeg-quality", "85"], {"sharpen": 1, "jpeg_quality": 85}),
    ],
)
def test_the_command_writes_what_reads_back_as_the_hologram(tmp_path, options, fields):
    result = CliRunner().invoke(main, ["simulate", str(tmp_path / "a.b.png"), *SMALL, *options])
    assert result.exit_code == 0, result.output
    made = frame(**fields)
    (read,), expected = read_holograms(tmp_path / "a.b.png", {}), made.hologram()
    assert np.array_equal(read.pixels, expected.pixels) and read.settings == expected.settings
    assert read.source.simulated and expected.source.simulated
    assert read.source.processed == expected.source.processed == made.scene.is_processed
    rows = list(csv.DictReader((tmp_path / "a.b.truth.csv").read_text().splitlines()))
    assert [float(row["dry_mass_pg"]) for row in rows] == pytest.approx(made.truth["dry_mass_pg"])


@pytest.mark.parametrize("name", ["frame.png", "frame.json"])
def test_the_command_replaces_only_simulated_frames(tmp_path, name):
    arguments = ["simulate", str(tmp_path / "frame.png"), *SMALL]
    (tmp_path / name).write_text("{}")
    refused = CliRunner().invoke(main, arguments)
    assert refused.exit_code == 2 and "in the way" in refused.output
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "{}")]
    (tmp_path / name).unlink()
    assert [CliRunner().invoke(main, arguments).exit_code for _ in range(2)] == [0, 0]


def test_the_help_needs_no_numpy_and_the_simulator_no_solver():
    code = (
        "import sys, lidhm.cli.simulate; assert 'numpy' not in sys.modules;"
        "import lidhm.simulation.frame; assert 'lidhm.optics' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
