"""Numbers and dates as people type them. Where one cell is ambiguous, the rest of its column decides."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import TypeVar

from lidhm.core.errors import FileError
from lidhm.files.tables import Row

Value = TypeVar("Value")

_EMPTY = ("", "na", "n/a", "#n/a", "nan", "-")
_NUMBER = re.compile(r"([-+]?[.,]?\d(?:[\d.,'’\s]*\d)?[.,]?)(e[-+]?\d+)?\s*(.*)", re.IGNORECASE)
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def text_of(row: Row, column: str) -> str:
    """A cell's text, or nothing if it only says that there is no value."""
    return "" if row[column].lower() in _EMPTY else row[column].replace("−", "-")


def agreed(rows: Sequence[Row], what: str, read: Callable[[Row], Value | None]) -> Value | None:
    """A sample's value may stand on any of its rows, but rows may not contradict each other."""
    found = None
    for row in rows:
        if (value := read(row)) is not None:
            if found not in (None, value):
                raise FileError(f"{row.place}: sample {row['sample']!r} already has another {what}.")
            found = value
    return found


class NumberColumn:
    """Reads "0,5", "1,000" and "4.500.000", each with whatever unit follows it."""

    def __init__(self, rows: Sequence[Row], column: str) -> None:
        self.column = column
        written = [match[1] for row in rows if (match := _NUMBER.fullmatch(text_of(row, column)))]
        self._marks = {mark for digits in written if (mark := _decimal_mark(digits))}
        self._has_whole = any(digits.isdigit() and int(digits) for digits in written)

    def with_unit(self, row: Row) -> tuple[float, str] | None:
        """The number and what follows it, or None for an empty cell."""
        if not (text := text_of(row, self.column)):
            return None
        if match := _NUMBER.fullmatch(text):
            digits, exponent, unit = match.groups("")
            mark = _decimal_mark(digits) or self._settled_mark(row, digits)
            whole, _, fraction = digits.partition(mark)
            with suppress(ValueError):
                value = float(f"{_ungrouped(whole)}.{fraction}{exponent}")
                if math.isfinite(value):
                    return value, unit
        raise self._not_a_number(row)

    def number(self, row: Row, units: Iterable[str] = ()) -> float | None:
        """The number, which may be followed by one of `units` and nothing else."""
        if (found := self.with_unit(row)) and found[1].lower() not in ("", *units):
            raise self._not_a_number(row)
        return found[0] if found else None

    def _settled_mark(self, row: Row, digits: str) -> str:
        if not _EITHER.fullmatch(digits):
            return "."
        if len(self._marks) == 1:
            return next(iter(self._marks))
        # A twofold series gives 3.125, but only thousands give 10, 100 and 1.000.
        if "." in digits and not (self._has_whole and digits.endswith("00")):
            return "."
        whole, decimal = re.sub("[.,]", "", digits), f"{float(digits.replace(',', '.')):g}"
        raise FileError(
            f"{row.place}: is {row.headers[self.column]} {digits} meant as {whole} or as {decimal}? "
            f"Write {whole}, or {digits}0."
        )

    def _not_a_number(self, row: Row) -> FileError:
        return FileError(
            f"{row.place}: {row.headers[self.column]} must be a number, not {row[self.column]!r}."
        )


def dates(rows: Sequence[Row], column: str) -> dict[str, datetime]:
    """Each text in the column as a time. Day and month may come in either order, if some date shows which."""
    written = {text: row for row in rows if (text := text_of(row, column))}
    orders = [{text: _date(text, day_first) for text in written} for day_first in (True, False)]
    for text, row in written.items():
        if not any(order[text] for order in orders):
            raise FileError(
                f"{row.place}: {text!r} is not a date. Write it as 2027-01-31 or 2027-01-31 14:30."
            )
    whole = [{text: date for text, date in order.items() if date} for order in orders if all(order.values())]
    if not whole or whole[0] != whole[-1]:
        text = next(text for text in written if orders[0][text] != orders[1][text])
        raise FileError(
            f"{written[text].place}: does {text} give the day or the month first? Write dates as 2027-01-31."
        )
    if len({date.tzinfo is None for date in whole[0].values()}) > 1:
        text = next(text for text, date in whole[0].items() if date.tzinfo is None)
        raise FileError(f"{written[text].place}: {text} has no time zone, but other dates have one.")
    return whole[0]


def _date(text: str, day_first: bool) -> datetime | None:
    from dateutil import parser

    leading = re.match(r"(\d{1,2})([-/.])\s?\d{1,2}\2", text)
    day_first = bool(leading and (day_first or leading[2] == "."))  # with dots, the day is always first
    try:
        # Whatever the text leaves out comes from the default, and so differs between these two.
        one, other = (
            parser.parse(text, default=datetime(2000 + n, n, n), dayfirst=day_first) for n in (1, 3)
        )
    except (ValueError, OverflowError):
        return None
    # dateutil turns day and month round by itself where the order asked for is impossible.
    if one != other or (leading and int(leading[1]) != (one.day if day_first else one.month)):
        return None
    return one.astimezone(UTC) if one.tzinfo else one


def _decimal_mark(digits: str) -> str:
    """The decimal mark that this number alone proves to be in use, if any."""
    marks = re.findall("[.,]", digits)
    if not marks or _EITHER.fullmatch(digits):
        return ""
    return marks[-1] if marks.count(marks[-1]) == 1 else {".": ",", ",": "."}[marks[-1]]


def _ungrouped(whole: str) -> str:
    if not re.fullmatch(r"[-+]?(\d*|\d{1,3}([.,'’\s]\d{3})+)", whole):
        raise ValueError(whole)
    return re.sub(r"[.,'’\s]", "", whole)
