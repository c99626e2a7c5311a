"""From the files and folders that were named to the samples to analyse, each with a folder of its own."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from lidhm.assay.experiment import Condition
from lidhm.calibration.record import Calibration
from lidhm.core.errors import FileError
from lidhm.files.formats import count_frames
from lidhm.files.output import numbered
from lidhm.report import overview
from lidhm.report.rows import Smear

SUPERSEDED = "superseded"
"""The folder for reports that no longer hold and cannot be made again."""


class Input(NamedTuple):
    """A file, or one page of it."""

    path: Path
    page: int | None = None

    def __str__(self) -> str:
        return str(self.path) if self.page is None else f"{self.path}, page {self.page + 1}"


@dataclass(frozen=True)
class Sample:
    """The frames that are counted together: one row of the summary."""

    name: str
    inputs: tuple[Input, ...]
    calibration: Calibration | None = None  # None: the batch's own
    microscope_pct: float | None = None
    smear: Smear | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)  # these come before the batch's own
    condition: Condition = field(default_factory=Condition)
    sheet: Mapping[str, Any] = field(default_factory=dict)  # its columns to copy into the summary


def separate_samples(files: Sequence[Path]) -> list[Sample]:
    """One sample for each frame."""
    samples = []
    for path, name in zip(files, _distinct_names(files), strict=True):
        try:
            pages = count_frames(path)
        except FileError:
            pages = 1  # it gets its row, with this message, when it is read
        if pages == 1:
            samples.append(Sample(name, (Input(path),)))
        else:
            digits = len(str(pages))
            samples += [Sample(f"{name}-page-{n + 1:0{digits}}", (Input(path, n),)) for n in range(pages)]
    return samples


def by_folder(samples: Iterable[Sample]) -> dict[str, Sample]:
    """Each sample under a folder name that is safe on any system and, in any letter case, its own."""
    taken = {*overview.FILES, SUPERSEDED}
    placed = {}
    for sample in samples:
        safe = re.sub(r'[\x00-\x1f<>:"/\\|?*]', "-", sample.name).strip(". ")
        short = safe.encode(errors="replace")[-200:].decode(errors="ignore") or "sample"
        folder = next(name for name in numbered(short) if name.casefold() not in taken)
        taken.add(folder.casefold())
        placed[folder] = sample
    return placed


def _distinct_names(files: Sequence[Path]) -> list[str]:
    """Each file's stem; where stems clash, with the suffix or as many parent folders as tell them apart."""
    twins = Counter(str(file.with_suffix("")).casefold() for file in files)
    names = [
        f"{file.stem}-{file.suffix[1:]}" if twins[str(file.with_suffix("")).casefold()] > 1 else file.stem
        for file in files
    ]
    parents = [list(file.absolute().parts[1:-1]) for file in files]
    for _ in range(max(map(len, parents), default=0)):
        uses = Counter(name.casefold() for name in names)
        names = [
            f"{above.pop()}-{name}" if uses[name.casefold()] > 1 and above else name
            for name, above in zip(names, parents, strict=True)
        ]
    return names
