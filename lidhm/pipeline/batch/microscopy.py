"""What a sample sheet says was seen under a microscope: a person's count, or a smear's result."""

import re
from pathlib import Path

import msgspec

from lidhm.core.errors import FileError
from lidhm.files.access import read_text
from lidhm.files.tables import Row
from lidhm.report.rows import Smear


def smear(row: Row, folder: Path) -> Smear | None:
    """The result that `lidhm smear field` wrote into the folder or file that this row names."""
    if not row["smear"]:
        return None
    path = folder / row["smear"].replace("\\", "/")
    path = path / "result.json" if path.is_dir() else path
    if not path.exists():
        raise FileError(
            f"{row.place}: smear must name a folder that `lidhm smear field` wrote, and there is no {path}. "
            "If the column is your own, rename it."
        )
    try:
        return msgspec.json.decode(read_text(path), type=Smear)
    except msgspec.DecodeError as error:
        raise FileError(
            f"{row.place}: {path} is not a smear's result with stages ({error}). Analyse the smear again."
        ) from error


def microscope_pct(row: Row) -> float | None:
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
