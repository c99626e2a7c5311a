"""A result as `result.json` holds it, and as the terminal shows it."""

from typing import Any

import numpy as np

from lidhm import __version__
from lidhm.calibration.record import Calibration
from lidhm.cells.table import EXCLUSIONS
from lidhm.diagnosis.result import Result
from lidhm.files import stored
from lidhm.files.settings import to_plain
from lidhm.paper.rules import PaperResult
from lidhm.report import terminal, wording

FORMAT_VERSION = 1
"""Of `result.json`, from an analysis or a reconstruction."""

VERSIONS = {"format_version": FORMAT_VERSION, "lidhm_version": __version__}


def as_dict(result: Result) -> dict[str, Any]:
    """Plain values only: the answer, then all that is needed to repeat the run."""
    settings = to_plain(result.fields[0].settings)
    return stored.plain(
        {
            **VERSIONS,
            "status": result.status,
            "reasons": result.reasons,
            "parasitemia_pct": result.parasitemia_pct,
            "ci95_pct": result.ci95_pct,
            "parasites_per_ul": result.parasites_per_ul,
            "cells_counted": result.cells_counted,
            "cells_flagged": result.cells_flagged,
            "excluded": exclusions(result.cells),
            "blood": result.blood,
            "focus_um": result.focus_um,
            "simulated": result.simulated,
            "notes": notes(result),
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
    """A few lines, with no line break at the end."""
    headline, meaning = verdict(result)
    rows = [(name, f"{value} ({detail})" if detail else value) for name, value, detail in key_figures(result)]
    rows += measurements(result)
    rows.append(("Calibration", wording.calibration_used(result.calibration)))
    remarks = (*result.reasons, *notes(result))
    return terminal.block(f"{subject(result)}: {headline}", meaning, rows, remarks, wording.CAUTIONS)


def subject(result: Result) -> str:
    """The input's name."""
    name, others = result.fields[0].source.name, len(result.fields) - 1
    return f"{name} and {wording.count(others, 'more field')}" if others else name


def verdict(result: Result) -> tuple[str, str]:
    """The status in plain words, and what it means."""
    if result.paper and result.status == "withheld":
        return wording.PAPER_HEADLINE, wording.PAPER_MEANING
    return wording.HEADLINES[result.status], wording.MEANINGS[result.status]


def key_figures(result: Result) -> list[tuple[str, str, str]]:
    """Name, value and detail of each number that a report leads with."""
    figures, counted = [], ""
    if result.parasitemia_pct is not None and result.ci95_pct:
        value, interval = wording.percent(result.parasitemia_pct), wording.interval(result.ci95_pct)
        figures.append((wording.PARASITEMIA, value, f"95% interval {interval}"))
        counted = f"{result.cells_flagged:,} flagged"
    # Without a detection, a count per µL would read as parasites found, or as none present.
    if result.status == "detected" and result.parasites_per_ul is not None:
        rounded = float(f"{result.parasites_per_ul:.2g}")
        figures.append(("Parasites per µL", f"{rounded:,.0f}", "late stages only"))
    if result.paper:
        for name, key in ("classified", "infected_of_classified_pct"), ("all", "infected_of_all_pct"):
            sample, donor = (
                wording.percent(getattr(counts, key)) for counts in (result.paper.sample, result.paper.donor)
            )
            figures.append((f"Flagged, of {name} cells", sample, f"healthy donor: {donor}"))
        counted = f"{result.paper.sample.unclassified:,} unclassified"
    if result.status != "invalid":
        figures.append(("Cells counted", f"{result.cells_counted:,}", counted))
    return figures


def measurements(result: Result) -> list[tuple[str, str]]:
    """What was measured beside the count."""
    rows = []
    if blood := result.blood:
        rows.append(("Mean cell haemoglobin", f"{blood.mch_pg:.1f} pg, spread {blood.mch_spread_pct:.0f}%"))
    if result.focus_um is not None:
        rows.append(("Focus", f"{result.focus_um:,.1f} µm"))
    return rows


def notes(result: Result) -> list[str]:
    """What is simulated, what the analysis noted, and what was assumed about the input."""
    lines = [wording.SIMULATED_INPUT] if result.simulated else []
    assumed = (sentence for field in result.fields for sentence in field.source.assumptions)
    return list(dict.fromkeys([*lines, *result.notes, *assumed]))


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
