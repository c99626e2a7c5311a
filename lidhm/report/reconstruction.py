"""The files that `lidhm reconstruct` leaves."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from lidhm.files import images, stored, tables
from lidhm.files.settings import to_plain
from lidhm.optics.results import Reconstruction
from lidhm.report import charts, pictures
from lidhm.report.summary import VERSIONS

_PANEL_PX = 1000
_MARGIN_PX, _CAPTION_PX = 16, 44


def write(reconstruction: Reconstruction, folder: str | Path) -> None:
    """Both maps, `preview.png`, `result.json` and, after a search, `focus.svg`, into an existing folder."""
    folder, focus = Path(folder), reconstruction.focus
    images.write_map(folder / "phase.tif", reconstruction.phase_rad, reconstruction.sample_pixel_um)
    images.write_map(folder / "amplitude.tif", reconstruction.amplitude, reconstruction.sample_pixel_um)
    (folder / "preview.png").write_bytes(pictures.png(preview(reconstruction)))
    if focus.curves:
        (folder / "focus.svg").write_text(charts.focus_curve(focus), "utf-8")
    content = {
        **VERSIONS,
        "focus_um": focus.depth_um,
        "sample_pixel_um": reconstruction.sample_pixel_um,
        "misfit": reconstruction.misfit,
        "simulated": reconstruction.source.simulated,
        "inputs": [reconstruction.source],
        "settings": to_plain(reconstruction.settings),
        "focus": focus,
    }
    (folder / "result.json").write_bytes(stored.encode(content))


def write_stack(
    reconstruction: Reconstruction, fields: Iterator[np.ndarray], depths_um: Sequence[float], folder: Path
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
