"""The capture sequence: find the exposure, take lit and dark frames, and check the light."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from lidhm.core.progress import Progress
from lidhm.instrument import frames
from lidhm.instrument.deadline import within
from lidhm.instrument.parts import Camera, Frame, InstrumentError, Panel
from lidhm.instrument.settings import InstrumentSettings

MIN_EXPOSURE_US = 120
GOOD_BRIGHTNESS = (0.55, 0.85)
LEAST_BRIGHTNESS = 0.02

_TARGET_BRIGHTNESS = 0.7
_EXPOSURE_STEPS = 8
_SETTLING_FRAMES = 10
_ROW_US = 30  # exposure moves in whole rows
_DARK_FRAMES = 2
_STRAY_SHARE = 0.05  # less than this is subtracted with the dark frame
_STRAY_COUNTS = 8  # a warm sensor's black level drifts by a few counts

UNSETTLED = "The camera did not take the exposure that it was given. Try again, then restart."
NO_LIGHT = "No light reaches the sensor. Check that the LED is plugged in and that the pinhole is clear."
TOO_BRIGHT = "The light is too bright for the shortest exposure. Check that the pinhole is in place."
UNSTEADY = "The light changed during the capture. Keep the lid closed, and check the LED's wires."
STRAY_LIGHT = "Stray light reaches the sensor. Close the lid, and keep the instrument out of the sun."
LED_IDLE = (
    "The sensor sees the same light with the LED on and off. Close the lid; "
    "if it is closed, check the LED and its wires."
)


@dataclass(frozen=True)
class Exposures:
    """The frames of one capture, all at one exposure."""

    lit: list[Frame]
    dark: list[Frame]
    moved: bool  # the cells moved, so `lit` ends early
    stray_share: float


@dataclass
class Sequencer:
    """Drives an open camera and the LED. After a failure the camera may be streaming: close it."""

    camera: Camera
    panel: Panel
    settings: InstrumentSettings
    exposure_us: int = 20_000  # the best guess so far

    def run(self, progress: Progress) -> Exposures:
        self._find_exposure(progress)
        lit = self._lit_frames(progress)
        dark: list[Frame] = []
        with self._streaming(lit=False) as take:
            while len(dark) < _DARK_FRAMES:
                progress("Taking the dark frame", len(dark) / _DARK_FRAMES)
                dark.append(take())
        return Exposures(lit, dark, len(lit) < self.settings.frames, _stray_share(lit[0], dark))

    def glance(self) -> tuple[Frame, bool]:
        """One lit frame, and whether its exposure can stay. If not, the next one's is better."""
        with self._streaming(lit=True) as take:
            frame = take()
        brightness = frames.brightness(frame)
        if GOOD_BRIGHTNESS[0] <= brightness <= GOOD_BRIGHTNESS[1]:
            return frame, True
        # A clipped frame does not say how far over it is.
        factor = 1 / 8 if brightness > 0.99 else _TARGET_BRIGHTNESS / max(brightness, 0.01)
        before = self.exposure_us
        self.exposure_us = round(
            min(max(before * factor, MIN_EXPOSURE_US), 1000 * self.settings.max_exposure_ms)
        )
        return frame, self.exposure_us == before

    def _find_exposure(self, progress: Progress) -> None:
        for step in range(_EXPOSURE_STEPS):
            progress("Setting the exposure", step / _EXPOSURE_STEPS)
            frame, settled = self.glance()
            if frames.brightness(frame) < LEAST_BRIGHTNESS and settled:
                raise InstrumentError(NO_LIGHT)
            if settled:
                return
        raise InstrumentError(UNSTEADY)

    def _lit_frames(self, progress: Progress) -> list[Frame]:
        """Frames to average: as many as the settings ask for, or those before the cells moved."""
        with self._streaming(lit=True) as take:
            progress("Capturing", 0)
            lit = [first := take()]
            counts = frames.green_counts(first)
            fringes = frames.fringes(first.pixels, first.bayer, first.black_level)
            while len(lit) < self.settings.frames:
                progress("Capturing", len(lit) / self.settings.frames)
                frame = take()
                if abs(frames.green_counts(frame) - counts) > 0.1 * counts + 1:
                    raise InstrumentError(UNSTEADY)
                if frames.moved(fringes, frames.fringes(frame.pixels, frame.bayer, frame.black_level)):
                    break
                lit.append(frame)
        return lit

    @contextmanager
    def _streaming(self, *, lit: bool) -> Iterator[Callable[[], Frame]]:
        """Yields a way to take frames. The sensor warms the sample, so it streams no longer than this."""
        # A fresh frame waits for the one under way, and the first after a start for another.
        timeout_s = self.settings.camera_timeout_s + 3e-6 * self.exposure_us
        fresh = True

        def take() -> Frame:
            nonlocal fresh
            for _ in range(_SETTLING_FRAMES):
                frame = within(timeout_s, partial(self.camera.frame, timeout_s, fresh=fresh))
                fresh = False
                error_us = abs(frame.exposure_us - self.exposure_us)
                if error_us <= _ROW_US + 0.01 * self.exposure_us and abs(frame.gain - 1) <= 0.02:
                    return frame
            raise InstrumentError(UNSETTLED)

        try:
            self.panel.light(lit)
            within(timeout_s, partial(self.camera.start, self.exposure_us))
            yield take
        finally:
            self.panel.light(False)
        within(timeout_s, self.camera.stop)


def _stray_share(lit: Frame, dark: list[Frame]) -> float:
    """The share of the light that is not the LED's. Refuses light that would spoil the result."""
    stray = max(0, *map(frames.green_counts, dark))
    total = frames.green_counts(lit)
    if stray > _STRAY_COUNTS + _STRAY_SHARE * total:
        raise InstrumentError(LED_IDLE if stray > 0.95 * total else STRAY_LIGHT)
    brightness = frames.brightness(lit)
    if brightness < LEAST_BRIGHTNESS:
        raise InstrumentError(NO_LIGHT)
    if brightness > 0.99:
        raise InstrumentError(TOO_BRIGHT)
    return stray / total
