"""An Excel workbook's sheets as lines of text, each cell meaning what Excel shows."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lidhm.core.errors import FileError
from lidhm.files.access import MAX_TEXT_BYTES, explained, read_bytes
from lidhm.files.raster import decoding

Lines = Iterator[tuple[str, list[str]]]
"""Each line's place, for messages, and its cells."""

_KIND = "Excel (.xlsx)"


def is_workbook(path: Path) -> bool:
    """Whether the content is a workbook's. Other spreadsheets' own formats are refused by name."""
    with explained(path, "read"), path.open("rb") as file:
        start = file.read(100)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise FileError(
            f"{path} is an old .xls workbook, or has a password. Save it as plain .xlsx or as CSV."
        )
    if b"application/vnd.oasis.opendocument" in start:
        raise FileError(f"{path} is an OpenDocument file. Save it as .xlsx or as CSV.")
    return start.startswith(b"PK\x03\x04")


def sheets(path: Path) -> Iterator[Lines]:
    """The lines of each sheet that is not hidden."""
    from openpyxl import load_workbook

    data = read_bytes(path, MAX_TEXT_BYTES)
    with decoding(path, _KIND), zipfile.ZipFile(io.BytesIO(data)) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > MAX_TEXT_BYTES:
        raise FileError(f"{path} unpacks to more than {MAX_TEXT_BYTES / 1e6:,.0f} MB, the limit for a table.")
    with (
        decoding(path, _KIND),
        warnings.catch_warnings(action="ignore"),
    ):  # about styles, which are not needed
        computed, typed = (load_workbook(io.BytesIO(data), True, data_only=only) for only in (True, False))
    for values, formulas in zip(computed.worksheets, typed.worksheets, strict=True):
        if values.sheet_state == "visible":
            yield _lines(path, values, formulas)


def _lines(path: Path, values: Any, formulas: Any) -> Lines:
    for number, (row, typed) in enumerate(zip(_cells(path, values), _cells(path, formulas), strict=True), 1):
        place = f"{path}, sheet {values.title}, row {number}"
        for (value, _, kind), (_, _, typed_kind) in zip(row, typed, strict=True):
            if typed_kind == "f" and value is None and kind == "n":
                raise FileError(
                    f"{place} has a formula that was never calculated. Open it and save it again."
                )
        yield place, [_shown(value, number_format) for value, number_format, _ in row]


def _cells(path: Path, sheet: Any) -> list[list[tuple[Any, str, str]]]:
    sheet.reset_dimensions()  # some programs state them wrongly
    with decoding(path, _KIND), warnings.catch_warnings(action="ignore"):
        return [[(cell.value, cell.number_format, cell.data_type) for cell in row] for row in sheet.rows]


def _shown(value: Any, number_format: str) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case datetime.datetime():
            return value.isoformat(" ", "seconds").removesuffix(" 00:00:00")
        case int() | float() if "%" in re.sub(r'"[^"]*"|\\.', "", number_format):
            return f"{100 * value:.13g}%"  # Excel stores 2.4% as 0.024
        case int() if re.fullmatch("0+", number_format):
            return f"{value:0{len(number_format)}}"  # sample 007
        case float():
            return f"{value:.15g}"
    return str(value)
