"""The work on one sample. It takes and returns plain data, so any process on any machine can do it."""

import gc
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lidhm.calibration.record import Calibration
from lidhm.cells.measurement import Measurement
from lidhm.core.hologram import Hologram
from lidhm.files.images import read_holograms
from lidhm.pipeline.batch.plan import Input
from lidhm.pipeline.judge import judge
from lidhm.pipeline.measure import measure
from lidhm.report import analysis
from lidhm.report.summary import Summary


@dataclass(frozen=True)
class Task:
    """All that decides a sample's result. No worker consults its own rig profile or calibrations."""

    inputs: tuple[Input, ...]
    options: Mapping[str, Any]
    calibration: Calibration | None
    background: Path | None
    figures: bool

    def holograms(self) -> Iterator[Hologram]:
        for path, page in self.inputs:
            yield from read_holograms(path, self.options, self.background, page=page)


@dataclass(frozen=True)
class Outcome:
    """A sample's summary, and its report's files by name. Only the batch itself writes them."""

    summary: Summary
    files: dict[str, bytes]


def perform(task: Task) -> Outcome:
    """Read, measure, judge and report, here."""
    return conclude([measure(hologram) for hologram in task.holograms()], task.calibration, task.figures)


def conclude(fields: Sequence[Measurement], calibration: Calibration | None, figures: bool) -> Outcome:
    """Judge measured fields, and make their report."""
    gc.collect()  # rendering a page leaves reference cycles, which still hold the last sample's pictures
    result = judge(fields, calibration)
    with tempfile.TemporaryDirectory(prefix="lidhm-") as scratch:
        analysis.write(result, Path(scratch), figures=figures)
        written = (path for path in Path(scratch).rglob("*") if path.is_file())
        files = {path.relative_to(scratch).as_posix(): path.read_bytes() for path in written}
    return Outcome(Summary.of(result), files)
