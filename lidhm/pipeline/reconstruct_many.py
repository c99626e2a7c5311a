"""Many frames reconstructed in one run, each into a folder of its own."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from lidhm.core.errors import FileError, SettingError, UnusableFrameError
from lidhm.core.progress import Progress
from lidhm.files import output, settings, tables
from lidhm.files.images import read_holograms
from lidhm.files.listing import image_files
from lidhm.optics.results import NoFocusError
from lidhm.pipeline.batch import plan
from lidhm.pipeline.imaging import reconstruct

SUMMARY = "summary.csv"


class Attempt(NamedTuple):
    """One row of the summary."""

    file: str
    folder: str  # empty if nothing was written
    status: str  # "focused", "invalid" or "error"
    focus_um: float | None = None
    focus_confidence: float | None = None
    doubtful_objects: int | None = None
    reason: str = ""


def reconstruct_many(
    paths: Sequence[Path],
    out: Path,
    stack_um: Sequence[float],
    background: Path | None,
    options: Mapping[str, Any],
    progress: Progress,
) -> list[Attempt]:
    """A frame that fails gets its row and stops nothing. A run that is stopped summarises what it did."""
    settings.resolve(options)  # a wrong option is no fault of each frame
    samples = plan.by_folder(plan.separate_samples(image_files(paths, background)))
    if len(paths) == 1 and paths[0].is_file():  # its pages need not repeat its name
        samples = {name[name.rindex("page-") :]: sample for name, sample in samples.items()}
    outcomes: list[Attempt] = []
    try:
        for name, sample in samples.items():
            progress(f"Reconstructing {len(samples):,} frames", len(outcomes) / len(samples))
            outcomes.append(_outcome(sample.inputs[0], out / name, stack_um, background, options))
    finally:
        if outcomes:
            columns = dict(zip(Attempt._fields, zip(*outcomes, strict=True), strict=True))
            with output.staged(out) as scratch:
                (scratch / SUMMARY).write_text(tables.csv_text(columns), "utf-8", "replace", newline="")
    return outcomes


def _outcome(
    frame: plan.Input,
    folder: Path,
    stack_um: Sequence[float],
    background: Path | None,
    options: Mapping[str, Any],
) -> Attempt:
    try:
        hologram = next(read_holograms(frame.path, options, background, page=frame.page))
        found = reconstruct(hologram, out=folder, stack_um=stack_um)
    except (UnusableFrameError, FileError, SettingError) as error:
        status = "invalid" if isinstance(error, UnusableFrameError) else "error"
        return Attempt(str(frame), folder.name * isinstance(error, NoFocusError), status, reason=str(error))
    focus = found.focus
    confidence = focus.confidence and round(focus.confidence, 2)
    return Attempt(
        str(frame), folder.name, "focused", round(focus.depth_um, 1), confidence, found.doubtful_objects
    )
