"""One photograph of a thin smear: its cells, what the model calls each, and whether it can be counted."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from scipy.sparse import csgraph

from lidhm.core.quality import Check
from lidhm.smear import appearance, inputs, patches
from lidhm.smear.card import Counting
from lidhm.smear.kinds import (
    DEBRIS,
    FOREIGN,
    INFECTED,
    KINDS,
    STAGES,
    UNINFECTED,
    WHITE_CELL,
    parasite_probability,
)
from lidhm.smear.photos import square_at
from lidhm.smear.segment import Cell, Cells, are_one, find_cells, joined

if TYPE_CHECKING:  # stored readings are reviewed without ONNX Runtime
    from lidhm.smear.model import Model

MIN_CELLS = 10
MIN_DIAMETER_PX = 40
MIN_DISTINCT_SHARE = 0.3
MIN_DISTINCT_SHARE_CUT_OUT = 0.85  # for a model that never saw one cell lie on another
MAX_FOREIGN_SHARE = 0.25
MAX_EDGE_PCT = 14  # with more blur, the sensitivity falls steeply
MIN_GLASS_LEVEL = 70
PREVIEW_PX = 1400
CANDIDATE_FROM = 0.2
"""A cell this likely to hold a parasite is worth a look."""

CUT = "cut by the edge"


@dataclass(frozen=True)
class Closeup:
    """A candidate as the network saw it, and the same square of the photograph at full resolution."""

    prepared: np.ndarray
    picture: np.ndarray


@dataclass(frozen=True)
class Reading:
    """What is said of one cell."""

    cell: Cell
    probability: float  # that it holds a parasite
    flagged: bool
    stage: str = ""  # the likeliest, if the model knows stages
    excluded_as: str = ""
    closeup: Closeup | None = None
    verdict: str = ""  # the microscopist's

    @property
    def label(self) -> str:
        return "excluded" if self.excluded_as else INFECTED if self.flagged else UNINFECTED


@dataclass(frozen=True)
class Photograph:
    """Only its candidates and a small copy are kept, so that a hundred fit in memory."""

    path: Path
    preview: np.ndarray
    preview_scale: float
    readings: list[Reading]
    checks: list[Check]

    @property
    def problems(self) -> list[str]:
        return [check.advice for check in self.checks if not check.passed]


def read_photograph(path: Path, photo: np.ndarray, model: "Model", counting: Counting) -> Photograph:
    """Find, classify and check the cells."""
    found = find_cells(photo)
    readings = (_staged if model.stages else _cut_out)(photo, found, model, counting) if found.cells else []
    scale = min(1, PREVIEW_PX / max(photo.shape[:2]))
    size = [max(1, round(side * scale)) for side in photo.shape[1::-1]]
    preview = cv2.resize(photo, size, interpolation=cv2.INTER_AREA)
    return Photograph(path, preview, scale, readings, _checks(photo, found, readings, counting))


def _staged(photo: np.ndarray, found: Cells, model: "Model", counting: Counting) -> list[Reading]:
    prepared = patches.of_field(photo, found)
    kinds = model.probabilities(prepared)
    parasite = parasite_probability(kinds, in_smear=True)
    side_px = round(found.diameter_px * patches.SIDE_PX / patches.CELL_PX)
    readings = []
    for parts in _whole_cells(found, parasite >= counting.flag_from):
        cell, surest = joined([found.cells[part] for part in parts]), parts[parasite[parts].argmax()]
        flagged, mean = bool(parasite[surest] >= counting.flag_from), kinds[parts].mean(axis=0)
        kind = KINDS[mean.argmax()]
        if (
            cell.nucleated and kind != FOREIGN
        ):  # the network saw few white cells, and no red cell has a nucleus
            kind = WHITE_CELL
        # A cut cell may keep its parasite out of sight, so it counts only if it shows one.
        excluded_as = kind if kind in (WHITE_CELL, DEBRIS, FOREIGN) else CUT if cell.cut else ""
        closeup = None
        if parasite[surest] >= CANDIDATE_FROM:
            left, top = (round(centre - side_px / 2) for centre in found.cells[surest].centre_px)
            closeup = Closeup(prepared[surest], square_at(photo, left, top, side_px))
        stage = STAGES[mean[: len(STAGES)].argmax()]
        readings.append(
            Reading(cell, float(parasite[surest]), flagged, stage, "" if flagged else excluded_as, closeup)
        )
    return readings


def _whole_cells(found: Cells, flagged: np.ndarray) -> list[np.ndarray]:
    """The parts of each cell. The finder expects red cells, and cuts a large parasite's cell in two."""
    rows = np.flatnonzero(flagged)
    centres = np.array([found.cells[row].centre_px for row in rows]).reshape(-1, 2)
    linked = np.triu(np.linalg.norm(centres - centres[:, None], axis=2) < 1.2 * found.diameter_px, 1)
    for first, second in np.argwhere(linked):
        linked[first, second] = are_one(
            found.cells[rows[first]], found.cells[rows[second]], found.diameter_px
        )
    count, whole = csgraph.connected_components(linked, directed=False)
    cells = [rows[whole == number] for number in range(count)] + list(np.argwhere(~flagged))
    return sorted(cells, key=min)


def _cut_out(photo: np.ndarray, found: Cells, model: "Model", counting: Counting) -> list[Reading]:
    crops = [inputs.resized(cell.cut_from(photo)) for cell in found.cells]
    prepared = list(map(model.prepare, crops))
    return [
        Reading(
            cell,
            probability,
            probability >= counting.flag_from,
            excluded_as=WHITE_CELL if cell.nucleated else CUT if cell.cut else "",
            closeup=Closeup(seen, crop) if probability >= CANDIDATE_FROM else None,
        )
        for cell, crop, seen, probability in zip(
            found.cells, crops, prepared, model.probabilities(prepared)[:, 0].tolist(), strict=True
        )
    ]


def _checks(photo: np.ndarray, found: Cells, readings: list[Reading], counting: Counting) -> list[Check]:
    red_cells = [reading.cell for reading in readings if not reading.excluded_as]
    present = Check(
        "Red cells",
        len(red_cells) >= MIN_CELLS,
        f"{len(red_cells):,}",
        f"at least {MIN_CELLS}",
        "Hardly any red cells were found. Photograph a stained thin smear, in focus, at 100×. "
        "For single cells, use `lidhm smear cells`.",
    )
    if not present.passed or found.light is None:
        return [present]
    least_distinct = MIN_DISTINCT_SHARE if counting.grades else MIN_DISTINCT_SHARE_CUT_OUT
    foreign = float(np.mean([reading.excluded_as == FOREIGN for reading in readings]))
    not_thin = "This is not a thin layer of red cells. Photograph a thin smear, near its feathered edge."
    glass_level = float(found.light.glass_rgb.max())
    checks = [
        present,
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
        Check(
            "Separate cells",
            found.distinct_share >= least_distinct,
            f"{found.distinct_share:.0%} of the stain",
            f"at least {least_distinct:.0%}",
            not_thin,
        ),
        Check(
            "Exposure",
            glass_level >= MIN_GLASS_LEVEL,
            f"glass at level {glass_level:.0f}",
            f"at least {MIN_GLASS_LEVEL}",
            "The photograph is too dark to show a faint ring. Correct the exposure.",
        ),
        appearance.stain_check(found.light.cell_rgb / np.maximum(found.light.glass_rgb, 1)),
    ]
    if counting.grades:
        expected = f"at most {MAX_FOREIGN_SHARE:.0%}"
        checks.append(
            Check("Foreign objects", foreign <= MAX_FOREIGN_SHARE, f"{foreign:.0%}", expected, not_thin)
        )
    if counting.familiar:
        crops = [inputs.resized(cell.cut_from(photo)) for cell in appearance.sampled(red_cells)]
        checks += appearance.checks(crops, counting.familiar)
    return checks
