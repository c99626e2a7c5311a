"""A sample sheet: which files are one sample, its calibration, and what a microscopist counted in it."""

import difflib
import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import TypeVar

from lidhm.calibration import store as calibrations
from lidhm.calibration.record import Calibration
from lidhm.core.errors import FileError
from lidhm.files.tables import Row, read_table
from lidhm.pipeline.batch.plan import Input, Sample, separate_samples

Value = TypeVar("Value")

COLUMNS = ("file", "sample", "calibration", "microscope_pct", "microscope_infected", "microscope_counted")


def read_samples(sheet: Path, files: Sequence[Path] = ()) -> list[Sample]:
    """The sheet's samples, then one for each of `files` that it does not mention.

    A file in the sheet is looked for among `files`, then beside the sheet.
    """
    rows = read_table(sheet, required=("file", "sample"))
    if not rows:
        raise FileError(f"{sheet} lists no files.")
    _check_columns(sheet, max(rows, key=lambda row: len(row.values)))

    @cache
    def calibration(name: str) -> Calibration:
        beside = sheet.parent / name.replace("\\", "/")
        return calibrations.load(beside if beside.is_file() else name)

    by_name: dict[str, list[Path]] = {}
    for file in files:
        by_name.setdefault(file.name.casefold(), []).append(file)
    samples = []
    for name, group in _grouped(rows).items():
        paths = dict.fromkeys(_locate(row, sheet.parent, by_name) for row in group)
        donor = _agreed(group, "calibration", lambda row: row["calibration"] or None)
        microscope_pct = _agreed(group, "microscope count", _microscope_pct)
        samples.append(
            Sample(name, tuple(map(Input, paths)), calibration(donor) if donor else None, microscope_pct)
        )
    listed = {source.path.resolve() for sample in samples for source in sample.inputs}
    return samples + separate_samples([file for file in files if file.resolve() not in listed])


def _check_columns(sheet: Path, row: Row) -> None:
    """Other columns are the user's own, but a misspelt one of ours would be ignored to their cost."""
    for column in sorted(row.values.keys() - COLUMNS):
        close = difflib.get_close_matches(column, COLUMNS[2:], n=1, cutoff=0.7)
        if close and close[0] not in row.values:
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


def _agreed(rows: Sequence[Row], what: str, read: Callable[[Row], Value | None]) -> Value | None:
    """A sample's value may stand on any of its rows, but rows may not contradict each other."""
    agreed = None
    for row in rows:
        if (value := read(row)) is not None:
            if agreed not in (None, value):
                raise FileError(f"{row.place}: sample {row['sample']!r} already has another {what}.")
            agreed = value
    return agreed


def _microscope_pct(row: Row) -> float | None:
    share = row.number("microscope_pct")
    if share is None and (row["microscope_infected"] or row["microscope_counted"]):
        infected, counted = _count(row, "microscope_infected"), _count(row, "microscope_counted")
        if infected > counted or not counted:
            raise FileError(f"{row.place}: {infected} infected cells cannot be found among {counted}.")
        return 100 * infected / counted
    if share is not None and not 0 <= share <= 100:
        raise FileError(f"{row.place}: microscope_pct must be from 0 to 100, not {row['microscope_pct']}.")
    return share


def _count(row: Row, column: str) -> int:
    """Cells come whole, so a mark before three digits can only part the thousands."""
    match = re.fullmatch(r"([1-9]\d{0,2}(?:[.,'’\s]\d{3})+|\d+)(?:[.,]00?)?", row[column])
    if not match:
        raise FileError(f"{row.place}: {column} must be a whole number of cells, not {row[column]!r}.")
    return int(re.sub(r"\D", "", match[1]))
