"""A result in brief, for `result.json`, the API, the screen, the report, the terminal and the CSVs."""

from typing import Any, Self

import numpy as np
from msgspec import Struct

from lidhm import __version__
from lidhm.assay.reading import Reading
from lidhm.calibration.record import Calibration
from lidhm.cells.blood import BloodIndices
from lidhm.cells.table import EXCLUSIONS
from lidhm.diagnosis.result import Result, Status
from lidhm.files import stored
from lidhm.files.settings import to_plain
from lidhm.paper.rules import Counts, PaperResult
from lidhm.report import smear_counts, terminal, wording
from lidhm.report.smear_counts import SmearCounts

FORMAT_VERSION = 1
"""Of `result.json`, from an analysis or a reconstruction."""

VERSIONS = {"format_version": FORMAT_VERSION, "lidhm_version": __version__}


class PaperCounts(Struct, frozen=True):
    """What the source paper's rule makes of the sample, and of the healthy donor."""

    sample: Counts
    donor: Counts


class Summary(Struct, frozen=True, kw_only=True):
    """The answer for one sample, without its cells. Numbers are exact; only the words round them."""

    status: Status
    reasons: tuple[str, ...] = ()
    parasitemia_pct: float | None = None
    ci95_pct: tuple[float, float] | None = None
    parasites_per_ul: float | None = None
    cells_counted: int = 0
    cells_flagged: int = 0
    cells_confirmed: int = 0
    cells_rejected: int = 0
    fields: int = 1
    fields_counted: int = 1  # a field that fails a check, or repeats another, gives no cells
    blood: BloodIndices | None = None
    focus_um: float | None = None
    simulated: bool = False
    notes: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()  # those of the notes that say what the input did not state
    calibration: str | None = None
    paper: PaperCounts | None = None
    smear: SmearCounts | None = None  # only of a stained smear, whose parasitemia is of all stages

    @classmethod
    def of(cls, result: Result) -> Self:
        assumed = dict.fromkeys(line for field in result.fields for line in field.source.assumptions)
        simulated = [wording.SIMULATED_INPUT] if result.simulated else []
        return cls(
            status=result.status,
            reasons=result.reasons,
            parasitemia_pct=stored.plain(result.parasitemia_pct),
            ci95_pct=result.ci95_pct and (float(result.ci95_pct[0]), float(result.ci95_pct[1])),
            parasites_per_ul=stored.plain(result.parasites_per_ul),
            cells_counted=result.cells_counted,
            cells_flagged=result.cells_flagged,
            cells_confirmed=result.cells_confirmed,
            cells_rejected=result.cells_rejected,
            fields=_frame_count(result),
            fields_counted=sum(counts["cells_counted"] > 0 for counts in field_counts(result)),
            blood=result.blood,
            focus_um=stored.plain(result.focus_um),
            simulated=result.simulated,
            notes=tuple(dict.fromkeys([*simulated, *result.notes, *assumed])),
            assumptions=tuple(assumed),
            calibration=result.calibration.name if result.calibration else None,
            paper=PaperCounts(result.paper.sample, result.paper.donor) if result.paper else None,
        )

    @property
    def headline(self) -> str:
        if self.smear:
            return smear_counts.HEADLINES[self.status]
        return wording.PAPER_HEADLINE if self.paper else wording.HEADLINES[self.status]

    @property
    def meaning(self) -> str:
        if self.smear:
            return smear_counts.meaning(self.status, self.cells_confirmed, bool(self.smear.total))
        return wording.PAPER_MEANING if self.paper else wording.MEANINGS[self.status]

    @property
    def figure(self) -> str | None:
        """The parasitemia, or its upper bound where nothing was detected."""
        if self.smear and self.smear.total:  # a parasite may be confirmed where no cell was counted
            return self.smear.total.words()["parasitemia"]
        return wording.headline_figure(self.status, self.parasitemia_pct, self.ci95_pct)

    @property
    def reading(self) -> Reading | None:
        """The count, as an experiment uses it."""
        if self.smear or self.parasitemia_pct is None or self.ci95_pct is None:
            return None
        return Reading(self.parasitemia_pct, self.ci95_pct, self.status == "detected")

    def words(self) -> dict[str, str]:
        """Each figure that the result has, as a person reads it."""
        words = {"headline": self.headline, "meaning": self.meaning}
        if self.figure and self.ci95_pct:
            words |= {"parasitemia": self.figure, "interval": wording.interval(self.ci95_pct)}
        # Without a detection, a count per µL would read as parasites found, or as none present.
        if self.status == "detected" and self.parasites_per_ul is not None:
            words["parasites_per_ul"] = f"{float(f'{self.parasites_per_ul:.2g}'):,.0f}"
        return words

    def key_figures(self) -> list[tuple[str, str, str]]:
        """Name, value and detail of each number that a report leads with."""
        figures, counted, words = [], "", self.words()
        if self.figure:
            figures.append((wording.PARASITEMIA, self.figure, f"95% interval {words['interval']}"))
            counted = f"{self.cells_flagged:,} flagged"
        if "parasites_per_ul" in words:
            figures.append(("Parasites per µL", words["parasites_per_ul"], "late stages only"))
        if paper := self.paper:
            for name, key in ("classified", "infected_of_classified_pct"), ("all", "infected_of_all_pct"):
                sample, donor = (wording.percent(getattr(each, key)) for each in (paper.sample, paper.donor))
                figures.append((f"Flagged, of {name} cells", sample, f"healthy donor: {donor}"))
            counted = f"{paper.sample.unclassified:,} unclassified"
        if self.status != "invalid":
            figures.append(("Cells counted", f"{self.cells_counted:,}", counted))
        if self.cells_confirmed or self.cells_rejected:
            rejected = f"{self.cells_rejected:,} rejected"
            figures.append(("Confirmed by a person", f"{self.cells_confirmed:,}", rejected))
        return figures

    def measurements(self) -> list[tuple[str, str]]:
        """What was measured beside the count."""
        rows = []
        if blood := self.blood:
            spread = f"spread {blood.mch_spread_pct:.0f}%"
            rows.append(("Mean cell haemoglobin", f"{blood.mch_pg:.1f} pg, {spread}"))
        if self.focus_um is not None:
            rows.append(("Focus", f"{self.focus_um:,.1f} µm"))
        return rows

    def columns(self) -> dict[str, Any]:
        """One row of a table. What was not counted is None, so that no spreadsheet takes it for 0."""
        (low_pct, high_pct), paper = self.ci95_pct or (None, None), self.paper
        return {
            "status": self.status,
            "parasitemia_pct": self.parasitemia_pct,
            "ci95_low_pct": low_pct,
            "ci95_high_pct": high_pct,
            "cells_counted": None if self.status == "invalid" else self.cells_counted,
            "cells_flagged": self.cells_flagged if self.ci95_pct or paper else None,
            "cells_confirmed": self.cells_confirmed,
            "cells_rejected": self.cells_rejected,
            "fields": self.fields,
            "fields_counted": self.fields_counted,
            "focus_um": self.focus_um,
            "mch_pg": self.blood.mch_pg if self.blood else None,
            "parasites_per_ul": self.parasites_per_ul,
            "paper_infected_of_classified_pct": paper.sample.infected_of_classified_pct if paper else None,
            "paper_infected_of_all_pct": paper.sample.infected_of_all_pct if paper else None,
            "paper_donor_infected_of_all_pct": paper.donor.infected_of_all_pct if paper else None,
            "calibration": self.calibration or "",
            "simulated": self.simulated,
            "reasons": " ".join(self.reasons),
            "notes": " ".join(self.remarks),
        }

    @property
    def remarks(self) -> list[str]:
        """The notes that are about this analysis, and not about how its input was made or read."""
        return [note for note in self.notes if note not in (wording.SIMULATED_INPUT, *self.assumptions)]


COLUMNS = tuple(Summary(status="invalid").columns())


def as_dict(result: Result) -> dict[str, Any]:
    """`result.json`, in plain values: the summary, then all that is needed to repeat the run."""
    settings = to_plain(result.fields[0].settings)
    return stored.plain(
        {
            **VERSIONS,
            **{key: value for key, value in stored.plain(Summary.of(result)).items() if key != "smear"},
            "excluded": exclusions(result.cells),
            "cautions": wording.CAUTIONS,
            "calibration": result.calibration and _calibration(result.calibration),
            "checks": [
                stored.plain(check) | {"advice": None if check.passed else check.advice}
                for check in result.checks
            ],
            "inputs": [
                {
                    **stored.plain(field.source),
                    "problem": field.problem,
                    **counts,
                    "focus_um": field.focus and field.focus.depth_um,
                    "tilt_um_per_px": field.focus and field.focus.tilt_um_per_px,
                    "own_settings": {
                        key: value
                        for key, value in to_plain(field.settings).items()
                        if value != settings[key]
                    },
                }
                for field, counts in zip(result.fields, field_counts(result), strict=True)
            ],
            "settings": settings,
            "paper": result.paper and _paper(result.paper),
        }
    )


def as_text(result: Result) -> str:
    """A few lines for the terminal, with no line break at the end."""
    summary = Summary.of(result)
    rows = [
        (name, f"{value} ({detail})" if detail else value) for name, value, detail in summary.key_figures()
    ]
    rows += [*summary.measurements(), ("Calibration", wording.calibration_used(result.calibration))]
    headline, remarks = f"{subject(result)}: {summary.headline}", (*summary.reasons, *summary.notes)
    return terminal.block(headline, summary.meaning, rows, remarks, wording.CAUTIONS)


def subject(result: Result) -> str:
    """The input's name."""
    name, others = result.fields[0].source.name, _frame_count(result) - 1
    return f"{name} and {wording.count(others, 'more field')}" if others else name


def exclusions(cells: np.ndarray) -> dict[str, int]:
    """How many objects each reason excluded."""
    reasons = cells["reason"][cells["label"] == "excluded"]
    return {reason: count for reason in EXCLUSIONS if (count := int(np.sum(reasons == reason)))}


def field_counts(result: Result) -> list[dict[str, int]]:
    """Cells counted and flagged in each field."""
    labels, fields = result.cells["label"], result.cells["field"]
    counted, flagged = (
        np.bincount(fields[chosen], minlength=len(result.fields)).tolist()
        for chosen in (labels != "excluded", labels == "infected")
    )
    return [{"cells_counted": a, "cells_flagged": b} for a, b in zip(counted, flagged, strict=True)]


def _frame_count(result: Result) -> int:
    """A field that was taken out of a record keeps its number, and has no frame."""
    return sum(field.source.shape != (0, 0) for field in result.fields)


def _calibration(calibration: Calibration) -> dict[str, Any]:
    return {
        "name": calibration.name,
        "created": calibration.created,
        "simulated": calibration.simulated,
        "cell_count": calibration.cell_count,
        "inputs": [{"name": source.name, "sha256": source.sha256} for source in calibration.sources],
    }


def _paper(paper: PaperResult) -> dict[str, Any]:
    """With the chosen variant's counts at the top."""
    content = stored.plain(paper)
    return content.pop("sample") | content
