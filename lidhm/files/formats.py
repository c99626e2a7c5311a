"""From the bytes of an image file to arrays. The content decides the format, not the name."""

import hashlib
import io
import logging
import math
import struct
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from lidhm.core.errors import FileError, LidhmError
from lidhm.files.access import explained, read_bytes

SUFFIXES = (".png", ".tif", ".tiff", ".dng", ".jpg", ".jpeg", ".bmp", ".npy")
MAX_PIXELS = 200_000_000
MAX_FILE_BYTES = 2_000_000_000  # a TIFF may be larger: it is read a page at a time
MAX_FRAMES = 10_000

_SIGNATURES = {
    b"\x89PNG": "PNG",
    b"\xff\xd8": "JPEG",
    b"BM": "BMP",
    b"\x93NUMPY": "NumPy",
    **dict.fromkeys((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"), "TIFF"),
}
_MICRONS = ("um", "µm", "\\u00B5m", "micron", "microns")

# The decoders log what they then raise, and one message is enough.
for _library in ("tifffile", "imagecodecs"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Frame:
    """One image as it was stored."""

    name: str
    samples: np.ndarray  # (rows, columns), or (rows, columns, channels) with red first
    sha256: str = ""
    stated: dict[str, Any] = field(default_factory=dict)  # settings in the file's own metadata
    lossy: bool = False


def count_frames(path: Path) -> int:
    """How many frames the file holds, without decoding any."""
    if _format(path) != "TIFF":
        return 1
    with _tiff(path) as tiff:
        return 1 if tiff.is_dng else len(_planes(tiff, path))


def read_frames(path: Path, only: int | None = None) -> Iterator[Frame]:
    """Each frame in turn, or only the one with this index."""
    if (kind := _format(path)) == "TIFF":
        with _tiff(path) as tiff:
            if not tiff.is_dng:
                yield from _tiff_frames(tiff, path, only)
                return
        kind = "DNG"
    yield _single_frame(path, kind)


def array_frame(samples: np.ndarray) -> Frame:
    """A frame that was never in a file."""
    _check_array("The array", samples.shape, samples.dtype)
    return Frame("array", samples, _sha256(samples))


def file_sha256(path: Path) -> str:
    """The hash of a file of any size."""
    with explained(path, "read"), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _format(path: Path) -> str:
    with explained(path, "read"), path.open("rb") as file:
        start = file.read(8)
    for signature, kind in _SIGNATURES.items():
        if start.startswith(signature):
            return kind
    raise FileError(
        f"{path} is not a PNG, TIFF, DNG, JPEG, BMP or NumPy image." if start else f"{path} is empty."
    )


@contextmanager
def _decoding(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except (LidhmError, ImportError):
        raise
    except Exception as error:  # on damaged bytes, decoders raise errors of every class
        raise FileError(f"{path} is a damaged or incomplete {kind} file. Copy or save it again.") from error


def _check_size(name: str | Path, shape: tuple[int, ...]) -> None:
    if math.prod(shape[:2]) > MAX_PIXELS:
        raise FileError(
            f"{name} is {shape[1]:,} × {shape[0]:,} pixels; the limit is {MAX_PIXELS // 10**6} megapixels."
        )


def _check_array(name: str | Path, shape: tuple[int, ...], dtype: np.dtype) -> None:
    if dtype.kind not in "uif":
        raise FileError(f"{name} holds {dtype} values, not the intensities that a sensor records.")
    if 0 in shape or not (len(shape) == 2 or (len(shape) == 3 and shape[2] <= 4)):
        raise FileError(f"{name} has the shape {shape}; one frame is (rows, columns) or (rows, columns, 3).")
    _check_size(name, shape)


def _sha256(content: bytes | np.ndarray) -> str:
    return hashlib.sha256(
        content if isinstance(content, bytes) else np.ascontiguousarray(content).data
    ).hexdigest()


def _single_frame(path: Path, kind: str) -> Frame:
    decode = {"PNG": _png, "JPEG": _jpeg, "BMP": _bmp, "NumPy": _npy, "DNG": _dng}[kind]
    data = read_bytes(path, MAX_FILE_BYTES)
    with ThreadPoolExecutor(1) as helper, _decoding(path, kind):
        sha256 = helper.submit(_sha256, data)  # beside the decoder, which uses one core
        return replace(decode(data, path), sha256=sha256.result())


def _png(data: bytes, path: Path) -> Frame:
    import imagecodecs

    width, height = struct.unpack_from(">II", data, 16)
    _check_size(path, (height, width))
    return Frame(path.name, imagecodecs.png_decode(data))


def _jpeg(data: bytes, path: Path) -> Frame:
    from PIL.JpegImagePlugin import JpegImageFile

    return Frame(path.name, _pillow_samples(JpegImageFile(io.BytesIO(data)), path), lossy=True)


def _bmp(data: bytes, path: Path) -> Frame:
    from PIL.BmpImagePlugin import BmpImageFile

    return Frame(path.name, _pillow_samples(BmpImageFile(io.BytesIO(data)), path))


def _pillow_samples(image: Any, path: Path) -> np.ndarray:
    _check_size(path, (image.height, image.width))
    return np.asarray(image if image.mode in ("L", "RGB") else image.convert("RGB"))


def _npy(data: bytes, path: Path) -> Frame:
    file, npy = io.BytesIO(data), np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    _check_array(path, shape, dtype)
    return Frame(path.name, np.load(io.BytesIO(data), allow_pickle=False))


def _dng(data: bytes, path: Path) -> Frame:
    import rawpy
    import tifffile

    # LibRaw reports a short file on stderr, and allocates before it can be asked for the size.
    with tifffile.TiffFile(io.BytesIO(data)) as tiff:
        for page in (tiff.pages[0], *(tiff.pages.first.pages or ())):
            _check_size(path, page.shape)
            _check_whole(page, len(data))
    with rawpy.imread(io.BytesIO(data)) as raw:
        colours = "".join(chr(raw.color_desc[index % 4]) for index in raw.raw_colors_visible[:2, :2].flat)
        stated = {
            "bayer": colours if raw.num_colors > 1 else "none",
            "black_level": float(np.mean(raw.black_level_per_channel)),
            "white_level": float(raw.white_level),
        }
        return Frame(path.name, raw.raw_image_visible.copy(), stated=stated)


def _check_whole(page: Any, file_bytes: int) -> None:
    if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > file_bytes:
        raise EOFError


@contextmanager
def _tiff(path: Path) -> Iterator[Any]:
    import tifffile

    with _decoding(path, "TIFF"), tifffile.TiffFile(path) as tiff:
        yield tiff


def _planes(tiff: Any, path: Path) -> list[tuple[Any, int | None]]:
    """Each frame's page, and its place in that page if the page holds a stack of grey planes."""
    planes: list[tuple[Any, int | None]] = []
    for page in tiff.pages:
        if page.keyframe.is_reduced:  # a thumbnail
            continue
        stacked = page.keyframe.axes == "SYX" and page.keyframe.photometric.name != "RGB"
        planes += [(page, plane) for plane in range(page.shape[0])] if stacked else [(page, None)]
        if len(planes) > MAX_FRAMES:
            raise FileError(f"{path} has more than {MAX_FRAMES:,} frames, the limit for one file.")
    # A file cut short loses its later pages silently: the last one found still points onwards.
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    promised = (tiff.imagej_metadata or {}).get("images", 1)
    if any(tiff.filehandle.read(tiff.tiff.offsetsize)) or len(planes) < (
        1 if tiff.pages.first.ndim > 2 else promised
    ):
        raise EOFError
    return planes


def _tiff_frames(tiff: Any, path: Path, only: int | None) -> Iterator[Frame]:
    planes = _planes(tiff, path)
    stated = {}
    if (tiff.imagej_metadata or {}).get("unit") in _MICRONS:
        stated["pixel_um"] = round(1 / tiff.pages.first.resolution[0], 6)
    for index in range(len(planes)) if only is None else [only]:
        page, plane = planes[index]
        layout = page.keyframe
        _check_size(path, (layout.imagelength, layout.imagewidth))
        _check_whole(page, tiff.filehandle.size)
        samples = page.asarray()
        if plane is not None:
            samples = samples[plane]
        elif layout.axes == "SYX":
            samples = np.moveaxis(samples, 0, -1)
        if layout.photometric.name == "MINISWHITE" and samples.dtype.kind == "u":
            samples = 2**layout.bitspersample - 1 - samples
        _check_array(path, samples.shape, samples.dtype)
        alone = len(planes) == 1
        yield Frame(
            path.name if alone else f"{path.name}, page {index + 1}",
            samples,
            file_sha256(path) if alone else _sha256(samples),
            stated,
            lossy=layout.compression.name == "JPEG",
        )
