"""Counting from Python: `lidhm.analyze`, `calibrate` and `train`."""

import itertools
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Unpack

from lidhm.calibration import store as calibrations
from lidhm.calibration.record import Calibration
from lidhm.calibration.training import train_calibration
from lidhm.core.errors import CalibrationError, FileError
from lidhm.core.progress import Progress, silent
from lidhm.files import formats, output
from lidhm.pipeline.judge import build_calibration, judge, keep_calibration
from lidhm.pipeline.measure import measure
from lidhm.pipeline.options import AnyPath, Options
from lidhm.pipeline.result import Result
from lidhm.pipeline.sources import AnyHologram, Image, each, holograms, paths


def analyze(
    source: AnyHologram | Iterable[AnyHologram],
    *,
    calibration: Calibration | AnyPath | None = None,
    out: AnyPath | None = None,
    background: Image | None = None,
    figures: bool = False,
    progress: Progress = silent,
    **options: Unpack[Options],
) -> Result:
    """Count the infected red cells of one sample.

    Parameters
    ----------
    source : path, array-like or Hologram, or several of them
        Several are pooled as fields of the one sample.
    calibration : Calibration, path or str, optional
        The healthy donor: the object, its file or its stored name. The default is the active one.
    out : path, optional
        A folder for the report. Without it, nothing is written.
    background : path or array-like, optional
        A blank frame to divide by.
    figures : bool
        Also write tables, the label mask and figures to publish into `out`.
    progress : callable, optional
        Called with a stage's name and the share of it that is done.
    **options
        Any field of `Settings`, `settings` or `rig`.

    Returns
    -------
    Result
        An unusable frame gives the status "invalid".

    Raises
    ------
    LidhmError
        If a file cannot be read or a setting is wrong.

    Examples
    --------
    >>> result = lidhm.analyze("sample.png", calibration="healthy.json", haematocrit_pct=2)
    >>> result.status
    'detected'
    """
    donor = chosen_donor(calibration)
    if out is not None:
        output.check_writable(Path(out))
    if isinstance(source, str | PathLike) and formats.count_frames(Path(source)) > 1:
        raise FileError(f"{source} holds several frames. Pass it in a list to pool them as one sample.")
    fields = [measure(hologram, progress) for hologram in holograms(source, options, background)]
    result = Result.of(judge(fields, donor))
    if out is not None:
        result.save(out, figures=figures)
    return result


def calibrate(
    source: AnyHologram | Iterable[AnyHologram],
    *,
    out: AnyPath | None = None,
    name: str | None = None,
    background: Image | None = None,
    progress: Progress = silent,
    **options: Unpack[Options],
) -> Calibration:
    """Measure a healthy donor, against whom samples are then judged.

    Parameters
    ----------
    source : path, array-like or Hologram, or several of them
        Fields of the donor's blood, taken on the same rig as the samples.
    out : path, optional
        A new file for the calibration. Without it, the calibration is stored and becomes the active one.
    name : str, optional
        What to call it. The default is the name of `out`, or else of the first frame.
    background, progress, **options
        As for `analyze`.

    Returns
    -------
    Calibration
        A donor that is refused comes back with `refusals`, serves only the paper's method, and never
        becomes active.

    Examples
    --------
    >>> donor = lidhm.calibrate("donor.png", out="lot-7.json")
    >>> donor.name
    'lot-7'
    """
    path, frames = None if out is None else Path(out), holograms(source, options, background)
    first = next(frames)
    name = name or (path or Path(first.source.name)).stem
    return keep_calibration(build_calibration(itertools.chain([first], frames), name, progress), path)


def train(
    labels: AnyPath | Iterable[AnyPath] = (),
    *,
    enriched: AnyHologram | Iterable[AnyHologram] = (),
    healthy: AnyHologram | Iterable[AnyHologram] = (),
    calibration: Calibration | AnyPath | None = None,
    out: AnyPath | None = None,
    name: str | None = None,
    background: Image | None = None,
    progress: Progress = silent,
    **options: Unpack[Options],
) -> Calibration:
    """Teach the model a laboratory's own infected cells, and keep it as a new calibration.

    Parameters
    ----------
    labels : path or paths
        `cells.csv` files with a further column, `truth`, that holds "infected", "uninfected" or nothing.
    enriched : path, array-like or Hologram, or several of them
        Holograms of enriched cultures. Their cells that differ from the donor's are taken as infected.
    healthy : path, array-like or Hologram, or several of them
        The donor's holograms.
    calibration : Calibration, path or str, optional
        The donor, in place of `healthy`. The default is the active one.
    out, name
        As for `calibrate`.
    background, progress, **options
        As for `analyze`.

    Returns
    -------
    Calibration

    Examples
    --------
    >>> trained = lidhm.train(enriched="enriched.png", calibration="healthy.json", out="trained.json")
    >>> trained.name
    'trained'
    """
    tables, cultures, donors = paths(labels), list(each(enriched)), list(each(healthy))
    if not (tables or cultures):
        raise CalibrationError(
            "Nothing to learn from: give labelled tables of cells, or an enriched culture."
        )
    if path := None if out is None else Path(out):
        calibrations.check_free(path)
    own = {**options, "method": "default"}
    base = (
        build_calibration(holograms(donors, own, background), "donor", progress)
        if donors
        else chosen_donor(calibration)
    )
    fields = (measure(frame, progress) for one in cultures for frame in holograms(one, own, background))
    return keep_calibration(
        train_calibration(base, tables, fields, name or (path.stem if path else None)), path
    )


def chosen_donor(calibration: Calibration | AnyPath | None) -> Calibration | None:
    """The calibration that a caller means."""
    return calibrations.chosen(Path(calibration) if isinstance(calibration, PathLike) else calibration)
