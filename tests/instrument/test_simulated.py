"""The capture sequence on the simulated parts."""

import numpy as np
import pytest

from lidhm.core.errors import SettingError
from lidhm.files.images import read_holograms, write_hologram
from lidhm.instrument import frames
from lidhm.instrument.microscope import MOVED, InstrumentError, open_microscope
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
}


def microscope(on_press=None, **settings):
    settings = InstrumentSettings(simulated_size_px=(320, 256), **settings)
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
    assert capture.sidecar["capture"]["frames"] == 4 and capture.sidecar["capture"]["hot_pixels"] == 12


def test_each_capture_is_the_previewed_field_and_then_a_new_one():
    scope = microscope()
    assert scope.preview().density_ok
    previewed = scope.bench.render().pixels
    first, second, restarted = scope.capture().pixels, scope.capture().pixels, microscope().capture().pixels
    assert likeness(previewed, first) > 0.99
    assert max(likeness(first, second), likeness(first, restarted)) < 0.5


@pytest.mark.parametrize("fault", sorted(set(FAULTS) - {"moving"}))
def test_a_fault_is_explained_and_the_next_capture_works(fault):
    scope = microscope(camera_timeout_s=1 if fault == "hung" else 30)
    scope.preview()
    scope.inject(fault)
    with pytest.raises(InstrumentError, match=MESSAGES[fault]):
        scope.capture()
    assert not scope.bench.led_on
    assert scope.capture().notes == []


def test_the_live_view_shows_a_fault_without_ending_it():
    scope = microscope()
    scope.inject("led_dead")
    assert [scope.preview().exposure_hint for _ in range(2)][-1] == "No light: check the LED"
    with pytest.raises(InstrumentError, match="No light"):
        scope.capture()


def test_moving_cells_are_not_averaged():
    scope = microscope()
    scope.inject("moving")
    capture = scope.capture()
    assert capture.sidecar["capture"]["frames"] == 1 and capture.notes == [MOVED]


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
