"""A sample sheet: which files are one sample, how it is to be analysed, and what else is known of it."""

import difflib
import re
import unicodedata
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import inspect

from lidhm.calibration import store as calibrations
from lidhm.calibration.record import Calibration
from lidhm.core.errors import FileError, SettingError
from lidhm.files import settings
from lidhm.files.tables import Row, read_table
from lidhm.pipeline.batch import microscopy
from lidhm.pipeline.batch.design import Design
from lidhm.pipeline.batch.plan import Input, Sample, separate_samples
from lidhm.pipeline.batch.values import NumberColumn, agreed, text_of

COLUMNS = (
    "file",
    "sample",
    "calibration",
    "microscope_pct",
    "microscope_infected",
    "microscope_counted",
    "smear",
)
_IN_EVERY_SUMMARY = COLUMNS[:4]


class Sheet(NamedTuple):
    """A batch's samples, and what to tell the user about how they were read."""

    samples: list[Sample]
    notes: tuple[str, ...] = ()
    start: datetime | None = None  # where the sheet gives dates, hours are counted from this one


def read_sheet(sheet: Path, files: Sequence[Path] = ()) -> Sheet:
    """The sheet's samples, then one for each of `files` that it does not mention.

    A file in the sheet is looked for among `files`, then beside the sheet.
    """
    rows = read_table(sheet, required=("file", "sample"))
    if not rows:
        raise FileError(f"{sheet} lists no files.")
    _check_columns(sheet, rows[0])

    @cache
    def calibration(name: str) -> Calibration:
        beside = sheet.parent / name.replace("\\", "/")
        return calibrations.load(beside if beside.is_file() else name)

    by_name: dict[str, list[Path]] = {}
    for file in files:
        by_name.setdefault(file.name.casefold(), []).append(file)
    groups, design = _grouped(rows), Design(rows)
    setting_columns = [NumberColumn(rows, name) for name in rows[0].headers if name in settings.catalogue()]
    samples = []
    for name, condition in design.conditions(groups).items():
        group = groups[name]
        paths = dict.fromkeys(_locate(row, sheet.parent, by_name) for row in group)
        donor = agreed(group, "calibration", lambda row: row["calibration"] or None)
        own = {
            column.column: value
            for column in setting_columns
            if (value := agreed(group, column.column, partial(_setting, column))) is not None
        }
        numbers = {key: value for key, value in own.items() if isinstance(value, float | int)}
        sample = Sample(
            name,
            tuple(map(Input, paths)),
            calibration=calibration(donor) if donor else None,
            microscope_pct=agreed(group, "microscope count", microscopy.microscope_pct),
            smear=agreed(group, "smear", lambda row: microscopy.smear(row, sheet.parent)),
            settings=own,
            condition=condition,
            sheet=_copied(group, numbers | design.numbers(condition, group)),
        )
        samples.append(sample)
    listed = {source.path.resolve() for sample in samples for source in sample.inputs}
    samples += separate_samples([file for file in files if file.resolve() not in listed])
    used = {*COLUMNS, *settings.catalogue(), *design.used}
    return Sheet(samples, (*_columns_said(rows[0], used), *design.notes), design.start)


def _setting(column: NumberColumn, row: Row) -> Any:
    name, kind = column.column, settings.catalogue()[column.column].kind
    if not (text := text_of(row, name)):
        return None
    value: Any = text
    if isinstance(kind, inspect.TupleType | inspect.VarTupleType):
        value = re.findall(r"[^\s,;()\[\]]+", text)
    elif isinstance(kind, inspect.FloatType | inspect.IntType) and text.lower() != "inf":
        value = column.number(row, ("%",) if name.endswith("_pct") else ())
    try:
        return settings.checked([(name, value)])[name]
    except SettingError as error:
        raise SettingError(f"{row.place}: {error} If the column is your own, rename it.") from None


def _copied(rows: Sequence[Row], numbers: dict[str, float]) -> dict[str, Any]:
    """A sample's columns under their own headers. Where its rows differ, each value is kept."""
    copied: dict[str, Any] = {}
    for column, header in rows[0].headers.items():
        if column and column not in _IN_EVERY_SUMMARY:
            text = "; ".join(dict.fromkeys(row[column] for row in rows if row[column]))
            # As text, -80 would be quoted to keep a spreadsheet from running it.
            as_written = Decimal(text) if re.fullmatch(r"-(0|[1-9]\d*)(\.\d+)?", text) else text
            copied[header] = numbers.get(column, as_written)
    return copied


def _columns_said(row: Row, used: set[str]) -> list[str]:
    understood = [header for column, header in row.headers.items() if column in used]
    others = {column: header for column, header in row.headers.items() if column and column not in used}
    lines = [f"Columns understood: {', '.join(understood)}."]
    if others:
        lines.append(f"Only copied to summary.csv: {', '.join(others.values())}.")
    unused = sorted(settings.catalogue().keys() - row.headers.keys())
    for column, header in others.items():
        if close := difflib.get_close_matches(column, unused, n=1, cutoff=0.75):
            lines.append(f"The column {header} was not applied. Name it {close[0]} if it is that setting.")
    return lines


def _check_columns(sheet: Path, row: Row) -> None:
    """Other columns are the user's own, but a misspelt one of ours would be ignored to their cost."""
    for column in sorted(row.headers.keys() - COLUMNS):
        close = difflib.get_close_matches(column, COLUMNS[2:-1], n=1, cutoff=0.7)
        if close and close[0] not in row.headers:
            raise FileError(f"{sheet} has a column {column!r}. Did you mean {close[0]}? If not, rename it.")


def _grouped(rows: Sequence[Row]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    spellings: dict[str, str] = {}
    for row in rows:
        name = " ".join(unicodedata.normalize("NFC", row["sample"]).split())  # names that look alike are one
        if not (name and row["file"]):
            raise FileError(f"{row.place} needs both a file and a sample.")
        if (first := spellings.setdefault(name.casefold(), name)) != name:
            raise FileError(
                f"{row.place}: is sample {name!r} the same as {first!r}? Spell it alike, or rename it."
            )
        groups.setdefault(name, []).append(row)
    return groups


def _locate(row: Row, folder: Path, by_name: dict[str, list[Path]]) -> Path:
    written = Path(row["file"].replace("\\", "/"))
    ending = [part.casefold() for part in written.parts]
    matches = [
        file
        for file in by_name.get(written.name.casefold(), [])
        if [part.casefold() for part in file.absolute().parts[-len(ending) :]] == ending
    ]
    if len(matches) > 1 and not (folder / written).exists():
        raise FileError(f"{row.place}: {written} could be {matches[0]} or {matches[1]}. Add its folder.")
    return matches[0] if len(matches) == 1 else folder / written
