"""Holograms in, holograms and maps out."""

import dataclasses
import io
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from lidhm.core import memory
from lidhm.core.errors import FileError
from lidhm.core.hologram import Hologram, Source
from lidhm.core.settings import Settings
from lidhm.files import formats, light, sensor, settings, stored
from lidhm.files.access import explained
from lidhm.files.output import write_atomic
from lidhm.files.raster import Raster

Image = str | Path | np.ndarray

_WORKING_BYTES = 100_000_000  # what any analysis takes, and then for each pixel of its region:
_WORKING_PIXEL_BYTES = 6
_DIMMEST_BLANK = 0.2  # of the frame's brightness; a dark frame's pedestal stays under this
_MOST_CLIPPED_BLANK = 0.01


def read_holograms(
    source: Image,
    options: Mapping[str, Any],
    background: Image | None = None,
    *,
    page: int | None = None,
    hashed: bool = True,
) -> Iterator[Hologram]:
    """One hologram for each page of a file, read as it is asked for; or only that `page`, counted from 0.

    Each overrides the one before: defaults, rig profile, the file's metadata, its sidecar, `options`.
    An array need not be `hashed` for work that keeps no record of it.
    """
    rig, given = settings.rig_profile(options), settings.given(options)
    for frame, own, simulated in _frames(source, page, hashed):
        # A rig's levels describe its raw frames, not the JPEGs that it also saves.
        usual = {key: value for key, value in rig.items() if not (frame.lossy and key in sensor.SENSOR_KEYS)}
        stated = usual | own | given
        counts = sensor.interpret(frame, stated)
        if counts.processed and frame.samples.ndim == 3 and "wavelength_nm" not in own | given:
            light.refuse_smear(frame.name, frame.samples[..., :3])
        chosen = Settings(**stated | {key: getattr(counts, key) for key in sensor.SENSOR_KEYS})
        memory.require(
            _WORKING_BYTES
            + _WORKING_PIXEL_BYTES * math.prod(chosen.roi[2:] if chosen.roi else counts.pixels.shape),
            f"Analysing {frame.name}",
            "Choose a region with --roi, or use fewer --jobs.",
        )
        origin = Source(
            name=frame.name.encode(errors="replace").decode(),  # a file's name need not be valid Unicode
            sha256=frame.sha256,
            shape=counts.pixels.shape,
            processed=counts.processed,
            simulated=simulated,
            assumptions=(*counts.assumptions, *_optics_assumed(frame, stated, chosen)),
        )
        if background is None:
            yield Hologram(counts.pixels, chosen, origin)
        else:
            blank, sha256 = _background(background, frame, counts, stated)
            yield Hologram(counts.pixels, chosen, replace(origin, background_sha256=sha256), blank)


def with_options(hologram: Hologram, options: Mapping[str, Any]) -> Hologram:
    """A frame that was already read, with some of its settings changed."""
    return dataclasses.replace(hologram, settings=replace(hologram.settings, **settings.given(options)))


def write_hologram(path: str | Path, pixels: np.ndarray, sidecar: Mapping[str, Any]) -> None:
    """Save counts without loss as PNG, TIFF or .npy, with their sidecar."""
    import imagecodecs
    import tifffile

    path, file = Path(path), io.BytesIO()
    match path.suffix.lower():
        case ".png" if pixels.dtype in (np.uint8, np.uint16):
            # Sensor noise does not compress, so more effort would only cost time.
            file.write(imagecodecs.png_encode(np.ascontiguousarray(pixels), level=1, strategy=2, filter=8))
        case ".tif" | ".tiff":
            tifffile.imwrite(file, pixels, **_fiji_scale(sidecar.get("pixel_um", Settings().pixel_um)))
        case ".npy":
            np.save(file, pixels)
        case _:
            raise FileError(f"Cannot write {path}: name it .tif, .npy or, for whole-number counts, .png.")
    # The sidecar goes first, so that the image is never there to be read without it.
    write_atomic(path.with_suffix(".json"), stored.encode(dict(sidecar)))
    write_atomic(path, file.getvalue())


def write_map(path: str | Path, array: np.ndarray, pixel_um: float) -> None:
    """Save a map as a TIFF that Fiji opens with its scale.

    Meant for a `staged` folder. Fiji has no 32-bit integers, so labels become 16-bit or float.
    """
    import tifffile

    fits_16_bits = array.dtype.kind in "bui" and array.min() >= 0 and array.max() <= 65535
    if array.dtype != np.uint8:
        array = array.astype(np.uint16 if fits_16_bits else np.float32, copy=False)
    with explained(Path(path), "write"):
        tifffile.imwrite(path, array, **_fiji_scale(pixel_um))


def write_stack(
    path: str | Path, maps: Iterator[np.ndarray], shape: tuple[int, ...], pixel_um: float, step_um: float
) -> None:
    """Save float maps as they come, as a Fiji stack whose `shape` is (depths, channels, rows, columns)."""
    import tifffile

    scale = _fiji_scale(pixel_um, axes="ZCYX", spacing=step_um, mode="grayscale")
    with explained(Path(path), "write"):
        tifffile.imwrite(path, maps, shape=shape, dtype=np.float32, **scale)


def _fiji_scale(pixel_um: float, **metadata: Any) -> dict[str, Any]:
    return {
        "imagej": True,
        "resolution": (1 / pixel_um, 1 / pixel_um),
        "metadata": {"unit": "um", **metadata},
    }


def _frames(
    source: Image, page: int | None = None, hashed: bool = True
) -> Iterator[tuple[Raster, dict[str, Any], bool]]:
    """Each frame, the settings that came with it, and whether it is simulated."""
    if isinstance(source, np.ndarray):
        yield formats.array_frame(source, hashed=hashed), {}, False
        return
    path = Path(source)
    for frame in formats.read_frames(path, page):
        sidecar, simulated = settings.read_sidecar(path)
        yield frame, settings.checked(frame.stated.items(), path) | sidecar, simulated


def _optics_assumed(frame: Raster, stated: Mapping[str, Any], chosen: Settings) -> Iterator[str]:
    if frame.stated.get("pixel_um") == chosen.pixel_um != Settings().pixel_um:
        yield f"The file's own scale, {chosen.pixel_um:g} µm a pixel, was taken as the sensor's pitch."
    if unstated := [f"{key} {getattr(chosen, key):g}" for key in settings.OPTICS if key not in stated]:
        yield f"The default rig was assumed for: {', '.join(unstated)}."


def _background(
    source: Image, frame: Raster, counts: sensor.Counts, stated: Mapping[str, Any]
) -> tuple[np.ndarray, str]:
    """A blank frame on the scale of `counts`, and its hash."""
    frames = _frames(source)
    blank, own, _ = next(frames)
    if next(frames, None):
        raise FileError(f"The background {source} has several pages. Give one blank frame.")
    (rows, columns), (height, width) = blank.samples.shape[:2], counts.pixels.shape
    if (rows, columns) != (height, width):
        raise FileError(
            f"The background {blank.name} is {columns} × {rows} pixels, but {frame.name} is "
            f"{width} × {height}. Take both with the same camera mode."
        )
    # A blank that is stored like the frame, and says nothing of itself, is from the same sensor.
    alike = blank.samples.dtype == frame.samples.dtype and blank.samples.shape == frame.samples.shape
    shared = {key: value for key, value in stated.items() if alike or key not in sensor.SENSOR_KEYS}
    found = sensor.interpret(blank, shared | own)
    if found.processed != counts.processed:
        raise FileError(
            f"Of the background {blank.name} and {frame.name}, one is raw and one is a processed picture. "
            "Save both in the same way."
        )
    _check_blank(blank.name, found, counts)
    if (found.black_level, found.white_level) == (counts.black_level, counts.white_level):
        return found.pixels, blank.sha256
    gain = (counts.white_level - counts.black_level) / (found.white_level - found.black_level)
    return (found.pixels.astype(np.float32) - found.black_level) * gain + counts.black_level, blank.sha256


def _check_blank(name: str, blank: sensor.Counts, frame: sensor.Counts) -> None:
    def exposure(counts: sensor.Counts) -> float:
        lit = light.plane_levels(counts.pixels).max()
        return (lit - counts.black_level) / (counts.white_level - counts.black_level)

    advice = "Take it with the light on and no sample, exposed as the hologram is."
    if exposure(blank) <= max(_DIMMEST_BLANK * exposure(frame), 0):
        raise FileError(f"The background {name} is dark. {advice}")
    if np.mean(light.survey(blank.pixels) >= blank.white_level) > _MOST_CLIPPED_BLANK:
        raise FileError(f"The background {name} is saturated. {advice}")
