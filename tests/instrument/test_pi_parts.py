"""The capture sequence on the real drivers."""

import sys
from pathlib import Path
from threading import Event
from unittest.mock import Mock

import numpy as np
import pytest

from lidhm.core.errors import CancelledError
from lidhm.core.home import config_folder
from lidhm.files.images import read_holograms, write_hologram
from lidhm.files.output import write_atomic
from lidhm.instrument import pi_camera
from lidhm.instrument.deadline import within
from lidhm.instrument.microscope import InstrumentError, open_microscope
from lidhm.instrument.pi_panel import BUTTON_PIN, LED_PIN
from lidhm.instrument.settings import InstrumentSettings


def microscope(on_press=None, **settings):
    return open_microscope(InstrumentSettings(**settings), simulate=False, on_press=on_press)


def assert_true_to_scene(capture, sensor):
    sidecar = capture.sidecar
    assert (sidecar["black_level"], sidecar["white_level"]) == (4096, 65520)
    light = sensor.scene() * sensor.counts_per_ms * sidecar["capture"]["exposure_us"] / 1000
    assert np.abs(capture.pixels / np.float32(16) - 256 - light).max() <= 1


@pytest.mark.parametrize("granted", ["SBGGR12", "SBGGR16"], ids=["pi4", "pi5"])
def test_both_pis_give_the_scene(sensor, pins, system, granted):
    system.write("sys/module/imx477/parameters/dpc_enable", "1\n")
    sensor.format = granted
    capture = microscope().capture()
    assert_true_to_scene(capture, sensor)
    assert capture.sidecar["bayer"] == "BGGR" and "simulated" not in capture.sidecar
    assert capture.sidecar["capture"]["frames"] == 4
    assert capture.sidecar["capture"]["sensor_retouching"] is True
    assert not pins.levels[LED_PIN] and not sensor.streaming


def test_a_whole_frame(sensor, monkeypatch):
    monkeypatch.setattr(pi_camera, "SIZE_PX", (4056, 3040))
    sensor.lag, sensor.counts_per_ms = 0, 130
    capture = microscope(frames=1, camera_timeout_s=60).capture()
    assert capture.pixels.shape == (3040, 4056) and sensor.raw["stride"] == 8128
    assert_true_to_scene(capture, sensor)


def test_the_granted_colour_order_is_trusted(sensor):
    sensor.format = "SRGGB12"
    assert microscope().capture().sidecar["bayer"] == "RGGB"


@pytest.mark.parametrize("counts_per_ms", [1, 3, 40, 900, 15_000])
def test_exposure_is_found(sensor, counts_per_ms):
    sensor.counts_per_ms = counts_per_ms
    brightest = microscope().capture().pixels.max()
    assert 0.55 <= (brightest - 4096) / (65520 - 4096) <= 0.86


def test_dim_light_gets_the_longest_exposure(sensor):
    sensor.counts_per_ms = 1
    assert microscope(max_exposure_ms=200).capture().sidecar["capture"]["exposure_us"] == 200_000 // 29 * 29


def test_a_rig_that_needs_seconds_has_a_quick_live_view_and_a_short_capture(sensor):
    sensor.lag, sensor.counts_per_ms = 0, 1
    scope = microscope()
    view = [scope.preview() for _ in range(3)][-1]
    assert view.settled and view.exposure_hint == "Good light" and 2000 < view.exposure_ms < 3000
    assert max(sensor.exposed_us) <= 200_000
    sensor.exposed_us.clear()
    capture = scope.capture()
    assert_true_to_scene(capture, sensor)
    assert capture.sidecar["capture"]["frames"] == 2 and sum(sensor.exposed_us) < 10e6


def test_the_sidecar_keeps_the_optics_of_its_day(sensor, tmp_path):
    write_atomic(rig := config_folder() / "rig.toml", b"wavelength_nm = 530\nsource_mm = inf\nz_um = 900\n")
    capture = microscope().capture()
    write_hologram(tmp_path / "frame.tif", capture.pixels, capture.sidecar)
    rig.write_text(
        "wavelength_nm = 560\nbandwidth_nm = 5\nsource_mm = 80\nmedium_index = 1.5\npixel_um = 2\n"
    )
    read = next(read_holograms(tmp_path / "frame.tif", {})).settings
    assert (read.wavelength_nm, read.bandwidth_nm, read.source_mm) == (530, 32, np.inf)
    assert (read.medium_index, read.pixel_um, read.z_um) == (1, 1.55, None)
    rig.write_text("wavelength_nm =")
    assert "wavelength_nm" not in microscope().capture().sidecar


def test_a_little_stray_light_is_subtracted(sensor):
    sensor.stray_per_ms = 1
    capture = microscope().capture()
    assert_true_to_scene(capture, sensor)
    assert capture.sidecar["capture"]["stray_light_pct"] == pytest.approx(100 / 37, abs=0.1)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"models": []}, "No camera was found"),
        ({"models": ["imx708"]}, "needs the HQ camera.*imx708"),
        ({"busy": True}, "in use by another program"),
        ({"format": "BGGR_PISP_COMP1"}, "BGGR_PISP_COMP1.*not whole, uncompressed"),
        ({"format": "SBGGR12_CSI2P"}, "not whole, uncompressed"),
        ({"format": "SBGGR10"}, "not whole, uncompressed"),
        ({"size": (2028, 1520)}, "2028 × 1520"),
        ({"silent": True}, "stopped answering"),
        ({"silent": True, "close_hangs": True}, "stopped answering"),
        ({"lag": 10**6}, "did not take the exposure"),
        ({"gain_error": 2.0}, "did not take the exposure"),
        ({"counts_per_ms": 0}, "No light"),
        ({"counts_per_ms": 10**5}, "too bright"),
        ({"stray_per_ms": 8}, "Stray light"),
        ({"stray_per_ms": 10**5}, "same light with the LED on and off"),
        ({"counts_per_ms": 0, "stray_per_ms": 1}, "same light with the LED on and off"),
    ],
    ids=str,
)
def test_a_fault_is_explained_and_the_next_capture_works(sensor, pins, fault, message):
    sound = {name: getattr(sensor, name) for name in fault}
    scope = microscope(camera_timeout_s=1 if "silent" in fault else 30)
    vars(sensor).update(fault)
    with pytest.raises(InstrumentError, match=message):
        scope.capture()
    assert not pins.levels.get(LED_PIN)
    assert sensor.streaming == ("close_hangs" in fault)

    vars(sensor).update(sound, streaming=False)
    assert_true_to_scene(scope.capture(), sensor)


def test_a_day_of_live_view_seldom_asks_for_a_busy_camera(sensor, monkeypatch):
    sensor.busy = True
    scope = microscope()
    for second in range(0, 86_400, 10):
        monkeypatch.setattr("lidhm.instrument.microscope.monotonic", lambda now=second: now)
        with pytest.raises(InstrumentError, match="in use"):
            scope.preview()
    assert 10 < sensor.Picamera2.call_count < 100
    sensor.busy = False
    scope.capture()
    assert scope.preview().exposure_ok


def test_an_led_that_fails_half_way(sensor):
    def progress(stage, done):
        if stage == "Capturing" and done >= 0.5:
            sensor.counts_per_ms = 0

    with pytest.raises(InstrumentError, match="light changed"):
        microscope().capture(progress)


@pytest.mark.parametrize("stop", [CancelledError, KeyboardInterrupt])
def test_stopping_leaves_the_led_off(sensor, pins, stop):
    def progress(stage, done):
        if pins.levels[LED_PIN]:
            raise stop

    scope = microscope()
    with pytest.raises(stop):
        scope.capture(progress)
    assert not pins.levels[LED_PIN]
    assert_true_to_scene(scope.capture(), sensor)


def test_a_camera_that_opens_too_late_is_closed():
    opened, closed = Event(), Event()
    with pytest.raises(InstrumentError, match="stopped answering"):
        within(0.01, opened.wait, if_late=lambda _: closed.set())
    opened.set()
    assert closed.wait(30)


def test_an_unforeseen_camera_error_is_one_line(sensor):
    sensor.camera.start.side_effect = OSError("Cannot allocate memory")
    with pytest.raises(InstrumentError, match=r"camera failed \(Cannot allocate memory\)"):
        microscope().preview()


def test_real_picamera2_with_no_camera(real_picamera2, monkeypatch):
    monkeypatch.setitem(sys.modules, "picamera2", real_picamera2.module)
    scope = microscope()
    with pytest.raises(InstrumentError, match="No camera was found"):
        scope.capture()
    assert "No camera was found" in scope.describe()["Camera"]


def test_real_picamera2_with_a_busy_camera(real_picamera2, monkeypatch):
    """Each release chains this error in its own way, so only the real one can raise it."""
    picamera2 = real_picamera2.module.Picamera2
    refusal = RuntimeError("Failed to acquire camera: Device or resource busy")
    monkeypatch.setitem(sys.modules, "picamera2", real_picamera2.module)
    monkeypatch.setattr(picamera2, "global_camera_info", Mock(return_value=[{"Model": "imx477", "Num": 0}]))
    monkeypatch.setattr(picamera2, "_cm", Mock())  # else it starts a thread that listens to libcamera
    monkeypatch.setattr(picamera2, "_open_camera", Mock(side_effect=refusal))
    with pytest.raises(InstrumentError, match="in use by another program"):
        microscope().capture()


def test_missing_libraries_never_fall_back_to_simulation(monkeypatch):
    monkeypatch.setitem(sys.modules, "picamera2", None)
    monkeypatch.setitem(sys.modules, "RPi", None)
    scope = microscope(on_press=print)
    assert not scope.simulated
    with pytest.raises(InstrumentError, match="picamera2 does not load"):
        scope.capture()
    scope.close()


def test_the_button_works_before_any_capture(pins):
    presses, folder = [], Path.cwd()
    scope = microscope(on_press=lambda: presses.append(1))
    assert Path.cwd() == folder
    assert pins.modes[BUTTON_PIN] & pins.SET_PULL_UP and pins.modes[BUTTON_PIN] >> 17 == pins.FALLING_EDGE
    assert pins.debounce_us[BUTTON_PIN] == 20_000 and pins.levels[LED_PIN] == 0
    pins.alerts[BUTTON_PIN](0, BUTTON_PIN, 0, 0)
    assert presses == [], "the pin is high again, so that was a spike"
    pins.levels[BUTTON_PIN] = 0
    pins.alerts[BUTTON_PIN](0, BUTTON_PIN, 0, 0)
    assert presses == [1]
    scope.close()
    assert not pins.modes and not pins.alerts


def test_a_button_that_cannot_be_set_up_leaves_capture_by_touch(sensor, pins):
    pins.busy = {BUTTON_PIN}
    scope = microscope(on_press=print)
    assert_true_to_scene(scope.capture(), sensor)
    assert scope.notices == ["The button does not work (GPIO busy). Touch Capture instead."]
    pins.busy = set()
    scope.preview()
    assert scope.notices == [] and BUTTON_PIN in pins.alerts


def test_busy_pins_are_claimed_once_free(sensor, pins):
    pins.busy = {LED_PIN}
    scope = microscope(on_press=print)
    with pytest.raises(InstrumentError, match="GPIO busy"):
        scope.capture()
    pins.busy = set()
    assert_true_to_scene(scope.capture(), sensor)
    assert BUTTON_PIN in pins.alerts
