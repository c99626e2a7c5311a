"""TIFF files as other programs lay them out."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from lidhm.core.errors import FileError
from lidhm.files import formats, light
from lidhm.files.images import read_holograms


def ome(size, unit):
    sizes = {f"PhysicalSize{axis}": size for axis in "XY"}
    return {
        "ome": True,
        "metadata": sizes | ({f"PhysicalSize{axis}Unit": unit for axis in "XY"} if unit else {}),
    }


def imagej(across, unit, down=None):
    return {"imagej": True, "resolution": (1 / across, 1 / (down or across)), "metadata": {"unit": unit}}


def resolution(per_unit, unit):
    return {"resolution": (per_unit, per_unit), "resolutionunit": unit}


@pytest.mark.parametrize(
    "layout",
    [
        ome(1120, "nm"),
        ome(1.12, None),
        ome(0.00112, "mm"),
        imagej(0.00112, "mm"),
        imagej(1120, "nm"),
        imagej(1.12, "micron"),
        resolution(1e4 / 1.12, "centimeter"),
        resolution(25_400 / 1.12, "inch"),
    ],
    ids=str,
)
def test_a_scale_in_any_unit_gives_the_pitch(tmp_path, read, mosaic, layout):
    tifffile.imwrite(path := tmp_path / "a.tif", mosaic, **layout)
    hologram = read(path)
    assert hologram.settings.pixel_um == 1.12 and "own scale" in " ".join(hologram.source.assumptions)
    assert read(path, pixel_um=2).settings.pixel_um == 2


@pytest.mark.parametrize(
    ("layout", "noted"),
    [
        (resolution(72, "inch"), False),
        (resolution(4800, "inch"), False),
        (resolution(118.11, "centimeter"), False),
        (resolution(9000, "none"), False),
        (imagej(1, "pixel"), False),
        (imagej(0.0353, "cm"), True),
        (imagej(1.12, "um", down=2.24), True),
    ],
    ids=str,
)
def test_a_scale_for_print_is_no_pitch(tmp_path, read, mosaic, layout, noted):
    tifffile.imwrite(path := tmp_path / "a.tif", mosaic, **layout)
    hologram = read(path)
    assert hologram.settings.pixel_um == 1.55
    assert ("is no sensor's" in " ".join(hologram.source.assumptions)) == noted


@pytest.mark.parametrize("kind", [{"imagej": True}, {"ome": True}, {}, {"compression": "zlib"}], ids=str)
@pytest.mark.parametrize("levels", [(0.03, 0.4, 0.12), (0.38, 0.4, 0.36)], ids=["green", "white-balanced"])
def test_three_channels_are_one_colour_frame(tmp_path, read, picture_of, kind, levels):
    picture, grey = picture_of(*levels), {"photometric": "minisblack", **kind}
    tifffile.imwrite(path := tmp_path / "a.tif", np.moveaxis(picture, 2, 0), metadata={"axes": "CYX"}, **grey)
    assert formats.count_frames(path) == 1
    assert np.array_equal(read(path).pixels, read(picture).pixels)


def test_channels_are_joined_wherever_their_axis_is(tmp_path, picture_of):
    pictures = np.stack([picture_of(0.03, level, 0.12) for level in (0.3, 0.4)])
    by_channel, layout = (
        np.moveaxis(pictures, 3, 0),
        {"photometric": "minisblack", "metadata": {"axes": "CTYX"}},
    )
    tifffile.imwrite(path := tmp_path / "a.ome.tif", by_channel, **layout)
    assert np.array_equal([frame.samples for frame in formats.read_frames(path)], pictures)


def test_three_fields_that_are_only_labelled_as_channels_stay_three(tmp_path, scene):
    fields = np.uint16(1000 * np.stack([scene, scene[::-1], scene[:, ::-1]]))
    for layout in ({"imagej": True}, {"photometric": "rgb", "planarconfig": "separate"}):
        tifffile.imwrite(path := tmp_path / "a.tif", fields, **layout)
        assert np.array_equal([frame.samples for frame in formats.read_frames(path)], fields)


@pytest.mark.parametrize("kind", [{"imagej": True}, {"imagej": True, "byteorder": ">"}, {}], ids=str)
def test_a_stack_with_one_directory_gives_every_frame(tmp_path, mosaic, kind):
    stack = np.stack([mosaic + page for page in range(5)])
    tifffile.imwrite(path := tmp_path / "a.tif", stack, truncate=True, **kind)
    assert np.array_equal([page.pixels for page in read_holograms(path, {})], stack)
    path.write_bytes(path.read_bytes()[:-1000])
    with pytest.raises(FileError, match="damaged or incomplete TIFF"):
        formats.count_frames(path)


def test_pages_of_different_sizes_are_all_frames(tmp_path, mosaic):
    pages = [Image.fromarray(counts) for counts in (mosaic, mosaic[:80, :104], mosaic[:50])]
    pages[0].save(path := tmp_path / "a.tif", save_all=True, append_images=pages[1:])
    assert [frame.samples.shape for frame in formats.read_frames(path)] == [(160, 208), (80, 104), (50, 208)]


def test_a_palette_gives_its_colours(tmp_path, picture_of):
    indexed = Image.fromarray(picture_of(0.03, 0.4, 0.12)).quantize(200)
    indexed.save(path := tmp_path / "a.tif")
    assert np.array_equal(next(formats.read_frames(path)).samples, indexed.convert("RGB"))


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_reading_page_by_page_walks_the_file_once(tmp_path, mosaic, monkeypatch, compression):
    path, opened, usual = tmp_path / "a.tif", [], tifffile.TiffFile.__init__
    monkeypatch.setattr(
        tifffile.TiffFile, "__init__", lambda *args, **named: opened.append(usual(*args, **named))
    )
    for pages in (40, 7):  # the second is another file under the same name
        stack = mosaic[:16, :16] + np.arange(pages, dtype=np.uint16)[:, None, None]
        tifffile.imwrite(path, stack, compression=compression)
        assert np.array_equal([next(formats.read_frames(path, page)).samples for page in range(pages)], stack)
    assert len(opened) == 2


def test_a_compression_that_we_lack_is_named(tmp_path, read, mosaic):
    tifffile.imwrite(path := tmp_path / "a.tif", mosaic, compression="zlib")
    with tifffile.TiffFile(path, mode="r+b") as tiff:
        tiff.pages[0].tags["Compression"].overwrite(32809)
    with pytest.raises(FileError, match=r"cannot read \(THUNDERSCAN\)"):
        read(path)


def test_a_bug_of_ours_is_not_reported_as_damage(tmp_path, read, picture_of, monkeypatch):
    tifffile.imwrite(path := tmp_path / "a.tif", np.moveaxis(picture_of(0.03, 0.4, 0.12), 2, 0), imagej=True)
    monkeypatch.delattr(light, "is_one_picture")
    with pytest.raises(AttributeError):
        read(path)
