"""From photographs of one thin smear to a status and a parasitemia."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from lidhm.core.errors import FileError, SettingError
from lidhm.core.progress import Progress, silent
from lidhm.core.quality import Check
from lidhm.diagnosis.result import Status
from lidhm.files.listing import image_files
from lidhm.smear.counting import Count, count
from lidhm.smear.kinds import DEBRIS, INFECTED, STAGES, WHITE_CELL
from lidhm.smear.model import Model
from lidhm.smear.photograph import Photograph, Reading, read_photograph
from lidhm.smear.photos import read_or_refuse
from lidhm.smear.verdicts import Verdict, with_verdicts

MIN_CELLS = 50
MAX_DOUBTFUL_SHARE = 0.12
RED_CELLS_PER_UL = 500_000, 10_000_000

LEFT_OUT = "photograph left out"


@dataclass(frozen=True)
class SmearResult:
    status: Status
    reasons: tuple[str, ...]
    notes: tuple[str, ...]
    model: Model
    photographs: list[Photograph]  # the cells of one that failed a check are all excluded
    checks: list[Check]
    count: Count | None
    red_cells_per_ul: float | None

    @property
    def readings(self) -> list[Reading]:
        return [reading for photograph in self.photographs for reading in photograph.readings]


def analyze_fields(
    paths: Iterable[Path],
    model: Model,
    progress: Progress = silent,
    *,
    verdicts: Sequence[Verdict] = (),
    red_cells_per_ul: float | None = None,
) -> SmearResult:
    """Count the photographs as fields of one slide."""
    counting = model.card.counting
    if counting is None:
        raise SettingError(f"{model.name} did not learn from thin-smear cells, so it cannot count a field.")
    if red_cells_per_ul is not None and not RED_CELLS_PER_UL[0] <= red_cells_per_ul <= RED_CELLS_PER_UL[1]:
        raise SettingError(
            "The red-cell count must be between {:,} and {:,} per µL, such as 4.5e6.".format(
                *RED_CELLS_PER_UL
            )
        )
    files, notes, refused = image_files(paths), [], []
    by_content: dict[bytes, Photograph] = {}
    for path, photo in zip(files, read_or_refuse(files, progress), strict=True):
        if isinstance(photo, FileError):
            refused.append(photo)
            notes.append(f"{path.name} was left out. {photo}")
        elif (content := hashlib.sha256(photo.data).digest()) in by_content:
            notes.append(f"{path.name} repeats {by_content[content].path.name}, and was counted once.")
        else:
            by_content[content] = read_photograph(path, photo, model, counting)
    if not by_content:
        raise refused[0]
    photographs = [_settled(photograph) for photograph in with_verdicts(list(by_content.values()), verdicts)]

    readings = [reading for photograph in photographs for reading in photograph.readings]
    counted = [reading for reading in readings if not reading.excluded_as]
    checks: list[Check] = []
    if all(photograph.problems for photograph in photographs):
        reasons = tuple({problem: None for photograph in photographs for problem in photograph.problems})
    else:
        notes += [f"{one.path.name} was left out. {one.problems[0]}" for one in photographs if one.problems]
        checks = _slide_checks(counted)
        reasons = tuple(check.advice for check in checks if not check.passed)

    found = None
    status: Status = "withheld"
    if not reasons:
        columns = zip(*((one.probability, one.stage, one.verdict) for one in counted), strict=True)
        probabilities, stages, judged = map(np.array, columns)
        found = count(probabilities, stages, judged, counting)
        status = "detected" if found.total.detected else "not_detected"
    elif not any(photograph.checks[0].passed for photograph in photographs):
        status = "invalid"
    # A parasite that was seen is there, even where no count can be trusted.
    if any(is_confirmed(reading) for reading in readings):
        status = "detected"
    return SmearResult(status, reasons, tuple(notes), model, photographs, checks, found, red_cells_per_ul)


def is_confirmed(reading: Reading) -> bool:
    return reading.verdict in (*STAGES, INFECTED)


def _settled(photograph: Photograph) -> Photograph:
    """With each cell counted or excluded, as the checks and then the microscopist say."""

    def excluded_as(reading: Reading) -> str:
        if photograph.problems:
            return LEFT_OUT
        if reading.verdict in (WHITE_CELL, DEBRIS):
            return reading.verdict
        return "" if is_confirmed(reading) else reading.excluded_as

    return replace(
        photograph, readings=[replace(one, excluded_as=excluded_as(one)) for one in photograph.readings]
    )


def _slide_checks(counted: list[Reading]) -> list[Check]:
    doubtful = sum(one.probability > 0.5 and not (one.flagged or one.verdict) for one in counted) / max(
        len(counted), 1
    )
    return [
        Check(
            "Cells counted",
            len(counted) >= MIN_CELLS,
            f"{len(counted):,}",
            f"at least {MIN_CELLS}",
            "Too few red cells were counted. Add more photographs of this slide.",
        ),
        Check(
            "Doubtful cells",
            doubtful <= MAX_DOUBTFUL_SHARE,
            f"{doubtful:.0%}",
            f"at most {MAX_DOUBTFUL_SHARE:.0%}",
            "The model is unsure of too many cells. Look for stain deposit, and read the slide by eye.",
        ),
    ]
