"""The files that `lidhm reconstruct` leaves."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from lidhm.core.hologram import Hologram, Source
from lidhm.core.settings import Settings
from lidhm.files import images, stored, tables
from lidhm.files.settings import to_plain
from lidhm.optics.results import Focus, NoFocusError, Reconstruction
from lidhm.optics.sweep import Sweep
from lidhm.report import charts, depth_slider, page, pictures
from lidhm.report.summary import VERSIONS

PAGE = "report.html"

_PANEL_PX = 1000
_MARGIN_PX, _CAPTION_PX = 16, 44


def write(reconstruction: Reconstruction, folder: str | Path) -> None:
    """The maps, `preview.png`, the page and `result.json`, into an existing folder."""
    folder, pixel_um = Path(folder), reconstruction.sample_pixel_um
    images.write_map(folder / "phase.tif", reconstruction.phase_rad, pixel_um)
    images.write_map(folder / "amplitude.tif", reconstruction.amplitude, pixel_um)
    if reconstruction.doubtful_objects:
        images.write_map(folder / "doubtful.tif", reconstruction.doubtful * np.uint8(255), pixel_um)
    picture = preview(reconstruction)
    (folder / "preview.png").write_bytes(pictures.png(picture))
    content = {
        "status": "focused",
        "reasons": [],
        "notes": notes(reconstruction),
        "focus_um": reconstruction.focus.depth_um,
        "sample_pixel_um": pixel_um,
        "origin_px": reconstruction.origin_px,
        "misfit": reconstruction.misfit,
        "doubtful_objects": reconstruction.doubtful_objects,
    }
    search = reconstruction.source, reconstruction.settings, reconstruction.focus, reconstruction.sweep
    _write_search(*search, content, pictures.jpeg(picture), folder)


def write_refusal(hologram: Hologram, error: NoFocusError, sweep: Sweep, folder: Path) -> None:
    """The page and `result.json` of a frame with no clear focus, so that one can be chosen by eye."""
    content = {"status": "invalid", "reasons": [str(error)], "notes": [], "focus_um": None}
    _write_search(hologram.source, hologram.settings, error.search, sweep, content, None, folder)


def headline(focus: Focus) -> str:
    if focus.confidence is None:
        return f"At the given depth, {focus.depth_um:,.1f} µm"
    return f"In focus at {focus.depth_um:,.1f} µm, with a confidence of {focus.confidence:.2f}"


def notes(reconstruction: Reconstruction) -> list[str]:
    """What a reader of the maps must know."""
    said = []
    if others := reconstruction.focus.candidates_um[1:]:
        said.append(f"Other objects may lie at {' and '.join(f'{z:,.0f}' for z in others)} µm.")
    if count := reconstruction.doubtful_objects:
        said.append(
            f"The phase of {count:,} object{'s' * (count > 1)} could not be unwrapped with certainty: "
            "it is too steep or the object too dark, so it may be out by whole turns."
        )
    return said


def _write_search(
    source: Source,
    settings: Settings,
    focus: Focus,
    sweep: Sweep,
    content: dict[str, Any],
    retrieved: bytes | None,
    folder: Path,
) -> None:
    curve = charts.focus_curve(focus) if focus.curves else None
    if curve:
        (folder / "focus.svg").write_text(curve, "utf-8")
    plain = to_plain(settings)
    html = page.render(
        "reconstruction.html",
        source=source,
        settings=plain,
        headline=headline(focus) if retrieved else "No focus was found",
        content=content,
        retrieved=retrieved,
        curve=curve,
        slider=depth_slider.of(sweep, focus, found=retrieved is not None),
    )
    (folder / PAGE).write_text(html, "utf-8")
    whole = {
        **VERSIONS,
        **content,
        "focus_confidence": focus.confidence,
        "simulated": source.simulated,
        "inputs": [source],
        "settings": plain,
        "focus": focus,
    }
    (folder / "result.json").write_bytes(stored.encode(whole))


def write_stack(
    reconstruction: Reconstruction, fields: Iterable[np.ndarray], depths_um: Sequence[float], folder: Path
) -> None:
    """`stack.tif`: phase and amplitude at each depth, which `stack.csv` lists."""
    maps = (part(field) for field in fields for part in (np.angle, np.abs))
    shape = (len(depths_um), 2, *reconstruction.phase_rad.shape)
    step_um = float(np.ptp(depths_um)) / max(len(depths_um) - 1, 1)
    images.write_stack(folder / "stack.tif", maps, shape, reconstruction.sample_pixel_um, step_um or 1.0)
    planes = {"plane": np.arange(1, len(depths_um) + 1), "depth_um": np.array(depths_um, float)}
    (folder / "stack.csv").write_text(tables.csv_text(planes), "utf-8", newline="")


def preview(reconstruction: Reconstruction) -> np.ndarray:
    """Phase beside amplitude, each stretched to its own range, with a scale bar."""
    width_um = reconstruction.phase_rad.shape[1] * reconstruction.sample_pixel_um
    simulated = " (simulated)" if reconstruction.source.simulated else ""
    return np.hstack(
        [
            _panel(reconstruction.phase_rad, f"Phase{simulated}", " rad", width_um),
            _panel(reconstruction.amplitude, "Amplitude", "", width_um),
        ]
    )


def _panel(values: np.ndarray, name: str, unit: str, width_um: float) -> np.ndarray:
    zoom = _PANEL_PX / max(values.shape)
    height, width = (max(1, round(side * zoom)) for side in values.shape)
    values = pictures.resized(values, (width, height))
    low, high = np.percentile(values, (0.02, 99.98))
    panel = np.full((height + _MARGIN_PX + _CAPTION_PX, _PANEL_PX + 2 * _MARGIN_PX), 255, np.uint8)
    panel[_MARGIN_PX:-_CAPTION_PX, _MARGIN_PX : _MARGIN_PX + width] = np.interp(values, (low, high), (0, 255))

    bar_um = pictures.round_length(width_um)
    bar_px, baseline = round(width * bar_um / width_um), len(panel) - 16
    panel[baseline - 9 : baseline - 3, _MARGIN_PX : _MARGIN_PX + bar_px] = 0
    # In mm, because OpenCV 4 cannot draw a µ.
    caption = f"{bar_um / 1000:g} mm      {name}: black {low:.2f}, white {high:.2f}{unit}"
    origin = 2 * _MARGIN_PX + bar_px, baseline
    return cv2.putText(panel, caption, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.65, (0,), 1, cv2.LINE_AA)
