"""CSV that spreadsheets open safely, and tables as spreadsheets save them."""

import csv
import io
import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lidhm.core.errors import FileError
from lidhm.files import workbook
from lidhm.files.access import read_text
from lidhm.files.workbook import Lines

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_HEADER_WITHIN_LINES = 20
_NO_NUMBER = ("", "na", "n/a", "#n/a", "nan", "-")


@dataclass(frozen=True)
class Row:
    """One line of a table. `row["name"]` is a column's text, empty if there is none."""

    place: str  # "sheet.csv, line 4", for messages
    values: dict[str, str]
    headers: Mapping[str, str]  # every column's name, and how the table spells it

    def __getitem__(self, column: str) -> str:
        return self.values.get(column, "")

    def number(self, column: str) -> float | None:
        """With a decimal point or comma, or None if empty. Not for counts written with thousands marks."""
        text = self[column].replace("−", "-")
        if text.lower() in _NO_NUMBER:
            return None
        if column.endswith("_pct"):
            text = text.removesuffix("%")
        try:
            return float(text.replace(",", "."))
        except ValueError:
            raise FileError(f"{self.place}: {column} must be a number, not {self[column]!r}.") from None


def csv_text(columns: Mapping[str, Sequence[Any] | np.ndarray]) -> str:
    """A header and rows. NaN and None are empty, and no text can run as a formula."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, columns))
    writer.writerows(zip(*map(_column, columns.values()), strict=True))
    return text.getvalue()


def read_table(path: str | Path, required: Sequence[str]) -> list[Row]:
    """The rows under the first line that names every `required` column, from CSV or an Excel workbook.

    Commas, semicolons or tabs may part the columns. Their names come back in lower case, with
    underscores for spaces. Empty rows are skipped.
    """
    path = Path(path)
    try:
        for header, lines in _workbook_headers(path) if workbook.is_workbook(path) else _csv_headers(path):
            names = [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in header]
            if set(required) <= set(names):
                if twice := next((name for name in names if name and names.count(name) > 1), None):
                    raise FileError(f"{path} has two columns named {twice}.")
                headers = {name: _text(cell) for name, cell in zip(names, header, strict=True) if name}
                return list(_rows(names, headers, lines))
    except csv.Error as error:
        raise FileError(f"{path} is not a readable CSV file: {error}.") from error
    raise FileError(f"{path} needs a header row with the columns {', '.join(required)}.")


def _csv_headers(path: Path) -> Iterator[tuple[list[str], Lines]]:
    """Each line that may be the header, under each delimiter, with the lines that follow it."""

    def below(start: int, delimiter: str) -> Lines:
        reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
        for cells in reader:
            yield f"{path}, line {start + reader.line_num}", cells

    lines = io.StringIO(read_text(path), newline="").readlines()
    for number, line in enumerate(lines[:_HEADER_WITHIN_LINES], 1):
        for delimiter in ",;\t":
            yield (
                next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []),
                below(number, delimiter),
            )


def _workbook_headers(path: Path) -> Iterator[tuple[list[str], Lines]]:
    """The same for each sheet. Cells right of the header are notes: no comma can have strayed there."""

    def below(lines: Lines, width: int) -> Lines:
        return ((place, cells[:width]) for place, cells in lines)

    for lines in workbook.sheets(path):
        for _, cells in itertools.islice(lines, _HEADER_WITHIN_LINES):
            yield cells, below(lines, len(cells))


def _rows(names: list[str], headers: Mapping[str, str], lines: Lines) -> Iterator[Row]:
    for place, cells in lines:
        texts = [_text(cell) for cell in cells]
        if any(texts[len(names) :]):
            raise FileError(f"{place} has more values than columns. Put quotes around any with a comma.")
        if any(texts):
            yield Row(place, dict(zip(names, texts, strict=False)), headers)


def _text(cell: str) -> str:
    """Without padding, or the apostrophe that `_cell` adds."""
    text = cell.strip()
    return text[1:] if text.startswith("'") and text[1:].startswith(_FORMULA_STARTS) else text


def _column(values: Sequence[Any] | np.ndarray) -> list[Any]:
    if not isinstance(values, np.ndarray):
        return [_cell(value) for value in values]
    if values.dtype.kind == "f":
        return ["" if value != value else f"{value:.7g}" for value in values.tolist()]
    return values.tolist() if values.dtype.kind in "iu" else _column(values.tolist())


def _cell(value: Any) -> Any:
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else f"{value:.7g}"
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
