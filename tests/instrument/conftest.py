"""The real picamera2 and RPi.GPIO packages, over stand-ins for what exists only on a Raspberry Pi."""

import importlib
import importlib.util
import os
import sys
from contextlib import contextmanager
from threading import Event
from types import SimpleNamespace
from unittest.mock import MagicMock, create_autospec

import numpy as np
import pytest

from lidhm.instrument import device, pi_camera
from lidhm.instrument.pi_panel import LED_PIN

PI_ONLY = ("av", "libcamera", "pykms", "prctl", "pidng", "pidng.core", "pidng.camdefs")


@pytest.fixture(autouse=True)
def scratch_system(tmp_path, monkeypatch):
    """An empty home, an empty root for system files, and a folder of stand-in commands."""
    for name in ("root", "bin"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("LIDHM_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(device, "ROOT", tmp_path / "root")


@pytest.fixture
def system(tmp_path):
    def write(path, text):
        path = tmp_path / "root" / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def command(name, script=""):
        path = tmp_path / "bin" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f'#!/bin/sh\necho "${{0##*/}} $*" >>"{tmp_path}/calls"\n{script}\n')
        path.chmod(0o755)
        return path

    def calls():
        return (tmp_path / "calls").read_text().splitlines()

    (tmp_path / "calls").touch()
    return SimpleNamespace(root=tmp_path / "root", write=write, command=command, calls=calls)


def need(package):
    if sys.platform != "linux" or not importlib.util.find_spec(package):
        pytest.skip("needs Linux and: pip install --no-deps -r tests/requirements-pi.txt")


@pytest.fixture(scope="session")
def real_picamera2():
    if "picamera2" not in sys.modules:
        need("picamera2")
    with pytest.MonkeyPatch.context() as patch:
        for name in PI_ONLY:
            patch.setitem(sys.modules, name, MagicMock())
        module = importlib.import_module("picamera2")
        sys.modules["libcamera"].CameraManager.singleton().cameras = []
    del sys.modules["picamera2"]  # so that other tests meet this computer as it is
    # Building this takes most of a second.
    return SimpleNamespace(module=module, spec=create_autospec(module.Picamera2))


class Lgpio:
    """The kernel's side of the pins."""

    error = type("error", (Exception,), {})
    SET_PULL_NONE, SET_PULL_UP, SET_PULL_DOWN = 0x80, 0x20, 0x40
    RISING_EDGE, FALLING_EDGE, BOTH_EDGES = 1, 2, 3

    def __init__(self):
        self.modes, self.levels, self.alerts, self.debounce_us = {}, {}, {}, {}
        self.busy = set()  # pins that another program holds

    def gpiochip_open(self, chip):
        return 0

    def gpio_claim_output(self, chip, pin, level, flags):
        if pin in self.busy:
            raise self.error("GPIO busy")
        self.modes[pin], self.levels[pin] = 0x200, level
        return 0

    def gpio_claim_input(self, chip, pin, flags):
        if pin in self.busy:
            raise self.error("GPIO busy")
        self.modes[pin], self.levels[pin] = 0x100 | flags, 1
        return 0

    def gpio_read(self, chip, pin):
        return self.levels[pin]

    def gpio_claim_alert(self, chip, pin, edge, flags):
        self.modes[pin] = 0x400 | flags | edge << 17
        return 0

    def gpio_set_debounce_micros(self, chip, pin, microseconds):
        self.debounce_us[pin] = microseconds
        return 0

    def gpio_get_mode(self, chip, pin):
        return self.modes.get(pin, 0)

    def gpio_write(self, chip, pin, level):
        self.levels[pin] = level
        return 0

    def gpio_free(self, chip, pin):
        self.modes.pop(pin, None)

    def callback(self, chip, pin, func):
        self.alerts[pin] = func
        return SimpleNamespace(cancel=lambda: self.alerts.pop(pin))


@pytest.fixture
def pins(monkeypatch):
    need("RPi")
    lgpio = Lgpio()
    monkeypatch.setitem(sys.modules, "lgpio", lgpio)
    monkeypatch.setenv("RPI_LGPIO_REVISION", "c03114")
    monkeypatch.setenv("RPI_LGPIO_CHIP", "0")
    yield lgpio
    for name in ("RPi", "RPi.GPIO"):
        sys.modules.pop(name, None)


class Sensor:
    """An HQ camera with its known habits, behind picamera2's own signatures."""

    def __init__(self, picamera2, pins):
        self.pins = pins
        self.format, self.size, self.models = "SBGGR12", None, ["imx477"]
        self.counts_per_ms, self.stray_per_ms = 40, 0
        self.lag, self.gain_error, self.gain = 3, 1.0, 1.0
        self.exposed_us = []  # by each frame so far
        self.busy = self.silent = self.close_hangs = self.job_queued = self.streaming = False
        self.released = Event()
        self.exposure_us, self.asked = 33_000, None
        self.lit_before = False

        self.request = create_autospec(picamera2.module.CompletedRequest, instance=True)
        self.Picamera2 = picamera2.spec
        self.Picamera2.reset_mock()
        self.Picamera2.side_effect = self.open
        self.Picamera2.global_camera_info.side_effect = lambda: [{"Model": name} for name in self.models]
        self.camera = self.Picamera2.return_value
        self.camera.create_still_configuration.side_effect = lambda **streams: streams
        for name in (
            "configure",
            "camera_configuration",
            "set_controls",
            "start",
            "stop",
            "captured_request",
            "cancel_all_and_flush",
            "close",
        ):
            getattr(self.camera, name).side_effect = getattr(self, name)

    def scene(self):
        """Green light through a BGGR mosaic, brighter to the right, so a slip of a row or a column shows."""
        width, height = self.raw["size"]
        return np.tile(np.float32([[0.3, 1], [1, 0.1]]), (height // 2, width // 2)) * np.linspace(
            0.8, 1, width, dtype=np.float32
        )

    def open(self, camera_num):
        assert self.models[camera_num] == "imx477"
        if self.busy:
            raise RuntimeError("Camera __init__ sequence did not complete.") from RuntimeError(
                "Failed to acquire camera: Device or resource busy"
            )
        self.asked = None
        return self.camera

    def configure(self, streams):
        whole = streams.get("sensor") == {"output_size": pi_camera.SIZE_PX, "bit_depth": 12}
        packed = streams["raw"]["format"].endswith("_CSI2P")
        size = self.size or (streams["raw"]["size"] if whole else (2028, 1520))
        self.raw = {"format": self.format + "_CSI2P" * packed, "size": size, "stride": (2 * size[0] | 63) + 1}

    def camera_configuration(self):
        return {"raw": self.raw}

    def set_controls(self, controls):
        assert controls.keys() <= {"AeEnable", "ExposureTime", "AnalogueGain"}
        assert isinstance(controls["ExposureTime"], int) and controls["ExposureTime"] > 0
        assert isinstance(controls["AnalogueGain"], float) and 1 <= controls["AnalogueGain"] <= 22
        if (asked := (controls["ExposureTime"], controls["AnalogueGain"])) != self.asked:
            self.asked, self.frames_behind = asked, self.lag

    def start(self):
        assert not self.streaming
        self.streaming = True

    def stop(self):
        self.streaming = False

    @contextmanager
    def captured_request(self, wait=None, flush=None):
        assert self.streaming and wait and wait is not True, "this could block for ever"
        if self.silent:
            self.job_queued = True
            self.released.wait()  # worse than the real one, which keeps to `wait`
            raise TimeoutError
        if self.frames_behind:
            self.frames_behind -= 1
        else:
            self.exposure_us, self.gain = self.asked[0] // 29 * 29, self.asked[1] * self.gain_error
        self.exposed_us.append(self.exposure_us)
        assert wait > 2e-6 * self.exposure_us, "a real frame could not have come in time"
        # Unless it is flushed, the frame under way has the light of the one before.
        self.lit_before = lit = self.pins.levels[LED_PIN] if flush else self.lit_before

        light = (self.scene() * self.counts_per_ms * lit + self.stray_per_ms) * self.exposure_us / 1000
        counts = np.minimum(np.rint(256 + light * self.gain), 4095).astype("<u2") << 4 * self.format.endswith(
            "16"
        )
        rows = np.full((counts.shape[0], self.raw["stride"]), 0xEE, np.uint8)
        rows[:, : 2 * counts.shape[1]] = counts.view(np.uint8)
        self.request.make_array.side_effect = {"raw": rows}.__getitem__
        self.request.get_metadata.return_value = {
            "ExposureTime": self.exposure_us,
            "AnalogueGain": self.gain,
            "SensorBlackLevels": (4096,) * 4,
        }
        yield self.request
        self.request.make_array.side_effect = RuntimeError("released")

    def cancel_all_and_flush(self):
        self.job_queued = False

    def close(self):
        if self.job_queued or self.close_hangs:
            self.released.wait()
        self.streaming = False


@pytest.fixture
def sensor(real_picamera2, pins, monkeypatch):
    sensor = Sensor(real_picamera2, pins)
    monkeypatch.setitem(sys.modules, "picamera2", SimpleNamespace(Picamera2=sensor.Picamera2))
    monkeypatch.setattr(pi_camera, "SIZE_PX", (300, 260))
    yield sensor
    sensor.released.set()
