"""The capture sequence: find the exposure, take lit and dark frames, and check the light."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from lidhm.core.progress import Progress, silent
from lidhm.instrument import frames, light
from lidhm.instrument.deadline import within
from lidhm.instrument.parts import Camera, Frame, InstrumentError, Panel
from lidhm.instrument.settings import InstrumentSettings

MIN_EXPOSURE_US = 120

_TARGET_BRIGHTNESS = 0.7
_EXPOSURE_STEPS = 10
_SETTLING_FRAMES = 10
_ROW_US = 30  # exposure moves in whole rows
_GAINS = (1, 2, 4, 8, 16)  # each is one of the sensor's own steps
_GLANCE_US = 200_000
_LIT_US, _DARK_US = 6_000_000, 2_000_000  # in all: the longer a capture lasts, the further cells wander
_DARK_FRAMES = 2
_FRESH_STARTS = 2  # a knock on the bench spoils two pairs of frames

UNSETTLED = "The camera did not take the exposure that it was given. Try again, then restart."
UNSTEADY = "The light changed during the capture. Keep the lid closed, and check the LED's wires."
MOVING = (
    "The cells were moving, so no count could be trusted. Check the chamber's seals, "
    "let the sample settle, and keep the bench still."
)

Take = Callable[[bool, str, int, int], Frame]
"""Takes a frame, given whether the LED is on, the stage, and how many of its frames are done and wanted."""


class Glance(NamedTuple):
    """A quick pair of frames, as bright as a capture's would be."""

    lit: Frame
    dark: Frame
    settled: bool  # else the next glance's exposure is better


@dataclass(frozen=True)
class Exposures:
    """The frames of one capture, all at one exposure."""

    lit: list[Frame]
    dark: list[Frame]
    stray_share: float


@dataclass
class Sequencer:
    """Drives an open camera and the LED. After a failure the camera may be streaming: close it."""

    camera: Camera
    panel: Panel
    settings: InstrumentSettings
    exposure_us: int = 20_000  # the best guess so far, at a gain of 1

    def run(self, progress: Progress) -> Exposures:
        self._find_exposure(progress)
        wanted = min(self.settings.frames, max(2, _LIT_US // self.exposure_us))
        darks = min(_DARK_FRAMES, max(1, _DARK_US // self.exposure_us))
        with self._streaming(1, progress) as take:
            lit = _still_frames(take, max(2, wanted))[:wanted]
            dark = [take(False, "Taking the dark frame", done, darks) for done in range(darks)]
        brightest = max(dark, key=frames.green_counts)
        _check_light(lit[0], brightest)
        return Exposures(lit, dark, light.stray_share(lit[0], brightest))

    def glance(self, progress: Progress = silent) -> Glance:
        """Analogue gain stands in for time, so that a rig that needs seconds still has a live view."""
        gain = next((gain for gain in _GAINS if self.exposure_us <= gain * _GLANCE_US), _GAINS[-1])
        with self._streaming(gain, progress) as take:
            lit, dark = take(True, "Setting the exposure", 0, 2), take(False, "Setting the exposure", 1, 2)
        brightness = frames.brightness(lit)
        if light.GOOD_BRIGHTNESS[0] <= brightness <= light.GOOD_BRIGHTNESS[1]:
            return Glance(lit, dark, settled=True)
        # A clipped frame does not say how far over it is.
        factor = 1 / 8 if brightness > light.CLIPPED else _TARGET_BRIGHTNESS / max(brightness, 0.002)
        before = self.exposure_us
        self.exposure_us = round(
            min(max(before * factor, MIN_EXPOSURE_US), 1000 * self.settings.max_exposure_ms)
        )
        return Glance(lit, dark, settled=self.exposure_us == before)

    def _find_exposure(self, progress: Progress) -> None:
        for _ in range(_EXPOSURE_STEPS):
            lit, dark, settled = self.glance(progress)
            if settled:
                return _check_light(lit, dark)
        raise InstrumentError(UNSTEADY)

    @contextmanager
    def _streaming(self, gain: int, progress: Progress) -> Iterator[Take]:
        """Yields a way to take frames. The sensor warms the sample, so it streams no longer than this."""
        exposure_us = self.exposure_us // gain
        # A fresh frame waits for the one under way, and the first after a start for another.
        timeout_s = self.settings.camera_timeout_s + 3e-6 * exposure_us
        was_lit: bool | None = None

        def take(lit: bool, stage: str, done: int, wanted: int) -> Frame:
            def report(waited_s: float) -> None:
                progress(stage, (done + min(1, 1e6 * waited_s / exposure_us)) / wanted)

            nonlocal was_lit
            self.panel.light(lit)
            for _ in range(_SETTLING_FRAMES):
                report(0)
                next_frame = partial(self.camera.frame, timeout_s, fresh=lit != was_lit)
                frame, was_lit = within(timeout_s, next_frame, meanwhile=report), lit
                error_us = abs(frame.exposure_us - exposure_us)
                if error_us <= _ROW_US + 0.01 * exposure_us and abs(frame.gain / gain - 1) <= 0.02:
                    return frame
            raise InstrumentError(UNSETTLED)

        try:
            self.panel.light(True)
            within(timeout_s, partial(self.camera.start, exposure_us, gain))
            yield take
        finally:
            self.panel.light(False)
        within(timeout_s, self.camera.stop)


def _still_frames(take: Take, wanted: int) -> list[Frame]:
    """From two to `wanted` successive frames in which the cells lie in the same places.

    A lone frame is never enough: only its neighbour shows that the cells kept still while it was exposed.
    """
    still = [take(True, "Capturing", 0, wanted)]
    counts, first, fresh_starts = frames.green_counts(still[0]), frames.fringes_of(still[0]), 0
    while len(still) < wanted:
        frame = take(True, "Capturing", len(still), wanted)
        if abs(frames.green_counts(frame) - counts) > 0.1 * counts + 1:
            raise InstrumentError(UNSTEADY)
        if not frames.moved(first, latest := frames.fringes_of(frame)):
            still.append(frame)
        elif len(still) > 1:
            break
        elif fresh_starts == _FRESH_STARTS:
            raise InstrumentError(MOVING)
        else:
            still, first, fresh_starts = [frame], latest, fresh_starts + 1
    return still


def _check_light(lit: Frame, dark: Frame) -> None:
    if fault := light.fault(lit, dark):
        raise InstrumentError(fault.message)
