"""From photographs of one thin smear to a status and a parasitemia."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from lidhm.core.errors import FileError, SettingError
from lidhm.core.progress import Progress, silent
from lidhm.core.quality import Check
from lidhm.diagnosis.result import Status
from lidhm.files.listing import image_files
from lidhm.smear.card import Card, Counting
from lidhm.smear.counting import Count, count, most_false_alarms
from lidhm.smear.kinds import FOREIGN, INFECTED, STAGES
from lidhm.smear.overlap import sightings
from lidhm.smear.photograph import Photograph, Reading, read_photograph
from lidhm.smear.photos import read_or_refuse
from lidhm.smear.verdicts import Verdict, with_verdicts

if TYPE_CHECKING:  # stored readings are pooled again without ONNX Runtime
    from lidhm.smear.model import Model

MIN_CELLS = 50
MAX_DOUBTFUL_SHARE = 0.12
RED_CELLS_PER_UL = 500_000, 10_000_000

LEFT_OUT = "photograph left out"


@dataclass(frozen=True)
class ModelFacts:
    """All that a count needs of the model that read the cells."""

    name: str
    sha256: str
    card: Card

    @classmethod
    def of(cls, model: "Model") -> Self:
        return cls(model.name, model.sha256, model.card)

    @property
    def stages(self) -> tuple[str, ...]:
        return STAGES if self.card.network == "staging" else ()

    @property
    def counting(self) -> Counting:
        if self.card.counting is None:
            raise SettingError(
                f"{self.name} did not learn from thin-smear cells, so it cannot count a field."
            )
        return self.card.counting


@dataclass(frozen=True)
class SmearResult:
    status: Status
    reasons: tuple[str, ...]
    notes: tuple[str, ...]
    model: ModelFacts
    photographs: list[Photograph]  # the cells of one that failed a check are all excluded
    checks: list[Check]
    count: Count | None
    red_cells_per_ul: float | None

    @property
    def readings(self) -> list[Reading]:
        return [reading for photograph in self.photographs for reading in photograph.readings]


def analyze_fields(
    paths: Iterable[Path],
    model: "Model",
    progress: Progress = silent,
    *,
    verdicts: Sequence[Verdict] = (),
    red_cells_per_ul: float | None = None,
) -> SmearResult:
    """Count the photographs as fields of one slide."""
    facts = ModelFacts.of(model)
    counting = facts.counting
    check_red_cell_count(red_cells_per_ul)
    files, notes, refused = image_files(paths), [], []
    by_content: dict[bytes, Photograph] = {}
    for path, photo in zip(files, read_or_refuse(files, progress), strict=True):
        if isinstance(photo, FileError):
            refused.append(photo)
            notes.append(f"{path.name} was left out. {photo}")
        elif (content := content_of(photo)) in by_content:
            notes.append(repeat_note(path, by_content[content].path))
        else:
            by_content[content] = read_photograph(path, photo, model, counting)
    if not by_content:
        raise refused[0]
    return pool(with_verdicts(list(by_content.values()), verdicts), facts, red_cells_per_ul, notes)


def check_red_cell_count(per_ul: float | None) -> None:
    least, most = RED_CELLS_PER_UL
    if per_ul is not None and not least <= per_ul <= most:
        raise SettingError(
            f"The red-cell count must be between {least:,} and {most:,} per µL, such as 4.5e6."
        )


def content_of(photo: np.ndarray) -> bytes:
    """The same for two files of one photograph."""
    return hashlib.sha256(photo.data).digest()


def repeat_note(path: Path, first: Path) -> str:
    return f"{path.name} repeats {first.name}, and was counted once."


def pool(
    read: Sequence[Photograph], model: ModelFacts, red_cells_per_ul: float | None, noted: Iterable[str] = ()
) -> SmearResult:
    """One slide's result, from photographs that have been read and may have verdicts."""
    photographs, notes = list(map(_settled, read)), list(noted)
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
        repeated, design_effect = _repeats([one for one in photographs if not one.problems])
        if repeated:
            notes.append(
                f"The photographs overlap: {repeated:.0%} of the cells lie in more than one. "
                "The intervals are wider to allow for that."
            )
        found = count(probabilities, stages, judged, model.counting, design_effect)
        if found.total.detected:
            status = "detected"
        else:
            checks += _nothing_overlooked(readings, len(counted), model.counting)
            reasons = tuple(check.advice for check in checks if not check.passed)
            found, status = (None, "withheld") if reasons else (found, "not_detected")
    elif not any(photograph.checks[0].passed for photograph in photographs):
        status = "invalid"
    # A parasite that was seen is there, even where no count can be trusted.
    if any(is_confirmed(reading) for reading in readings):
        status = "detected"
    return SmearResult(status, reasons, tuple(notes), model, photographs, checks, found, red_cells_per_ul)


def is_confirmed(reading: Reading) -> bool:
    return reading.verdict in (*STAGES, INFECTED)


def _settled(photograph: Photograph) -> Photograph:
    """With each cell counted or excluded, as the checks and then the microscopist say.

    A rejected object stays in the count, whatever it was: one cell fewer would raise the parasitemia.
    """

    def excluded_as(reading: Reading) -> str:
        if photograph.problems:
            return LEFT_OUT
        return "" if is_confirmed(reading) else reading.excluded_as

    return replace(
        photograph, readings=[replace(one, excluded_as=excluded_as(one)) for one in photograph.readings]
    )


def _repeats(used: list[Photograph]) -> tuple[float, float]:
    """The share of the cells that lie in several photographs, and the design effect of that.

    People aim at parasites, so flagged cells may repeat more than the rest, and they set the variance.
    """
    seen = np.concatenate(sightings(used))
    flagged = seen[[one.flagged for photograph in used for one in photograph.readings]]
    return float(np.mean(seen > 1)), max(float(own.mean()) for own in (seen, flagged) if own.size)


def _nothing_overlooked(readings: list[Reading], cells: int, counting: Counting) -> list[Check]:
    """Under a new stain, plain parasites can pass for mimics, or for something that is no blood cell."""
    unjudged = [one for one in readings if not one.verdict]
    flagged = sum(one.label == INFECTED for one in unjudged)
    unknown = sum(one.excluded_as == FOREIGN for one in unjudged)
    most = most_false_alarms(cells, counting.false_alarms)
    return [
        Check(
            "Flagged cells",
            flagged <= most,
            f"{flagged:,} with no verdict",
            f"at most {most:,}",
            "More cells are flagged than on a healthy slide, but the model cannot tell whether they hold "
            "parasites or dirt. Confirm or reject them by eye, or add more photographs.",
        ),
        Check(
            "Unknown objects",
            unknown <= most,
            f"{unknown:,}",
            f"at most {most:,}",
            "Many objects are like nothing that the model knows, and may be parasites under an unusual "
            "stain. Read the slide by eye.",
        ),
    ]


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
