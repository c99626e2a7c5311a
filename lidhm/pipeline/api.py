"""The Python interface: `lidhm.analyze`, `calibrate`, `reconstruct` and `train`.

A source is a path, an array of counts or a `Hologram`. `options` are fields of `Settings`, and `rig`.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lidhm.calibration import store as calibrations
from lidhm.calibration.record import Calibration
from lidhm.core.errors import CalibrationError, FileError, SettingError
from lidhm.core.hologram import Hologram
from lidhm.core.progress import Progress, silent
from lidhm.diagnosis.result import Result
from lidhm.files import formats, images, output
from lidhm.optics.results import Reconstruction
from lidhm.pipeline.judge import build_calibration, judge, keep_calibration
from lidhm.pipeline.measure import measure
from lidhm.pipeline.reconstruction import depth_stack, reconstruct_field
from lidhm.pipeline.training import train_calibration
from lidhm.report import analysis as analysis_report
from lidhm.report import reconstruction as reconstruction_report

Image = str | Path | np.ndarray
Source = Image | Hologram


def analyze(
    source: Source | Sequence[Source],
    *,
    calibration: Calibration | str | Path | None = None,
    out: str | Path | None = None,
    background: Image | None = None,
    figures: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Result:
    """Count the infected red cells of one sample. A list of sources is pooled as its fields.

    `calibration` is a file, a stored name, or None for the active one. With `out`, the report is written
    to that folder. An unusable frame gives the status `invalid`; an unreadable one raises `LidhmError`.
    """
    donor = calibrations.chosen(calibration)
    if out is not None:
        output.check_writable(Path(out))
    if isinstance(source, str | Path) and formats.count_frames(Path(source)) > 1:
        raise FileError(f"{source} holds several frames. Pass it in a list to pool them as one sample.")
    fields = [measure(hologram, progress) for hologram in _holograms(source, options, background)]
    result = judge(fields, donor)
    if out is not None:
        with output.staged(out) as scratch:
            analysis_report.write(result, scratch, figures)
    return result


def calibrate(
    source: Source | Sequence[Source],
    *,
    out: str | Path | None = None,
    name: str | None = None,
    background: Image | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Calibration:
    """Measure a healthy donor. Without `out`, the calibration is stored and becomes the active one.

    A donor that is refused comes back with `refusals`, serves only the paper's method, and never
    becomes active.
    """
    holograms = _holograms(source, options, background)
    first = next(holograms)
    name = name or Path(out or first.source.name).stem
    return keep_calibration(build_calibration(itertools.chain([first], holograms), name, progress), out)


def reconstruct(
    source: Source,
    *,
    out: str | Path | None = None,
    stack_um: Sequence[float] = (),
    background: Image | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Reconstruction:
    """Recover the phase and amplitude of any sparse sample; raises `UnusableFrameError` if there is none.

    With `out`, the maps are written to that folder, along with the plain back-propagated field at each
    depth in `stack_um`.
    """
    if out is not None:
        output.check_writable(Path(out))
    hologram, *more = itertools.islice(_holograms(source, options, background), 2)
    if more:
        raise FileError(f"{source} holds several frames. Reconstruct them one at a time.")
    reconstruction = reconstruct_field(hologram, progress)
    if out is not None:
        with output.staged(out) as scratch:
            reconstruction_report.write(reconstruction, scratch)
            if len(stack_um):
                fields = depth_stack(hologram, stack_um, progress)
                reconstruction_report.write_stack(reconstruction, fields, stack_um, scratch)
    return reconstruction


def train(
    labels: Sequence[str | Path] = (),
    *,
    enriched: Sequence[Source] = (),
    healthy: Sequence[Source] = (),
    calibration: Calibration | str | Path | None = None,
    out: str | Path | None = None,
    name: str | None = None,
    background: Image | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Calibration:
    """Fit the scores to labelled `cells.csv` files or to enriched cultures, and keep them as a calibration.

    The donor is measured from `healthy`, or else taken from `calibration`.
    """
    if not (labels or enriched):
        raise CalibrationError(
            "Nothing to learn from: give labelled tables of cells, or an enriched culture."
        )
    if out is not None:
        calibrations.check_free(out)
    options = {**options, "method": "default"}
    if healthy:
        base: Calibration | None = build_calibration(
            _holograms(healthy, options, background), "donor", progress
        )
    else:
        base = calibrations.chosen(calibration)
    cultures = (
        measure(frame, progress) for source in enriched for frame in _holograms(source, options, background)
    )
    trained = train_calibration(
        base, [Path(path) for path in labels], cultures, name or (Path(out).stem if out else None)
    )
    return keep_calibration(trained, out)


def _holograms(
    sources: Source | Sequence[Source], options: Mapping[str, Any], background: Image | None
) -> Iterator[Hologram]:
    """Read one frame at a time, so that a pooled sample holds only one in memory."""
    sources = [sources] if isinstance(sources, Source) else sources
    if not sources:
        raise FileError("No hologram was given.")
    for source in sources:
        if isinstance(source, Hologram):
            if background is not None:
                raise SettingError("A Hologram brings its own background. Give one with a path or an array.")
            yield images.with_options(source, options)
        else:
            yield from images.read_holograms(source, options, background)
