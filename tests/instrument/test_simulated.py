"""The capture sequence on the simulated parts."""

import numpy as np
import pytest

from lidhm.core.errors import CancelledError, SettingError
from lidhm.files.images import read_holograms, write_hologram
from lidhm.instrument import frames
from lidhm.instrument.microscope import InstrumentError, open_microscope
from lidhm.instrument.settings import InstrumentSettings
from lidhm.instrument.simulated import FAULTS

MESSAGES = {
    "no_camera": "No camera",
    "busy": "in use",
    "no_frame": "stopped answering",
    "hung": "stopped answering",
    "unsettled": "did not take the exposure",
    "led_dead": "No light",
    "stray_light": "Stray light",
    "moving": "cells were moving",
}


def microscope(on_press=None, **settings):
    settings = InstrumentSettings(simulated_size_px=(320, 256), **{"simulated_seed": 1} | settings)
    return open_microscope(settings, simulate=True, on_press=on_press)


def likeness(*pictures):
    first, second = (frames.fringes(pixels, "BGGR", 0).ravel() for pixels in pictures)
    return np.corrcoef(first, second)[0, 1]


def test_a_capture_is_stored_and_read_back_as_simulated(tmp_path):
    capture = microscope().capture()
    write_hologram(tmp_path / "frame.png", capture.pixels, capture.sidecar)
    (hologram,) = read_holograms(tmp_path / "frame.png", {})
    assert np.array_equal(hologram.pixels, capture.pixels)
    assert hologram.source.simulated and not hologram.source.assumptions
    assert (hologram.settings.black_level, hologram.settings.white_level) == (4096, 65520)
    facts = capture.sidecar["capture"]
    assert (facts["frames"], facts["hot_pixels"], facts["dead_pixels"]) == (4, 12, 5)


def test_a_seed_replays_the_same_captures(tmp_path, monkeypatch):
    def day(home, seed):
        monkeypatch.setenv("LIDHM_HOME", str(tmp_path / home))
        return [microscope(simulated_seed=seed).capture().pixels for _ in range(2)]

    assert np.array_equal(first := day("a", 7), day("b", 7))
    assert not np.array_equal(first, day("c", 8))
    assert not np.array_equal(day("d", None), day("e", None))


def test_each_capture_is_the_previewed_field_and_then_a_new_one():
    scope = microscope()
    assert scope.preview().density_ok
    previewed = scope.bench.render().pixels
    first, second, restarted = scope.capture().pixels, scope.capture().pixels, microscope().capture().pixels
    assert likeness(previewed, first) > 0.99
    assert max(likeness(first, second), likeness(first, restarted)) < 0.5


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_explained_and_the_next_capture_works(fault):
    scope = microscope(camera_timeout_s=1 if fault == "hung" else 30)
    scope.preview()
    scope.inject(fault)
    with pytest.raises(InstrumentError, match=MESSAGES[fault]):
        scope.capture()
    assert not scope.bench.led_on
    assert scope.capture().notes == []


@pytest.mark.parametrize(("fault", "hint"), [("led_dead", "No light"), ("stray_light", "Stray light")])
def test_the_live_view_shows_a_fault_without_ending_it(fault, hint):
    scope = microscope()
    scope.inject(fault)
    view = [scope.preview() for _ in range(4)][-1]
    assert view.exposure_hint.startswith(hint) and not view.exposure_ok
    with pytest.raises(InstrumentError) as refusal:
        scope.capture()
    assert str(refusal.value) == view.problem


@pytest.mark.parametrize(("frames_wanted", "at_done", "kept"), [(4, 0, 4), (4, 0.5, 2), (1, 0, 1)])
def test_only_frames_in_which_the_cells_kept_still_are_averaged(frames_wanted, at_done, kept):
    scope, knocks = microscope(frames=frames_wanted), ["moving"]
    field = scope.bench.render().pixels

    def knock(stage, done):
        if stage == "Capturing" and done > at_done + 0.01 and not knocks:
            scope.bench.fault = None
        elif stage == "Capturing" and done >= at_done and knocks:
            scope.bench.fault = knocks.pop()

    capture = scope.capture(knock)
    assert capture.sidecar["capture"]["frames"] == kept and likeness(field, capture.pixels) > 0.99


def test_one_frame_is_never_taken_on_trust():
    scope = microscope(frames=1)
    scope.inject("moving")
    with pytest.raises(InstrumentError, match="cells were moving"):
        scope.capture()


def test_a_long_exposure_shows_progress_and_can_be_cancelled_within_a_frame():
    scope, shown = microscope(simulated_exposure_ms=2000), []

    def progress(stage, done):
        if stage == "Capturing" and done:
            shown.append(done)
            raise CancelledError

    with pytest.raises(CancelledError):
        scope.capture(progress)
    assert shown[0] < 0.5 and not scope.bench.led_on


def test_the_blank_frame_outlasts_a_restart_and_stays_simulated():
    scope = microscope()
    assert scope.capture().background is None
    with pytest.raises(InstrumentError, match="Take the sample out"):
        scope.capture_blank()
    scope.load_slide("blank")
    blank = scope.capture_blank()
    assert np.array_equal(microscope().capture().background, blank.pixels)
    assert scope.describe()["Blank frame"] != "None yet"
    assert open_microscope(InstrumentSettings(), simulate=False).describe()["Blank frame"] == "None yet"


def test_slides_and_the_button():
    presses = []
    scope = microscope(on_press=lambda: presses.append(1))
    scope.press()
    scope.load_slide("infected")
    assert presses == [1] and scope.capture().sidecar["capture"]["slide"] == "infected"
    with pytest.raises(SettingError, match="healthy, infected"):
        scope.load_slide("sick")
    with pytest.raises(SettingError, match="no_camera"):
        scope.inject("fire")
