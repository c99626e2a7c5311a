"""What `lidhm smear field` writes and prints."""

from pathlib import Path
from typing import Any

from lidhm import __version__
from lidhm.files import stored
from lidhm.files.tables import csv_text
from lidhm.report import page, wording
from lidhm.smear.field import SmearResult
from lidhm.smear.report import pictures

FORMAT_VERSION = 1
SHOWN_PHOTOS = 12

# A stain shows rings too, so the hologram's "late-stage" would mislead here.
HEADLINES = wording.HEADLINES | {
    "detected": "Parasites detected",
    "not_detected": "Not detected above false alarms",
    "invalid": "Unusable photograph",
}
MEANINGS = wording.MEANINGS | {
    "not_detected": "False alarms could explain every flagged cell. This does not rule malaria out.",
    "withheld": "Cells were found, but no parasitemia can be trusted.",
}
CAUTIONS = (
    "Most infections are too light to tell from false alarms. Look at the flagged cells.",
    "The model does not name the species.",
    wording.RESEARCH_USE,
)

_COLUMNS = ("file", "x_px", "y_px", "width_px", "height_px", "label", "p_parasitized", "excluded_as")


def write(result: SmearResult, folder: Path) -> None:
    """result.json, cells.csv and report.html."""
    (folder / "result.json").write_bytes(stored.encode(as_dict(result)))
    rows, candidates = [], []
    for field in result.fields:
        for cell, crop, label, probability in zip(
            field.cells, field.crops, field.labels, field.probabilities, strict=True
        ):
            left, top, right, bottom = cell.box_px
            x, y = (left + right - 1) / 2, (top + bottom - 1) / 2
            rows.append(
                (str(field.path), x, y, right - left, bottom - top, label, probability, cell.excluded)
            )
            if label != "excluded" and not (result.estimate and field.problems):
                candidates.append(
                    (crop, probability, "parasitized", f"{field.path.name} at {x:.0f}, {y:.0f}")
                )
    table = {name: [row[number] for row in rows] for number, name in enumerate(_COLUMNS)}
    (folder / "cells.csv").write_bytes(csv_text(table).encode(errors="replace"))

    likeliest = sorted(candidates, key=lambda candidate: -candidate[1])[: pictures.GALLERY]
    html = page.render(
        "smear_field.html",
        result=result,
        headline=HEADLINES[result.status],
        meaning=MEANINGS[result.status],
        cautions=CAUTIONS,
        gallery=[pictures.tile(result.model, *cell) for cell in likeliest if cell[1] > 0.5],
        photos=[pictures.marked(field) for field in result.fields[:SHOWN_PHOTOS]],
    )
    (folder / "report.html").write_bytes(html.encode(errors="replace"))


def as_dict(result: SmearResult) -> dict[str, Any]:
    estimate = result.estimate
    return {
        "format_version": FORMAT_VERSION,
        "lidhm_version": __version__,
        "status": result.status,
        "reasons": result.reasons,
        "parasitemia_pct": estimate and estimate.parasitemia_pct,
        "ci95_pct": estimate and estimate.ci95_pct,
        "cells_counted": result.sample.counted,
        "cells_flagged": result.sample.flagged,
        "notes": result.notes,
        "cautions": CAUTIONS,
        "checks": result.checks,
        "photographs": [
            {"file": str(field.path), "used": not field.problems, "checks": field.checks}
            for field in result.fields
        ],
        "model": {
            "name": result.model.name,
            "sha256": result.model.sha256,
            "counting": result.model.card.counting,
        },
    }


def as_text(result: SmearResult) -> str:
    lines = [f"{HEADLINES[result.status]}. {MEANINGS[result.status]}"]
    if estimate := result.estimate:
        lines += [
            f"Parasitemia: {wording.parasitemia(estimate.parasitemia_pct, estimate.ci95_pct)}"
            if estimate.detected
            else f"Parasitemia: {wording.interval(estimate.ci95_pct)} (95% interval)",
            f"Flagged: {result.sample.flagged:,} of {result.sample.counted:,} red cells",
        ]
    return "\n".join([*lines, *(f"- {line}" for line in (*result.reasons, *result.notes)), "", *CAUTIONS])
