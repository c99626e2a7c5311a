import numpy as np
import pytest
import tifffile

from lidhm.core.errors import FileError
from lidhm.smear import inputs
from lidhm.smear.photos import read_photo


def test_normalising_removes_the_lamp_but_keeps_the_parasite(draw):
    crop = draw.crop((0.2, 0.3))
    usual, tinted = (inputs.normalised((crop * gain).astype(np.uint8)) for gain in (1, (0.7, 0.9, 1.15)))
    assert np.abs(usual.astype(int) - tinted).mean() < 1
    assert usual[..., 1].min() < inputs.CELL_LEVEL - 80


def test_border_fill_replaces_the_surround_and_spares_a_nucleus():
    crop = np.full((100, 100, 3), (200, 150, 190), np.uint8)
    crop[30:70, 40:80] = 10
    assert np.array_equal(inputs.fill_border(crop), crop)
    crop[:, :20] = 0
    filled = inputs.fill_border(crop)
    assert np.array_equal(filled[:, 20:], crop[:, 20:])
    assert filled[:, :20].mean(axis=(0, 1)) == pytest.approx(crop[:, 20:].mean(axis=(0, 1)), abs=8)
    assert np.array_equal(filled, inputs.fill_border(crop))


def test_seven_channels_are_colour_enhanced_colour_and_edges(draw):
    crop = draw.crop((0.2, 0.3), side=100, on_black=False)
    channels = inputs.seven_channels(crop)
    assert np.array_equal(channels[..., :3], crop)
    assert channels[..., 3:6].std() > 1.4 * crop.std()
    assert set(np.unique(channels[..., 6])) == {0, 255}


def test_deep_and_transparent_files_read_as_the_plain_one(draw, tmp_path):
    crop = draw.crop()
    for bits in (12, 16):
        tifffile.imwrite(tmp_path / "deep.tif", crop.astype(np.uint16) << (bits - 8))
        assert np.array_equal(read_photo(tmp_path / "deep.tif"), crop)
    inside = crop.any(axis=2, keepdims=True)
    clear = np.dstack([np.where(inside, crop, 255), 255 * inside]).astype(np.uint8)
    assert np.array_equal(read_photo(draw.save(tmp_path / "clear.png", clear)), crop)


def test_a_tiny_image_is_refused(draw, tmp_path):
    with pytest.raises(FileError, match="too small"):
        read_photo(draw.save(tmp_path / "dot.png", draw.crop()[50:58, 50:58]))
