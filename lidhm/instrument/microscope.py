"""The instrument as the rest of lidhm sees it. Call it from one thread."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from time import monotonic
from typing import Any

import numpy as np
from msgspec import structs

from lidhm.core.errors import FileError, SettingError
from lidhm.core.hologram import Hologram
from lidhm.core.home import data_folder
from lidhm.core.progress import Progress, silent
from lidhm.files.images import read_holograms
from lidhm.files.settings import resolve, to_plain
from lidhm.instrument import blank, clock, device, frames, preview
from lidhm.instrument.deadline import within
from lidhm.instrument.parts import BUSY, Camera, InstrumentError, Panel
from lidhm.instrument.pi_camera import PiCamera
from lidhm.instrument.pi_panel import PiPanel
from lidhm.instrument.preview import Preview
from lidhm.instrument.sequence import Sequencer
from lidhm.instrument.settings import InstrumentSettings
from lidhm.instrument.simulated import Bench

__all__ = ["Capture", "InstrumentError", "Microscope", "Preview", "SimulatedMicroscope", "open_microscope"]

_OPTICS = ("wavelength_nm", "bandwidth_nm", "pixel_um", "source_mm", "medium_index")


@dataclass(frozen=True)
class Capture:
    pixels: np.ndarray  # uint16, averaged and dark-corrected, with the sidecar's black and white levels
    sidecar: dict[str, Any]
    background: np.ndarray | None = None  # the stored blank frame, on the same scale

    @property
    def notes(self) -> list[str]:
        """What the operator should know about this capture, in plain words."""
        return self.sidecar["capture"]["notes"]

    def hologram(self) -> Hologram:
        """As if it had been stored and read again."""
        settings = {key: value for key, value in self.sidecar.items() if key not in ("capture", "simulated")}
        read = next(read_holograms(self.pixels, settings))
        source = structs.replace(read.source, name="capture", simulated="simulated" in self.sidecar)
        return replace(read, source=source, background=self.background)


class Microscope:
    """Every call ends in bounded time with the LED off. After a fault the next call reopens the camera."""

    simulated = False
    _blank_name = "blank.npz"

    def __init__(self, settings: InstrumentSettings, open_camera: Callable[[], Camera], panel: Panel) -> None:
        self._settings = settings
        self._open_camera = open_camera
        self._panel = panel
        self._sequencer: Sequencer | None = None
        self._busy_s: tuple[float, float] | None = None  # when the camera was first and last found busy
        self._blank_path = data_folder() / self._blank_name

    @property
    def notices(self) -> list[str]:
        """Faults that do not stop a capture. Any thread may ask."""
        return [problem] if (problem := self._panel.button_problem) else []

    @property
    def blank_taken(self) -> datetime | None:
        """Any thread may ask."""
        return blank.taken(self._blank_path)

    def capture(self, progress: Progress = silent) -> Capture:
        """One field of the sample."""
        pixels, sidecar = self._expose(progress)
        background, problem = blank.matching(
            self._blank_path, pixels, sidecar["bayer"], sidecar["black_level"]
        )
        if problem:
            sidecar["capture"]["notes"].append(problem)
        return Capture(pixels, sidecar, background)

    def capture_blank(self, progress: Progress = silent) -> Capture:
        """With the sample taken out: store the frame that later captures bring as their background."""
        pixels, sidecar = self._expose(progress)
        blank.store(self._blank_path, (capture := Capture(pixels, sidecar)).hologram(), progress)
        return capture

    def preview(self) -> Preview:
        """One frame for the live view. Each call also brings the exposure closer."""
        # picamera2 leaks a file descriptor each time that it finds the camera busy. The live view asks
        # all day, so it tries ever more rarely. A capture always tries.
        if self._busy_s and monotonic() - self._busy_s[1] < (self._busy_s[1] - self._busy_s[0]) / 10:
            raise InstrumentError(BUSY)
        with self._working() as sequencer:
            glance = sequencer.glance()
        return preview.of(glance)

    def describe(self) -> dict[str, str]:
        """Labelled facts for a person to read. A fault is one of them, and is not raised."""
        try:
            with self._working() as sequencer:
                camera = sequencer.camera.name
        except InstrumentError as error:
            camera = str(error)
        taken = self.blank_taken
        return {
            "Camera": camera,
            "Blank frame": f"{taken.astimezone():%Y-%m-%d %H:%M}" if taken else "None yet",
        }

    def close(self) -> None:
        try:
            self._panel.close()
        finally:
            self._drop_camera()

    def _expose(self, progress: Progress) -> tuple[np.ndarray, dict[str, Any]]:
        with self._working() as sequencer:
            taken = sequencer.run(progress)
            known = sequencer.camera.sidecar()
        progress("Averaging the frames", 0)
        pixels, hot_pixels, dead_pixels = frames.combine(taken.lit, taken.dark)
        first, health, dated = taken.lit[0], device.health(), clock.read().trusted
        return pixels, {
            **_rig_optics(),
            **known,
            "bayer": first.bayer,
            "black_level": first.black_level * frames.SCALE,
            "white_level": frames.WHITE_LEVEL,
            "capture": {
                **known.get("capture", {}),
                "camera": sequencer.camera.name,
                "exposure_us": first.exposure_us,
                "frames": len(taken.lit),
                "dark_frames": len(taken.dark),
                "hot_pixels": hot_pixels,
                "dead_pixels": dead_pixels,
                "stray_light_pct": round(100 * taken.stray_share, 2),
                "cpu_temperature_c": health.temperature_c,
                "throttled": health.throttled,
                "notes": [] if dated else [clock.UNTRUSTED],
            },
        }

    @contextmanager
    def _working(self) -> Iterator[Sequencer]:
        # The camera comes first: when the service holds both it and the pins, its message is the useful one.
        if self._sequencer is None:
            self._sequencer = Sequencer(self._open(), self._panel, self._settings)
        try:
            self._panel.claim()
            yield self._sequencer
        except BaseException:
            self._drop_camera()  # it is in no known state
            raise

    def _open(self) -> Camera:
        busy_s, self._busy_s = self._busy_s, None
        try:
            # Opening also imports picamera2 and starts libcamera, which is slow from a cold card.
            return within(4 * self._settings.camera_timeout_s, self._open_camera, if_late=self._close_camera)
        except InstrumentError as error:
            if str(error) == BUSY:
                self._busy_s = (busy_s[0] if busy_s else monotonic(), monotonic())
            raise

    def _drop_camera(self) -> None:
        sequencer, self._sequencer = self._sequencer, None
        if sequencer:
            self._close_camera(sequencer.camera)

    def _close_camera(self, camera: Camera) -> None:
        with suppress(InstrumentError):  # the fault that led here is the one to report
            within(self._settings.camera_timeout_s, camera.close)


class SimulatedMicroscope(Microscope):
    """The same instrument on simulated parts, with a way to do what a hand would."""

    simulated = True
    _blank_name = "blank-simulated.npz"

    def __init__(self, settings: InstrumentSettings, on_press: Callable[[], None] | None) -> None:
        self.bench = Bench(settings, on_press, data_folder() / "simulated-fields.txt")
        super().__init__(settings, self.bench.open_camera, self.bench)

    def load_slide(self, name: str) -> None:
        """Put in one of `simulated.SLIDES`."""
        self.bench.load_slide(name)

    def press(self) -> None:
        self.bench.press()

    def inject(self, fault: str) -> None:
        """Cause one of `simulated.FAULTS`. It lasts until the end of the next capture."""
        self._drop_camera()
        self.bench.inject(fault)

    def preview(self) -> Preview:
        self.bench.render()
        return super().preview()

    def _expose(self, progress: Progress) -> tuple[np.ndarray, dict[str, Any]]:
        try:
            progress("Simulating the sample", 0)
            self.bench.render()  # here, where the camera's deadline does not apply
            return super()._expose(progress)
        finally:
            self.bench.move_on()


def _rig_optics() -> dict[str, Any]:
    """Stored with the frame, so that a later change of LED or distance cannot change how it is read."""
    try:
        rig = to_plain(resolve({}))
    except (FileError, SettingError):  # the frame is kept, and its analysis reports the damaged profile
        return {}
    return {name: rig[name] for name in _OPTICS}


def open_microscope(
    settings: InstrumentSettings, *, simulate: bool, on_press: Callable[[], None] | None = None
) -> Microscope:
    """Never fails for want of hardware. `on_press` runs on another thread, and should only queue work."""
    if simulate:
        return SimulatedMicroscope(settings, on_press)
    panel = PiPanel(on_press)
    if on_press:
        with suppress(InstrumentError):  # each later call tries again, and reports it
            panel.claim()
    return Microscope(settings, PiCamera, panel)
