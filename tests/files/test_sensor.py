"""What is worked out about a frame when its file does not say."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from lidhm.core.errors import FileError, LidhmError, SettingError


def light(hologram):
    return hologram.pixels - hologram.settings.black_level


def saturated_share(hologram):
    return np.mean(hologram.pixels >= hologram.settings.white_level)


def said(hologram):
    return " ".join(hologram.source.assumptions)


@pytest.mark.parametrize("order", ["BGGR", "RGGB", "GRBG", "GBRG"])
def test_a_bare_mosaic_is_recognised_and_says_what_was_assumed(read, mosaic_of, order):
    hologram = read(mosaic_of(order))
    assert (hologram.settings.bayer, hologram.settings.black_level) == (order, 256)
    assert all(words in said(hologram) for words in (order, "256", "4095", "wavelength_nm 525"))


def test_nothing_is_assumed_when_everything_is_stated(read, mosaic):
    optics = {"wavelength_nm": 525, "bandwidth_nm": 32, "pixel_um": 1.55, "source_mm": 100, "medium_index": 1}
    assert read(mosaic, rig=optics, bayer="BGGR", black_level=256, white_level=4095).source.assumptions == ()


def test_odd_sizes_and_a_transposed_frame_keep_their_mosaic(read, mosaic_of):
    assert read(mosaic_of("BGGR")[1:, :-3]).settings.bayer == "GRBG"
    hologram = read(mosaic_of("GRBG").T)
    assert (hologram.settings.bayer, hologram.source.shape) == ("GBRG", (208, 160))


def test_a_monochrome_sensor_is_no_mosaic_and_its_counts_are_not_copied(read, scene):
    counts = np.rint(1500 * scene).astype(np.uint16)
    hologram = read(counts)
    assert (hologram.settings.bayer, hologram.settings.black_level) == ("none", 0)
    assert np.shares_memory(hologram.pixels, counts)


@pytest.mark.parametrize(
    "stated",
    [{}, {"black_level": 256}, {"black_level": 4096}, {"black_level": 256, "white_level": 4095}],
    ids=str,
)
def test_12_bits_in_the_high_bits_are_the_same_counts(read, mosaic, stated):
    hologram = read(mosaic << 4, **stated)
    assert np.array_equal(light(hologram), mosaic - 256) and hologram.settings.white_level == 4095
    assert "high bits" in said(hologram)


@pytest.mark.parametrize(
    ("store", "stated"),
    [
        (lambda counts: counts >> 2, {}),
        (lambda counts: counts >> 2 << 6, {}),
        (lambda counts: (counts >> 4).astype(np.uint8), {}),
        (lambda counts: (counts >> 4).astype(np.uint8), {"black_level": 256, "white_level": 4095}),
        (lambda counts: counts << 4, {"black_level": 4096, "white_level": 65535}),
        (lambda counts: np.rint(counts * (65535 / 4095)).astype(np.uint16), {}),
        (lambda counts: counts / 4095, {}),
        (lambda counts: counts.astype(np.float32), {}),
        (lambda counts: counts, {}),
    ],
    ids=[
        "10 low",
        "10 high",
        "8",
        "8 stated as 12",
        "12 stated as 16",
        "stretched",
        "0 to 1",
        "float",
        "12 low",
    ],
)
def test_on_any_scale_contrast_is_kept_and_saturation_is_seen(read, mosaic, mosaic_of, scene, store, stated):
    hologram = read(store(mosaic), **stated)
    green = light(hologram)[::2, 1::2]
    assert green.std() / green.mean() == pytest.approx(scene[::2, 1::2].std(), rel=0.01)
    assert saturated_share(hologram) == 0
    clipped = np.minimum(mosaic_of(green=3700), 4095)
    assert saturated_share(read(store(clipped), **stated)) == pytest.approx(
        np.mean(clipped == 4095), abs=0.03
    )


def test_a_sensor_that_clips_below_full_scale_is_seen_to(read, mosaic):
    assert read(np.minimum(mosaic, 2100)).settings.white_level == 2100


@pytest.mark.parametrize("level", [0.2, 1, 255, 4095])
def test_a_float_image_is_not_saturated_by_passing_a_usual_ceiling(read, scene, level):
    assert saturated_share(read(scene * level)) == 0


def test_a_flat_frame_is_saturated_only_at_full_scale(read):
    for level, share in ((1000, 0), (4095, 1), (65520, 1), (65535, 1)):
        assert saturated_share(read(np.full((32, 32), level, np.uint16))) == share


def test_levels_that_cannot_belong_to_the_file_are_refused(read, mosaic):
    with pytest.raises(SettingError, match="black_level cannot be 256"):
        read(mosaic / 4095, black_level=256)
    with pytest.raises(SettingError, match="far above its white_level"):
        read(mosaic, white_level=255)


def test_a_few_missing_pixels_are_filled_from_their_own_colour(read, mosaic):
    holed = mosaic.astype(np.float32)
    holed[10, 10:14], holed[0, 0] = np.nan, np.inf
    hologram = read(holed)
    assert np.allclose(hologram.pixels, mosaic, rtol=0.25) and "NaN or infinite (5)" in said(hologram)
    assert np.isnan(holed[10, 10])
    holed[:20] = np.nan
    with pytest.raises(FileError, match="4,160 pixels that are NaN"):
        read(holed)


@pytest.mark.parametrize(("colour", "wavelength_nm"), [("red", 630), ("blue", 455)])
def test_a_red_or_blue_light_is_used_but_never_at_the_green_wavelength(
    read, mosaic_of, picture_of, scene, colour, wavelength_nm
):
    levels = {"red": 0.02, "green": 0.08, "blue": 0.02} | {colour: 0.4}
    picture, mosaic = picture_of(*levels.values()), mosaic_of(**{key: 4000 * levels[key] for key in levels})
    for frame in (picture, mosaic):
        with pytest.raises(SettingError, match=f"{colour}.* light, but wavelength_nm is 525"):
            read(frame)
    hologram = read(picture, wavelength_nm=wavelength_nm)
    assert np.allclose(hologram.pixels / (0.4 * 65535), scene, atol=0.01) and colour in said(hologram)
    assert read(mosaic, wavelength_nm=wavelength_nm).settings.black_level == 256


def test_a_470_nm_light_is_refused_at_the_default_wavelength(read, mosaic_of, picture_of):
    """It lights the green pixels well too. Read as 525 nm, it would make every cell 12% too heavy."""
    for frame in (mosaic_of(red=70, green=1100, blue=1600), picture_of(0.02, 0.23, 0.42)):
        with pytest.raises(SettingError, match="blue light, but wavelength_nm is 525"):
            read(frame)
        assert read(frame, wavelength_nm=470).settings.wavelength_nm == 470


def test_deep_colour_is_a_picture_at_full_scale_and_counts_below_it(read, picture_of, scene):
    picture = picture_of(0.03, 0.4, 0.12)
    for deep in (picture.astype(np.uint16) * 257, picture / 255):
        assert np.allclose(read(deep).pixels, read(picture).pixels, atol=1)
    demosaiced = np.rint(256 + scene[..., None] * (120, 1800, 600)).astype(np.uint16)
    hologram = read(demosaiced, black_level=256)
    assert np.allclose(light(hologram), 1800 * scene, atol=0.5) and hologram.source.processed


def test_a_stained_smear_is_sent_to_its_own_command(read, picture_of):
    smear = np.full((480, 640, 3), (225, 220, 215), np.uint8)
    for number, (x, y) in enumerate(np.random.default_rng(0).integers(0, (640, 480), (150, 2)).tolist()):
        cv2.circle(smear, (x, y), 18, (205, 150, 165), -1)
        if number % 10 == 0:
            cv2.circle(smear, (x + 5, y), 4, (110, 60, 150), -1)
    with pytest.raises(FileError, match="`lidhm smear`"):
        read(smear)
    assert read(smear, wavelength_nm=525).source.processed
    assert read(picture_of(0.35, 0.4, 0.3)).source.processed  # a white-balanced hologram is pale too


def test_a_background_is_brought_to_the_scale_of_the_frame(read, mosaic):
    blank = mosaic[::-1, ::-1].copy()
    for stored, tolerance in ((blank, 0), (blank << 4, 0), ((blank >> 4).astype(np.uint8), 17)):
        hologram = read(mosaic, background=stored, black_level=256, white_level=4095)
        assert np.allclose(hologram.background, blank, atol=tolerance)
        assert hologram.source.background_sha256 not in (None, hologram.source.sha256)


def test_a_background_that_does_not_match_is_refused(read, mosaic, picture_of):
    with pytest.raises(FileError, match="is 208 × 100 pixels, but array is 208 × 160"):
        read(mosaic, background=mosaic[:100])
    with pytest.raises(FileError, match="one is raw and one is a processed picture"):
        read(mosaic, background=picture_of(0.03, 0.4, 0.12))


def test_a_dark_or_saturated_background_is_refused_by_name(read, mosaic, scene):
    grey = np.rint(1500 * scene).astype(np.uint16)
    unlit = np.random.default_rng(0).normal(256, 2, mosaic.shape).astype(np.uint16)
    blanks = {"dark": [0 * mosaic, unlit], "saturated": [0 * mosaic + 4095, np.minimum(2 * mosaic, 4095)]}
    for cause, frames in blanks.items():
        for frame, stated in ((mosaic, {}), (mosaic, {"black_level": 256, "white_level": 4095}), (grey, {})):
            for blank in frames:
                with pytest.raises(FileError, match=f"The background array is {cause}"):
                    read(frame, background=blank, **stated)


def test_a_subtracted_mean_is_refused_but_a_subtracted_dark_frame_is_not(read, mosaic, mosaic_of, scene):
    for centred in (scene - scene.mean(), mosaic - mosaic.mean(), np.int16(1000 * scene - 1000)):
        with pytest.raises(FileError, match="below zero, as if its mean had been subtracted"):
            read(centred)
    dark = np.random.default_rng(0).normal(256, 3, mosaic.shape)
    assert read(mosaic_of(red=900, green=0, blue=0) - dark, wavelength_nm=650).settings.black_level == 0


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(
    samples=arrays(
        st.sampled_from(["u1", "u2", "i2", "u4", "i8", "f2", "f4", "f8"]),
        st.builds(
            tuple.__add__,
            array_shapes(min_dims=2, max_dims=2, min_side=16),
            st.sampled_from([(), (3,), (4,)]),
        ),
    )
)
def test_any_array_is_refused_or_has_finite_pixels_and_ordered_levels(read, samples):
    try:
        hologram = read(samples, rig={})
    except LidhmError as error:
        assert "\n" not in str(error)
    else:
        assert hologram.pixels.shape == samples.shape[:2] and np.isfinite(hologram.pixels).all()
        assert 0 <= hologram.settings.black_level < hologram.settings.white_level < np.inf
