"""From photographs of one thin smear to a status and a parasitemia."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from lidhm.core.errors import SettingError
from lidhm.core.progress import Progress, silent
from lidhm.core.quality import Check
from lidhm.diagnosis.counting import Estimate, Rate, Status, estimate
from lidhm.files.images import image_files
from lidhm.smear import appearance, inputs
from lidhm.smear.card import Counting
from lidhm.smear.model import Model
from lidhm.smear.photos import read_each
from lidhm.smear.segment import Cell, Cells, find_cells

MIN_CELLS_IN_PHOTO = 10
MIN_CELLS = 50
MIN_DIAMETER_PX = 40
MIN_DISTINCT_SHARE = 0.85
MAX_EDGE_PCT = 14  # with more blur, the sensitivity falls steeply
MAX_DOUBTFUL_SHARE = 0.12
PREVIEW_PX = 1400


@dataclass(frozen=True)
class Field:
    """One photograph. Only its cells and a small copy are kept, so that a hundred fit in memory."""

    path: Path
    preview: np.ndarray
    preview_scale: float
    cells: list[Cell]
    crops: list[np.ndarray]
    probabilities: np.ndarray  # that each cell is parasitized
    labels: np.ndarray  # infected, uninfected or excluded
    checks: list[Check]

    @property
    def problems(self) -> list[str]:
        return [check.advice for check in self.checks if not check.passed]


@dataclass(frozen=True)
class SmearResult:
    status: Status
    reasons: tuple[str, ...]
    notes: tuple[str, ...]
    model: Model
    fields: list[Field]
    sample: Rate  # of the photographs that passed their checks
    checks: list[Check]
    estimate: Estimate | None


def analyze_fields(paths: Iterable[Path], model: Model, progress: Progress = silent) -> SmearResult:
    """Count the photographs as fields of one slide."""
    counting = model.card.counting
    if counting is None:
        raise SettingError(f"{model.name} did not learn from thin-smear cells, so it cannot count a field.")
    files, notes = image_files(paths), []
    by_content: dict[bytes, Field] = {}
    for path, photo in zip(files, read_each(files, progress), strict=True):
        if (content := hashlib.sha256(photo.data).digest()) in by_content:
            notes.append(f"{path.name} repeats {by_content[content].path.name}, and was counted once.")
        else:
            by_content[content] = measure_field(path, photo, model, counting)
    fields = list(by_content.values())

    usable = [field for field in fields if not field.problems]
    if not usable:
        status: Status = "withheld" if any(field.checks[0].passed for field in fields) else "invalid"
        reasons = tuple({problem: None for field in fields for problem in field.problems})
        return SmearResult(status, reasons, tuple(notes), model, fields, Rate(0, 0), [], None)
    notes += [f"{field.path.name} was left out. {field.problems[0]}" for field in fields if field.problems]

    probabilities = np.concatenate([field.probabilities[field.labels != "excluded"] for field in usable])
    sample = Rate(int(np.sum(probabilities >= counting.flag_from)), len(probabilities))
    checks = _slide_checks(probabilities, counting)
    if reasons := tuple(check.advice for check in checks if not check.passed):
        return SmearResult("withheld", reasons, tuple(notes), model, fields, sample, checks, None)
    found = estimate(sample, counting.false_alarms, counting.sensitivity)
    status = "detected" if found.detected else "not_detected"
    return SmearResult(status, (), tuple(notes), model, fields, sample, checks, found)


def measure_field(path: Path, photo: np.ndarray, model: Model, counting: Counting) -> Field:
    """Find, classify and check one photograph's cells."""
    found = find_cells(photo)
    crops = [inputs.resized(cell.cut_from(photo)) for cell in found.cells]
    probabilities = model.classify(crops)[:, 0] if crops else np.empty(0)
    labels = np.where(probabilities >= counting.flag_from, "infected", "uninfected")
    labels[[bool(cell.excluded) for cell in found.cells]] = "excluded"
    red_cells = [crop for crop, cell in zip(crops, found.cells, strict=True) if not cell.excluded]
    scale = min(1, PREVIEW_PX / max(photo.shape[:2]))
    size = [max(1, round(side * scale)) for side in photo.shape[1::-1]]
    preview = cv2.resize(photo, size, interpolation=cv2.INTER_AREA)
    checks = _photo_checks(found, red_cells, counting)
    return Field(path, preview, scale, found.cells, crops, probabilities, labels, checks)


def _photo_checks(found: Cells, red_cells: list[np.ndarray], counting: Counting) -> list[Check]:
    present = Check(
        "Red cells",
        len(red_cells) >= MIN_CELLS_IN_PHOTO,
        f"{len(red_cells):,}",
        f"at least {MIN_CELLS_IN_PHOTO}",
        "Hardly any red cells were found. Photograph a stained thin smear, in focus, at 100×. "
        "For single cells, use `lidhm smear cells`.",
    )
    if not present.passed:
        return [present]
    return [
        present,
        Check(
            "Separate cells",
            found.distinct_share >= MIN_DISTINCT_SHARE,
            f"{found.distinct_share:.0%} of the stain",
            f"at least {MIN_DISTINCT_SHARE:.0%}",
            "This is not a single layer of red cells. Photograph a thin smear, near its feathered edge.",
        ),
        Check(
            "Cell size",
            found.diameter_px >= MIN_DIAMETER_PX,
            f"{found.diameter_px:.0f} pixels",
            f"at least {MIN_DIAMETER_PX}",
            "The cells are too small to show a ring. Use the 100× objective and the full resolution.",
        ),
        Check(
            "Focus",
            found.edge_pct <= MAX_EDGE_PCT,
            f"edges {found.edge_pct:.0f}% of a cell",
            f"at most {MAX_EDGE_PCT}%",
            "The cells are blurred, which hides rings. Focus again.",
        ),
        *appearance.checks(red_cells, counting.familiar),
    ]


def _slide_checks(probabilities: np.ndarray, counting: Counting) -> list[Check]:
    doubtful = np.mean((probabilities > 0.5) & (probabilities < counting.flag_from))
    return [
        Check(
            "Cells counted",
            len(probabilities) >= MIN_CELLS,
            f"{len(probabilities):,}",
            f"at least {MIN_CELLS}",
            "Too few red cells were counted. Add more photographs of this slide.",
        ),
        Check(
            "Doubtful cells",
            bool(doubtful <= MAX_DOUBTFUL_SHARE),
            f"{doubtful:.0%}",
            f"at most {MAX_DOUBTFUL_SHARE:.0%}",
            "The model is unsure of too many cells. Look for stain deposit, and read the slide by eye.",
        ),
    ]
