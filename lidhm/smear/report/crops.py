"""What `lidhm smear cells` writes and prints."""

from pathlib import Path

import numpy as np

from lidhm.files.tables import csv_text
from lidhm.report import page, wording
from lidhm.smear.crops import Classified
from lidhm.smear.photos import read_photo
from lidhm.smear.report import pictures

_NAMED = 5  # files without a label; predictions.csv has the others


def columns(
    files: list[Path], labels: tuple[str, ...], probabilities: np.ndarray
) -> dict[str, list | np.ndarray]:
    """The table of predictions. `probability` is that of the label given."""
    return {
        "file": [str(file) for file in files],
        "label": ["" if np.isnan(row[0]) else labels[row.argmax()] for row in probabilities],
        "probability": probabilities.max(axis=1),
        **{f"p_{label}": probabilities[:, number] for number, label in enumerate(labels)},
    }


def write(result: Classified, folder: Path) -> None:
    """predictions.csv and report.html."""
    model, probabilities = result.model, result.probabilities
    reasons = [result.refusals.get(file, "") for file in result.files]
    table = csv_text(columns(result.files, model.labels, probabilities) | {"reason": reasons})
    (folder / "predictions.csv").write_bytes(table.encode(errors="replace"))
    gallery = []
    for row in np.argsort(probabilities[:, -1], kind="stable")[: min(pictures.GALLERY, reasons.count(""))]:
        file, best = result.files[row], probabilities[row].argmax()
        crop = model.framed(read_photo(file))
        gallery.append(pictures.tile(model, crop, probabilities[row, best], model.labels[best], file.name))
    html = page.render("smear_cells.html", result=result, gallery=gallery)
    (folder / "report.html").write_bytes(html.encode(errors="replace"))


def as_text(result: Classified) -> str:
    counts = ", ".join(f"{count:,} {label}" for label, count in result.counts.items())
    refusals = list(result.refusals.values())
    if refusals:
        counts += f", {len(refusals):,} without a label"
    lines = [
        f"{wording.count(len(result.files), 'crop')}: {counts}.",
        *(f"- {line}" for line in refusals[:_NAMED]),
    ]
    return "\n".join([*lines, *result.notes, wording.RESEARCH_USE])
