"""Records as CSV, a piece at a time, so that a long history needs little memory."""

import codecs
import csv
import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lidhm.files.access import explained
from lidhm.files.tables import csv_text
from lidhm.records.model import ConflictError, Record, stamp
from lidhm.report.summary import COLUMNS
from lidhm.station import smear_exports
from lidhm.station.station import Station

_BOM = codecs.BOM_UTF8  # spreadsheets need it to read a name such as Zoë
_TRUTHS = {True: "infected", False: "uninfected", None: ""}
_LEADING = ("status", "parasitemia_pct", "ci95_low_pct", "ci95_high_pct", "cells_counted", "cells_flagged")
_OF_A_PERSON = ("cells_confirmed", "cells_rejected")


def results(station: Station, chosen: Sequence[Record]) -> Iterator[bytes]:
    """One row for each sample, with the reviewed result beside the automatic one."""
    return _table([_row(record) for record in chosen if record.entry.kind == "sample"], "sample")


def smears(station: Station, chosen: Sequence[Record]) -> Iterator[bytes]:
    """The same for stained smears. Their parasitemia includes rings, so they have a table of their own."""
    rows = [_identity(each) | smear_exports.columns(each) for each in chosen if each.entry.kind == "smear"]
    return _table(rows, "smear")


def labels(station: Station, chosen: Sequence[Record]) -> Iterator[bytes]:
    """The samples' `cells.csv` with the operator's verdicts, as `lidhm train` reads it.

    Of several samples, only the reviewed ones are taken.
    """
    chosen = [record for record in chosen if record.analysis and (record.verdicts or len(chosen) == 1)]
    chosen = [record for record in chosen if record.entry.kind != "smear"]
    if not chosen:
        raise ConflictError("There is no reviewed sample to export.")
    if len({record.entry.simulated for record in chosen}) > 1:
        chosen = [record for record in chosen if not record.entry.simulated]  # never train on a mixture
    shelf = station.records.shelf
    paths = [shelf.analysis_folder(each.number, each.current or 0) / "automatic/cells.csv" for each in chosen]
    names: dict[str, None] = {}
    for record, path in zip(chosen, paths, strict=True):  # releases differ in their columns
        if not path.exists():
            raise ConflictError(f"Record {record.number} has lost its table of cells. Analyse it again.")
        with _reader(path) as reader:
            names |= dict.fromkeys(reader.fieldnames or ())
    # Read before the first piece is sent, since a download that has begun can no longer be refused.
    verdicts = [
        {(str(cell.field), str(cell.cell)): cell.infected for cell in station.reviewer.cells(record)}
        for record in chosen
    ]

    def pieces() -> Iterator[bytes]:
        yield _BOM
        for record, path, said in zip(chosen, paths, verdicts, strict=True):
            extra = {"sample": f"record-{record.number}", "simulated": _yes(record.entry.simulated)}
            writer = csv.DictWriter(text := io.StringIO(), [*names, "truth", *extra])
            if record is chosen[0]:
                writer.writeheader()
            with _reader(path) as reader:
                writer.writerows(
                    row | extra | {"truth": _TRUTHS[said.get((row["field"], row["cell"]))]} for row in reader
                )
            yield text.getvalue().encode()

    return pieces()


FILES: dict[str, Callable[[Station, Sequence[Record]], Iterator[bytes]]] = {
    "results.csv": results,
    "labels.csv": labels,
    "smears.csv": smears,
    "smear-labels.zip": smear_exports.labels,
}


def stamped(name: str) -> str:
    """What one of `FILES` is saved as."""
    return f"lidhm-{Path(name).stem}-{stamp()}{Path(name).suffix}"


def _table(rows: list[dict[str, Any]], of: str) -> Iterator[bytes]:
    if not rows:
        raise ConflictError(f"There is no {of} to export.")
    return iter([_BOM + csv_text({name: [row[name] for row in rows] for name in rows[0]}).encode()])


@contextmanager
def _reader(path: Path) -> Iterator[csv.DictReader]:
    with explained(path, "read"), path.open(encoding="utf-8-sig", newline="") as file:
        yield csv.DictReader(file)


def _identity(record: Record) -> dict[str, Any]:
    return {
        "record": record.number,
        "created_utc": record.created.removesuffix("+00:00").replace("T", " "),
        "sample_id": record.entry.sample_id,
        "operator": record.entry.operator,
    }


def _row(record: Record) -> dict[str, Any]:
    entry = record.entry
    automatic, reviewed = (
        each.columns() if each else dict.fromkeys(COLUMNS) for each in (record.automatic, record.reviewed)
    )
    row = {
        **_identity(record),
        "simulated": _yes(entry.simulated),
        "calibration": entry.calibration,
        "fields": len(record.included),
        **{name: automatic[name] for name in _LEADING},
        **{f"reviewed_{name}": reviewed[name] for name in _LEADING},
        "reasons": automatic["reasons"] if record.automatic else record.problem,
    }
    row |= {name: value for name, value in automatic.items() if name not in (*row, *_OF_A_PERSON)}
    row |= {f"reviewed_{name}": reviewed[name] for name in ("parasites_per_ul", "reasons")}
    return row | {name: reviewed[name] or 0 for name in _OF_A_PERSON} | {"refusal": record.refusal}


def _yes(value: bool) -> str:
    return "yes" if value else "no"
