"""Records as CSV, a piece at a time, so that a long history needs little memory."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from lidhm.files.access import explained
from lidhm.files.tables import csv_text
from lidhm.records.model import ConflictError, Outcome, Record
from lidhm.records.store import Records

_TRUTHS = {True: "infected", False: "uninfected", None: ""}


def results(records: Records, chosen: Sequence[Record]) -> Iterator[str]:
    """One row for each sample, with the reviewed result beside the automatic one."""
    rows = [_row(record) for record in chosen if record.entry.kind == "sample"]
    if not rows:
        raise ConflictError("There is no sample to export.")
    return iter([csv_text({name: [row[name] for row in rows] for name in rows[0]})])


def labels(records: Records, chosen: Sequence[Record]) -> Iterator[str]:
    """The samples' `cells.csv` with the operator's verdicts, as `lidhm train` reads it.

    Of several samples, only the reviewed ones are taken.
    """
    chosen = [record for record in chosen if record.reviewed or (record.automatic and len(chosen) == 1)]
    if not chosen:
        raise ConflictError("There is no reviewed sample to export.")
    if len({record.entry.simulated for record in chosen}) > 1:
        chosen = [record for record in chosen if not record.entry.simulated]  # never train on a mixture
    paths = [records.shelf.folder(record.number) / "automatic/cells.csv" for record in chosen]
    if not all(path.exists() for path in paths):
        raise ConflictError("A report is still being written. Try again in a moment.")

    def pieces() -> Iterator[str]:
        names: list[str] = []
        for record, path in zip(chosen, paths, strict=True):
            verdicts = {
                (str(cell.field), str(cell.cell)): cell.infected
                for cell in records.index.cells(record.number, judged_only=True)
            }
            extra = {"sample": f"record-{record.number}", "simulated": _yes(record.entry.simulated)}
            with explained(path, "read"), path.open(encoding="utf-8-sig", newline="") as file:
                reader, text = csv.DictReader(file), io.StringIO()
                header = not names
                names = names or [*(reader.fieldnames or ()), "truth", *extra]
                writer = csv.DictWriter(text, names, extrasaction="ignore")
                if header:
                    writer.writeheader()
                writer.writerows(
                    row | extra | {"truth": _TRUTHS[verdicts.get((row["field"], row["cell"]))]}
                    for row in reader
                )
            yield text.getvalue()

    return pieces()


TABLES: dict[str, Callable[[Records, Sequence[Record]], Iterator[str]]] = {
    "results": results,
    "labels": labels,
}


def _row(record: Record) -> dict[str, Any]:
    entry, automatic = record.entry, record.automatic
    return {
        "record": record.number,
        "created_utc": record.created.removesuffix("+00:00").replace("T", " "),
        "sample_id": entry.sample_id,
        "operator": entry.operator,
        "simulated": _yes(entry.simulated),
        "calibration": entry.calibration,
        "fields": record.fields,
        **_figures(automatic, ""),
        **_figures(record.reviewed, "reviewed_"),
        "reasons": " ".join(automatic.reasons) if automatic else record.problem,
    }


def _figures(outcome: Outcome | None, prefix: str) -> dict[str, Any]:
    low_pct, high_pct = (outcome and outcome.ci95_pct) or (None, None)
    figures = {name: getattr(outcome, name, None) for name in ("status", "parasitemia_pct")}
    figures |= {"ci95_low_pct": low_pct, "ci95_high_pct": high_pct}
    figures |= {name: getattr(outcome, name, None) for name in ("cells_counted", "cells_flagged")}
    return {prefix + name: value for name, value in figures.items()}


def _yes(value: bool) -> str:
    return "yes" if value else "no"
