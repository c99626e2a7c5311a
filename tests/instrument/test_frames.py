"""Averaging, movement, hints and the blank frame, against frames whose truth is known."""

from functools import cache

import numpy as np
import pytest

from lidhm.files.images import read_holograms
from lidhm.instrument import blank, frames, preview
from lidhm.instrument.parts import Frame, InstrumentError
from lidhm.instrument.sequence import Glance
from lidhm.simulation import Scene, simulate


def frame(pixels):
    return Frame(np.asarray(pixels, np.uint16), "BGGR", 256, 1000, 1)


def flat(counts):
    return np.full((32, 32), counts)


@cache
def seen(**scene):
    return simulate(Scene(width_px=512, height_px=512, **scene)).pixels


def hologram(**scene):
    return next(read_holograms(seen(**scene), {"bayer": "BGGR", "black_level": 256, "white_level": 4095}))


def fringes(pixels):
    return frames.fringes(pixels, "BGGR", 256)


def test_the_average_keeps_fractions_of_a_count():
    lit = [frame(flat(counts)) for counts in (1000, 1000, 1000, 1001)]
    pixels, hot, dead = frames.combine(lit, [frame(flat(260)), frame(flat(261))])
    assert pixels.dtype == np.uint16 and hot == dead == 0
    assert (pixels == (1000.25 - 260.5 + 256) * 16).all()


def test_a_pixel_clipped_in_any_frame_reads_as_white():
    clipped = flat(3000)
    clipped[4, 5] = 4095
    pixels, *_ = frames.combine([frame(clipped), frame(flat(3000))], [frame(flat(280))])
    assert np.argwhere(pixels == frames.WHITE_LEVEL).tolist() == [[4, 5]]


def test_hot_pixels_take_their_own_colour_even_at_the_edge():
    mosaic = np.tile([[700, 2000], [2000, 400]], (16, 16))
    lit, dark = mosaic.copy(), flat(256)
    for place in ((0, 0), (31, 31), (10, 11), (0, 30)):
        lit[place] = dark[place] = 4095
    pixels, hot, _ = frames.combine([frame(lit)], [frame(dark)])
    assert hot == 4 and (pixels == 16 * mosaic).all()


def test_dead_pixels_are_mended_alone_in_pairs_and_down_a_column():
    mosaic = np.tile([[700, 2000], [2000, 500]], (16, 16))
    lit = mosaic.copy()
    lit[0, 0] = lit[31, 31] = lit[10, 11] = lit[10, 13] = 256
    lit[:, 20], lit[5, 4] = 260, 0
    pixels, _, dead = frames.combine([frame(lit)], [frame(flat(256))])
    assert dead == 37 and (pixels == 16 * mosaic).all()


@pytest.mark.parametrize(
    "scene",
    [{"cells_per_mm2": 3000}, {"bandwidth_nm": 0, "pinhole_um": 0, "depth_um": 300}, {"exposure": 0.03}],
    ids=str,
)
def test_no_fringe_is_taken_for_a_dead_pixel(scene):
    assert frames.combine([frame(seen(**scene))], [frame(np.full((512, 512), 256))])[2] == 0


@pytest.mark.parametrize(
    ("scene", "later", "moved"),
    [
        ({}, {}, False),
        ({}, {"shift_px": (0.25, 0)}, False),
        ({}, {"shift_px": (0, 1)}, True),
        ({}, {"flicker_pct": 5}, False),
        ({"exposure": 0.05}, {}, False),
        ({"exposure": 0.05}, {"shift_px": (1, 0)}, True),
        ({"cells_per_mm2": 0}, {}, False),
    ],
    ids=str,
)
def test_movement_is_told_from_noise(scene, later, moved):
    assert frames.moved(fringes(seen(**scene)), fringes(seen(**scene, **later, noise_seed=1))) is moved


def test_flow_in_one_corner_is_movement():
    later = seen(noise_seed=1).copy()
    later[:200, :200] = seen(noise_seed=1, shift_px=(3, 0))[:200, :200]
    assert frames.moved(fringes(seen()), fringes(later))


@pytest.mark.parametrize(
    ("density", "hint"), [(0, "No cells"), (80, "Few"), (250, "Good"), (1200, "Good"), (2500, "Crowded")]
)
def test_density_hint(density, hint):
    view = preview.of(Glance(frame(seen(cells_per_mm2=density)), frame(flat(256)), settled=True))
    assert view.density_hint.startswith(hint) and view.density_ok == (hint == "Good")
    assert view.exposure_ok and view.picture.dtype == np.uint8


@pytest.mark.parametrize(("counts", "hint"), [(256, "No light"), (4095, "Too bright")])
def test_unusable_light_gives_no_density(counts, hint):
    view = preview.of(Glance(frame(np.full((256, 256), counts)), frame(flat(256)), settled=True))
    assert view.exposure_hint.startswith(hint) and not view.exposure_ok and not view.density_ok


@pytest.fixture
def dusty_blank(tmp_path):
    blank.store(tmp_path / "blank.npz", hologram(cells_per_mm2=0, sensor_dust_per_mm2=90))
    return tmp_path / "blank.npz"


def test_a_blank_is_used_while_its_dust_is_there(dusty_blank):
    found, problem = blank.matching(dusty_blank, seen(sensor_dust_per_mm2=90, noise_seed=1), "BGGR", 256)
    assert problem is None and np.array_equal(found, seen(cells_per_mm2=0, sensor_dust_per_mm2=90))


def test_a_blank_is_dropped_once_the_sensor_is_cleaned(dusty_blank):
    assert blank.matching(dusty_blank, seen(), "BGGR", 256) == (None, blank.OUTDATED)
    assert blank.matching(dusty_blank, seen()[:400], "BGGR", 256) == (None, blank.OUTDATED)


@pytest.mark.parametrize(("density", "dust"), [(80, 0), (35, 0), (15, 30)])
def test_a_sample_cannot_replace_the_blank(dusty_blank, density, dust):
    before = dusty_blank.read_bytes()
    with pytest.raises(InstrumentError, match="not empty"):
        blank.store(dusty_blank, hologram(cells_per_mm2=density, sensor_dust_per_mm2=dust))
    assert dusty_blank.read_bytes() == before


@pytest.mark.parametrize("kept", [0, 10, 100_000])
def test_a_damaged_blank_is_not_used(dusty_blank, kept):
    dusty_blank.write_bytes(dusty_blank.read_bytes()[:kept])
    assert blank.matching(dusty_blank, seen(), "BGGR", 256) == (None, blank.UNREADABLE)


def test_a_newer_blank_is_not_used(dusty_blank):
    np.savez(dusty_blank, version=2, pixels=seen(cells_per_mm2=0))
    assert blank.matching(dusty_blank, seen(), "BGGR", 256) == (None, blank.UNREADABLE)
