"""The rig check finds what was planted in the simulator, and nothing else."""

import dataclasses
import json
import tomllib

import numpy as np
import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from benchmarks.rig import checked, finest_fringe_um
from lidhm.cli import main
from lidhm.core.errors import CancelledError, SettingError
from lidhm.files.images import write_hologram
from lidhm.rig import forecast, profile
from lidhm.rig.check import check_rig
from lidhm.simulation import Scene, simulate

SMALL = Scene(width_px=640, height_px=640, cells_per_mm2=400, seed=7)


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("LIDHM_HOME", str(tmp_path))


@pytest.fixture(scope="module")
def sound():
    return simulate(SMALL)


@pytest.fixture(scope="module")
def rough():
    scene = replace(SMALL, pinhole_um=420, glare_pct=15, flicker_pct=5, depth_um=900)
    return scene, checked(scene)


def faults(report):
    return {reading.name for reading in report.readings if reading.grade in ("fair", "poor")}


def reading(report, name):
    return next(reading for reading in report.readings if reading.name == name)


def test_blur_glare_and_flicker_are_told_apart(rough):
    scene, report = rough
    optics = report.measured.optics
    assert faults(report) - {"Finest fringe"} == {"Blur", "Glare", "Flicker"} and report.needs_fixing
    assert optics.transfer.finest_fringe_um == pytest.approx(finest_fringe_um(scene), rel=0.1)
    assert optics.transfer.blur_um == pytest.approx(420 * 0.009 / 4 * 2.355, rel=0.2)
    assert (optics.glare_pct, report.measured.flicker_pct) == (
        pytest.approx(15, abs=3),
        pytest.approx(5, abs=1),
    )


def test_a_wide_spectrum_a_tilt_and_a_dim_light_are_no_blur():
    scene = replace(
        SMALL, width_px=960, height_px=960, bandwidth_nm=52, tilt_um_per_mm=(4, -20), exposure=0.15
    )
    report = checked(scene, bandwidth_nm=32)
    transfer = report.measured.optics.transfer
    assert faults(report) == {"Bandwidth", "Finest fringe", "Tilt", "Exposure", "Noise"}
    assert transfer.finest_fringe_um == pytest.approx(finest_fringe_um(scene), rel=0.1)
    assert transfer.bandwidth_nm == pytest.approx(52, rel=0.2)
    assert "highest at the top" in reading(report, "Tilt").advice
    assert f"bandwidth_nm = {transfer.bandwidth_nm:.0f}\n" in profile.write(report)[0].read_text("utf-8")


def test_only_a_blood_count_shows_a_wrong_wavelength_on_a_monochrome_sensor():
    report = checked(replace(SMALL, wavelength_nm=470, monochrome=True), wavelength_nm=525)
    assert faults(report) == {"Wavelength"}
    assert any(f"about {near} nm" in reading(report, "Wavelength").advice for near in (460, 470, 480))
    assert report.measured.optics.depth_um == pytest.approx(1000 * 470 / 525, rel=0.02)
    assert "wavelength × depth" in " ".join(report.notes)


def test_dust_is_found_at_its_depth_and_a_blank_frame_removes_it():
    scene = replace(SMALL, sensor_dust_per_mm2=25)
    hologram = simulate(scene).hologram()
    report = check_rig(hologram, with_forecast=False)
    assert faults(report) == {"Dust"} and "about 400 µm above" in reading(report, "Dust").found
    blank = simulate(replace(scene, cells_per_mm2=0)).pixels
    optics = check_rig(dataclasses.replace(hologram, background=blank), with_forecast=False).measured.optics
    assert optics.dust_despite_blank.specks <= optics.dust.specks / 4


def test_an_unusable_frame_is_graded_and_says_why(sound):
    hologram = sound.hologram()
    empty = simulate(replace(SMALL, cells_per_mm2=0)).pixels
    frames = {
        "saturated": np.minimum(3 * sound.pixels, 4095),
        "blank": empty,
        "apart": sound.pixels[:256, :256],
    }
    for cause, pixels in frames.items():
        report = check_rig(dataclasses.replace(hologram, pixels=pixels))
        assert report.needs_fixing and cause in reading(report, "Hologram").advice
        assert ("Exposure" in faults(report)) == (cause == "saturated")
    with pytest.raises(SettingError, match="mch_pg must be from 10 to 60"):
        check_rig(hologram, mch_pg=330)


def test_the_twin_is_the_rig_that_was_measured_and_can_be_cancelled(rough):
    scene, report = rough
    twin = forecast.twin(report.measured, report.settings)
    assert finest_fringe_um(twin) == pytest.approx(finest_fringe_um(scene), rel=0.05)
    assert (twin.exposure, twin.glare_pct) == (pytest.approx(0.95, abs=0.25), pytest.approx(15, abs=3))

    def cancel(stage, done):
        raise CancelledError

    with pytest.raises(CancelledError):
        forecast.infected_found_pct(twin, cancel)


def test_the_profile_keeps_the_user_s_settings_and_claims_no_wavelength(tmp_path, rough):
    (tmp_path / "rig.toml").write_text(mine := "# Bench 2\nSource-mm = inf\nbayer = 'BGGR'\n")
    report = replace(rough[1], settings=replace(rough[1].settings, bandwidth_nm=10, z_range_um=(800, 1000)))
    path, earlier = profile.write(report, given={"pixel_um": 1.55, "roi": (0, 0, 99, 99)})
    assert tomllib.loads(path.read_text("utf-8")) == {
        "source_mm": np.inf,
        "bayer": "BGGR",
        "pixel_um": 1.55,
        "bandwidth_nm": 10,  # under a blur, the fit is not trusted
        "z_range_um": pytest.approx([450, 1800], rel=0.02),
    }
    assert earlier.read_text() == mine and profile.write(report)[1] != earlier


def test_the_command_passes_a_sound_rig_and_forecasts_its_count(tmp_path, sound):
    write_hologram(path := tmp_path / "donor.png", sound.pixels, sound.sidecar)
    new = tmp_path / "new.toml"
    said = CliRunner().invoke(main, ["doctor", str(path), "--json", "--write-rig", "--rig", str(new)])
    report = json.JSONDecoder().raw_decode(said.stdout)[0]
    assert said.exit_code == 0 and tomllib.loads(new.read_text("utf-8"))["bandwidth_nm"] == 32
    unsure = {reading["name"] for reading in report["readings"] if reading["grade"] != "good"}
    assert unsure == {"Tilt", "Glare"} and report["measured"]["infected_found_pct"] > 80
    assert "This hologram is simulated." in report["notes"]


def test_the_command_says_what_to_change(tmp_path, sound):
    write_hologram(path := tmp_path / "a.png", np.minimum(3 * sound.pixels, 4095), sound.sidecar)
    said = CliRunner().invoke(main, ["doctor", str(path), "--write-rig"])
    assert said.exit_code == 1 and not (tmp_path / "rig.toml").exists()
    assert all(
        words in said.output for words in ("poor     Exposure", "Shorten it", "No profile was written")
    )
    for mixed in (["--mch-pg", "30"], [str(path), "--simulate"]):
        assert CliRunner().invoke(main, ["doctor", *mixed]).exit_code == 2
