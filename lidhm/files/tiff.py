"""The frames of a TIFF file. tifffile's series and axes say what its planes mean."""

import bisect
import itertools
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from lidhm.core.errors import FileError
from lidhm.files import light, raster
from lidhm.files.access import explained
from lidhm.files.raster import Raster, Shape

MAX_FRAMES = 10_000

_UNIT_UM = {
    **dict.fromkeys(("um", "µm", "μm", "\\u00b5m", "micron", "microns", "micrometer", "micrometre"), 1.0),
    **dict.fromkeys(("m", "meter"), 1e6),
    "nm": 1e-3,
    "mm": 1e3,
    "cm": 1e4,
}
_RESOLUTION_UNIT_UM = {2: 25_400.0, 3: 1e4, 4: 1e3, 5: 1.0}  # inch, cm, mm, µm
_STATED_PITCH_UM = (0.05, 30.0)  # what `pixel_um` allows
_SENSOR_PITCH_UM = (0.5, 20.0)  # screens and printers have 21 µm (1,200 dpi) or more
_SCANNER_DPI = 400  # finer scanners and plate setters have a multiple of this


@dataclass(frozen=True)
class _Series:
    """Planes of one shape and type. A plane is grey, or has its colours interleaved."""

    source: Any  # tifffile's series
    page: Any  # the page whose tags describe them all
    plane_shape: Shape
    dtype: np.dtype
    planes: int
    planes_per_page: int
    axes: str  # of the dimensions that come before a plane's
    sizes: Shape
    start: int | None  # where the planes begin in the file, if they lie end to end and uncompressed


class Stack:
    """A TIFF file's index. It keeps no file open, so it can be held on to for reading single frames."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, threading.Lock()
        # An OME-TIFF may name other files, but each is read for itself, as every other input is.
        with raster.decoding(path, "TIFF"), tifffile.TiffFile(path, _multifile=False) as tiff:
            self._tiff, self.is_dng = tiff, tiff.is_dng
            pages = (tiff.pages.first, *(tiff.pages.first.pages or ())) if self.is_dng else ()
            self._raw_shapes = [(int(page.imagelength), int(page.imagewidth)) for page in pages]
            ends = [int(max(np.add(page.dataoffsets, page.databytecounts))) for page in pages]
            too_long = len(tiff.pages) > 3 * MAX_FRAMES
            every = [] if self.is_dng or too_long else _series_of(tiff)
            found = [_Tags(series) for series in every if not series.keyframe.is_reduced]
            self._imagej = dict(tiff.imagej_metadata or {})
            promised = int(self._imagej.get("images", 1))
            # A file cut short loses its later pages silently: the last one found still points onwards.
            tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
            cut = (
                any(tiff.filehandle.read(tiff.tiff.offsetsize)) or max(ends, default=0) > tiff.filehandle.size
            )
        if too_long:
            raise self._too_long()
        self._series = [self._described(tags) for tags in found]
        if cut or not (self.is_dng or sum(series.planes for series in self._series) >= max(promised, 1)):
            raise raster.damaged(path, "DNG" if self.is_dng else "TIFF")

    @property
    def largest_shape(self) -> Shape:
        """Rows and columns of the largest frame."""
        return max(self._raw_shapes + [series.plane_shape[:2] for series in self._series], key=math.prod)

    def __len__(self) -> int:
        return self._firsts[-1]

    def frame(self, index: int) -> Raster:
        """The frame with this index, counted from 0."""
        if not 0 <= index < len(self):
            raise FileError(f"{self.path} has no page {index + 1}.")
        which = bisect.bisect_right(self._firsts, index) - 1
        series, numbers = self._series[which], self._frames[which][index - self._firsts[which]]
        planes = self._planes(series, numbers)
        samples = self._as_light(series, planes[0] if len(planes) == 1 else np.dstack(planes))
        raster.check_array(self.path, samples.shape, samples.dtype)
        stated, notes = self._scale
        alone = len(self) == 1
        return Raster(
            self.path.name if alone else f"{self.path.name}, page {index + 1}",
            samples,
            raster.file_sha256(self.path) if alone else raster.sha256(samples),
            stated,
            lossy=series.page.compression == tifffile.COMPRESSION.JPEG,
            notes=notes,
        )

    def _described(self, tags: "_Tags") -> _Series:
        plane_shape = (tags.rows, tags.columns, *([tags.interleaved] if tags.interleaved > 1 else []))
        raster.check_size(self.path, plane_shape)
        values = math.prod(plane_shape)
        if values <= 0 or tags.dtype is None or tags.page_values < values or tags.values % values:
            raise raster.damaged(self.path, "TIFF")
        if (
            tags.start is not None
            and tags.start + tags.values * tags.dtype.itemsize > self._tiff.filehandle.size
        ):
            raise raster.damaged(self.path, "TIFF")
        planes, before = tags.values // values, max(tags.axes.find("Y"), 0)
        if planes > 3 * MAX_FRAMES:
            raise self._too_long()
        axes, sizes = tags.axes[:before], tags.shape[:before]
        if math.prod(sizes) != planes:
            axes, sizes = "I", (planes,)
        per_page = tags.page_values // values
        return _Series(
            tags.series, tags.page, plane_shape, tags.dtype, planes, per_page, axes, sizes, tags.start
        )

    @cached_property
    def _frames(self) -> list[np.ndarray]:
        """For each series, a row of plane numbers for each frame."""
        return [self._grouped(series) for series in self._series]

    @cached_property
    def _firsts(self) -> list[int]:
        """The index of each series' first frame, then the number of frames."""
        firsts = [0, *itertools.accumulate(map(len, self._frames))]
        if firsts[-1] > MAX_FRAMES:
            raise self._too_long()
        return firsts

    def _too_long(self) -> FileError:
        return FileError(f"{self.path} has more than {MAX_FRAMES:,} frames, the limit for one file.")

    def _grouped(self, series: _Series) -> np.ndarray:
        numbers = np.arange(series.planes).reshape(series.sizes)
        is_rgb = series.page.photometric == tifffile.PHOTOMETRIC.RGB
        for axis, (name, size) in enumerate(zip(series.axes, series.sizes, strict=True)):
            if len(series.plane_shape) == 2 and (
                (name, size) == ("C", 3) or (name in "CS" and size > 2 and is_rgb)
            ):
                colours = np.moveaxis(numbers, axis, -1).reshape(-1, size)
                # Unless told otherwise, tifffile also labels any three frames as channels.
                if light.is_one_picture(self._planes(series, colours[0, :3])):
                    return colours
        return numbers.reshape(-1, 1)

    def _planes(self, series: _Series, numbers: np.ndarray) -> list[np.ndarray]:
        page, values = series.page, math.prod(series.plane_shape)
        held = math.prod(series.plane_shape[2:]) * series.dtype.itemsize * len(numbers)
        raster.check_size(self.path, series.plane_shape, 2 * held)
        if page.compression not in tifffile.TIFF.DECOMPRESSORS:
            name = getattr(page.compression, "name", page.compression)
            raise FileError(
                f"{self.path} is compressed in a way that lidhm cannot read ({name}). Use LZW or none."
            )
        if series.start is not None:
            stored = series.dtype.newbyteorder(self._tiff.byteorder)
            starts = [series.start + number * values * stored.itemsize for number in numbers.tolist()]
            with self._opened() as file:
                return [
                    file.read_array(stored, values, start).reshape(series.plane_shape) for start in starts
                ]
        places = [divmod(number, series.planes_per_page) for number in numbers.tolist()]
        pages = {number: self._page(series, number) for number, _ in places}
        return [pages[number][plane] for number, plane in places]

    def _page(self, series: _Series, number: int) -> np.ndarray:
        with self._opened() as file:
            page = series.source[number]  # None where a file promises a plane that it does not hold
            if max(np.add(page.dataoffsets, page.databytecounts)) > file.size:
                raise EOFError
            return page.asarray().reshape(series.planes_per_page, *series.plane_shape)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        with self._lock, raster.decoding(self.path, "TIFF"), self._tiff.filehandle as file:
            file.open()
            yield file

    def _as_light(self, series: _Series, samples: np.ndarray) -> np.ndarray:
        page = series.page
        if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE and samples.dtype.kind == "u":
            with raster.decoding(self.path, "TIFF"):
                return np.array(2**page.bitspersample - 1, samples.dtype) - samples
        # In ImageJ a palette only tints the display; elsewhere the samples are mere indices into it.
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE and not self._imagej:
            with self._opened():
                return (page.colormap.T >> 8).astype(np.uint8)[samples]
        return samples

    @cached_property
    def _scale(self) -> tuple[dict[str, Any], tuple[str, ...]]:
        """The pitch as a setting, or a note on why the file's scale was passed over."""
        with self._opened():
            page, xml = self._series[0].page, self._tiff.ome_metadata
            per_unit, tag_unit = tuple(map(float, page.resolution)), int(page.resolutionunit)
            pixels = ElementTree.fromstring(xml).find(".//{*}Pixels") if xml else None
            ome = {} if pixels is None else pixels.attrib
            sizes = [float(ome[key]) for key in ("PhysicalSizeX", "PhysicalSizeY") if key in ome]
        steps = [1 / count if count > 0 else math.inf for count in per_unit]
        if sizes:
            units = [ome.get(f"PhysicalSize{axis}Unit", "µm") for axis in "XY"]
        else:
            sizes, units = steps, [str(self._imagej.get("unit"))] * 2
        pitches_um = [
            size * _UNIT_UM.get(unit.lower(), math.nan) for size, unit in zip(sizes, units, strict=False)
        ]
        if math.isnan(pitches_um[0]):
            pitches_um = [step * _RESOLUTION_UNIT_UM.get(tag_unit, math.nan) for step in steps]
            if not _is_a_sensors(pitches_um[0]):
                return {}, ()
        across_um, down_um = pitches_um[0], pitches_um[-1]
        low, high = _STATED_PITCH_UM
        if low <= across_um <= high and math.isclose(across_um, down_um, rel_tol=0.01):
            return {"pixel_um": float(f"{across_um:.5g}")}, ()
        return {}, (
            f"The file's scale, {across_um:.4g} × {down_um:.4g} µm a pixel, is no sensor's. It was not used.",
        )


class _Tags:
    """What tifffile says of a series, as plain numbers. In a damaged file a tag can be of any type."""

    def __init__(self, series: Any) -> None:
        self.series, self.page = series, series.keyframe
        _, _, self.rows, self.columns, self.interleaved = map(int, self.page.shaped)
        self.axes, self.shape = str(series.axes), tuple(map(int, series.shape))
        self.values, self.page_values, self.dtype = int(series.size), int(self.page.size), self.page.dtype
        self.start = int(series.dataoffset) if series.dataoffset else None


def _series_of(tiff: Any) -> list[Any]:
    """As the file's metadata groups its pages. Without any, each stands alone, in the file's order.

    tifffile would group those too, but by comparing every pair, and would take a smaller one for a thumbnail.
    """
    appended = len(tiff.pages) > 1 and tiff.pages.get(1).is_shaped
    if tiff.is_imagej or tiff.is_ome or tiff.is_stk or (tiff.is_shaped and not appended):
        return [level for series in tiff.series for level in series.levels]
    return [tifffile.TiffPageSeries([page]) for page in tiff.pages]


def _is_a_sensors(pitch_um: float) -> bool:
    """Most programs write some resolution, meant for print."""
    low, high = _SENSOR_PITCH_UM
    return low <= pitch_um <= high and round(25_400 / pitch_um) % _SCANNER_DPI != 0


def remembered(path: Path) -> Stack:
    """The index of a file whose frames are asked for one by one, made once while the file stays the same."""
    with explained(path, "read"):
        status = path.stat()
    return _indexed(path, path.resolve(), status.st_ino, status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=4)
def _indexed(path: Path, *version: object) -> Stack:
    return Stack(path)
