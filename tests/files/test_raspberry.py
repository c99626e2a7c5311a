"""Raw buffers as picamera2 hands them out, and the Pi 5's lossy compression."""

import numpy as np
import pytest
import tifffile

from lidhm.core.errors import FileError


def packed(counts, bits):
    """MIPI CSI-2: the high bytes of a group of pixels, then one byte with all their low bits."""
    spare = bits - 8
    groups = (counts >> (12 - bits)).reshape(len(counts), -1, 8 // spare)
    low = ((groups % 2**spare) << (spare * np.arange(8 // spare))).sum(axis=2, keepdims=True)
    return np.concatenate([groups >> spare, low], axis=2).astype(np.uint8).reshape(len(counts), -1)


def pisp(counts):
    """PiSP's mode 1: the compressed bytes, and the 16-bit counts that they expand to.

    Four pixels of one colour share a 32-bit word and the finest of three steps at which they fit it.
    """
    fours = (counts.astype(int) * 16 - 2048).reshape(len(counts), -1, 4, 2).swapaxes(2, 3)
    words, expanded = np.zeros(fours.shape[:3], "<u4"), np.zeros_like(fours)
    for mode in (2, 1, 0):
        q = fours // (64 * mode) if mode else np.where(fours < 5120, fours // 16, fours // 32 + 160)
        first, second, third, fourth = np.moveaxis(q, -1, 0)
        least = np.minimum(second, third)
        fields = [
            least,
            third - second + 64,
            first - np.maximum(second - 64, 0),
            fourth - np.maximum(third - 64, 0),
        ]
        fits = (least < (384 if mode == 2 else 512)) & np.all(
            [(f >= 0) & (f < 128) for f in fields[1:]], axis=0
        )
        words[fits] = (mode + sum(field << at for field, at in zip(fields, (2, 11, 18, 25), strict=True)))[
            fits
        ]
        expanded[fits] = (64 * mode * q if mode else np.maximum(16 * q, 32 * (q - 160)))[fits]
    expanded = (expanded.swapaxes(2, 3).reshape(counts.shape) + 2048).astype(np.uint16)
    return words.view(np.uint8).reshape(counts.shape), expanded


@pytest.mark.parametrize("levels", [{}, {"red": 8, "green": 100, "blue": 30}], ids=["bright", "dim"])
@pytest.mark.parametrize(
    ("as_bytes", "layout"),
    [
        (lambda counts: counts.astype("<u2").view(np.uint8), "two bytes a pixel"),
        (lambda counts: (counts << 4).astype("<u2").view(np.uint8), "two bytes a pixel"),
        (lambda counts: packed(counts, 12), "packed 12-bit"),
        (lambda counts: packed(counts, 10), "packed 10-bit"),
        (lambda counts: pisp(counts)[0], ""),
    ],
    ids=["Pi 4", "Pi 5", "CSI2P 12", "CSI2P 10", "PISP_COMP1"],
)
def test_a_raw_buffer_saved_as_bytes_is_refused_by_name(tmp_path, read, mosaic_of, as_bytes, layout, levels):
    counts = np.random.default_rng(0).poisson(2 * mosaic_of(**levels)).astype(np.uint16) // 2
    np.save(path := tmp_path / "a.npy", np.pad(as_bytes(counts), ((0, 0), (0, 16))))
    with pytest.raises(FileError, match=rf"a.npy is a raw camera buffer saved as bytes \({layout}"):
        read(path)


def test_a_buffer_with_no_header_is_refused_by_name(tmp_path, read, mosaic):
    mosaic.tofile(tmp_path / "a.raw")
    with pytest.raises(FileError, match="raw buffer with no header"):
        read(tmp_path / "a.raw")


@pytest.mark.parametrize("order", ["BGGR", "GRBG"])
def test_an_8_bit_mosaic_in_any_light_is_no_buffer(read, mosaic_of, order):
    for light, wavelength_nm in (((3000, 10, 0), 650), ((0, 3000, 0), 525), ((0, 100, 3000), 405)):
        counts = np.uint8(np.minimum(mosaic_of(order, *light) >> 4, 255))
        assert np.array_equal(read(counts, wavelength_nm=wavelength_nm).pixels, counts)


def test_a_pi_5_s_lossy_dng_is_read_and_flagged(tmp_path, read, mosaic):
    tags = [(50706, "B", 4, (1, 4, 0, 0)), (33421, "H", 2, (2, 2)), (33422, "B", 4, (2, 1, 1, 0))]
    tags += [
        (271, "s", 0, "Raspberry Pi"),
        (272, "s", 0, "imx477"),
        (50714, "H", 1, 4096),
        (50717, "H", 1, 65535),
    ]
    for counts, lossy in ((mosaic << 4, False), (mosaic >> 2 << 6, False), (pisp(mosaic)[1], True)):
        tifffile.imwrite(tmp_path / "a.dng", counts, photometric="cfa", extratags=tags, metadata=None)
        hologram = read(tmp_path / "a.dng")
        assert np.allclose(hologram.pixels, mosaic << 4, atol=128) and hologram.settings.black_level == 4096
        assert ("lossy compression" in " ".join(hologram.source.assumptions)) == lossy
