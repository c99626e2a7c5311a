"""The columns of a sample sheet that make it an experiment: doses, cultures and times."""

import re
from collections.abc import Sequence

from lidhm.assay.experiment import Condition
from lidhm.assay.reading import name_key
from lidhm.core.errors import FileError
from lidhm.files.tables import Row
from lidhm.pipeline.batch.values import NumberColumn, agreed, dates, text_of

MOLAR, BY_MASS = "nM", "ng/mL"
_UNITS = {
    **{
        f"{prefix}m": (10.0**power, MOLAR)
        for prefix, power in {"p": -3, "n": 0, "u": 3, "m": 6, "": 9}.items()
    },
    **{f"{prefix}gml": (10.0**power, BY_MASS) for prefix, power in {"p": -3, "n": 0, "u": 3, "m": 6}.items()},
}
_DOSE = re.compile(r"(?:dose|concentration|conc)(.*)")
_UNIT_COLUMNS = ("dose_unit", "dose_units", "unit", "units")
_NO_DRUG = ("control", "ctrl", "untreated", "vehicle", "dmso", "none", "no drug")


class Design:
    """Reads each sample's `Condition`. A column that cannot serve alone, such as `date`, is left unread."""

    def __init__(self, rows: Sequence[Row]) -> None:
        headers = rows[0].headers
        self.used: list[str] = []
        self.notes: list[str] = []
        self._unit_column = next((column for column in _UNIT_COLUMNS if column in headers), "")
        self._doses = [NumberColumn(rows, column) for column in headers if _header_unit(column)]
        if "dose" in headers and not self._doses:
            if self._unit_column or any(_unit(re.sub(r"^[\d\W]+", "", row["dose"])) for row in rows):
                self._doses = [NumberColumn(rows, "dose")]
            else:
                self.notes.append(
                    "The column dose has no unit, so no curve was fitted. Name it dose_nM or dose_uM."
                )
        if self._doses:
            self.used += [*(dose.column for dose in self._doses), self._unit_column, "drug", "line", "hours"]
        if "culture" in headers and headers.keys() & {"hours", "date"}:
            self.used += [
                "culture",
                "hours" if "hours" in headers else "date",
                "split_factor",
                "line",
                "drug",
            ]
        self.used = [column for column in dict.fromkeys(self.used) if column in headers]
        self._hours, self._splits = NumberColumn(rows, "hours"), NumberColumn(rows, "split_factor")
        self._dates = dates(rows, "date") if "date" in self.used else {}
        self.start = min(self._dates.values(), default=None)  # hours are counted from this date

    def conditions(self, samples: dict[str, list[Row]]) -> dict[str, Condition]:
        """What was done to each sample, given its rows."""
        found = {name: self._condition(rows) for name, rows in samples.items()}
        dosed = {name: condition for name, condition in found.items() if condition.dose is not None}
        named_drugs = any(condition.drug for condition in dosed.values() if condition.dose)
        named_lines = any(condition.line for condition in dosed.values())
        units: dict[str, str] = {}
        for name, condition in dosed.items():
            place = samples[name][0].place
            if (named_drugs and condition.dose and not condition.drug) or (
                named_lines and not condition.line
            ):
                missing = "line" if named_lines and not condition.line else "drug"
                raise FileError(f"{place} has a dose but no {missing}. Fill it in, or leave the dose empty.")
            if (
                condition.dose
                and units.setdefault(name_key(condition.drug), condition.unit) != condition.unit
            ):
                raise FileError(f"{place}: one drug has doses both in moles and in grams. Convert one kind.")
        if self._doses and (undosed := [name for name in found if name not in dosed]):
            self.notes.append(f"In no curve, for lack of a dose: {', '.join(undosed)}.")
        if self._doses and not any(condition.dose for condition in dosed.values()):
            self.notes.append("No dose is above 0, so no curve was fitted.")
        if "culture" in self.used and (
            unplaced := [name for name, one in found.items() if not one.culture or one.hours is None]
        ):
            self.notes.append(f"In no growth plot, for lack of a culture or a time: {', '.join(unplaced)}.")
        return found

    def numbers(self, condition: Condition, rows: Sequence[Row]) -> dict[str, float]:
        """The numeric columns as they were understood, each in the unit that its name gives."""
        found = {"hours": condition.hours, "split_factor": condition.split_factor}
        for column in self.used:
            if (unit := _header_unit(column)) and condition.dose is not None and unit[1] == condition.unit:
                found[column] = condition.dose / unit[0]
        return {
            column: value
            for column, value in found.items()
            if value is not None and column in self.used and any(text_of(row, column) for row in rows)
        }

    def _condition(self, rows: Sequence[Row]) -> Condition:
        def name(column: str) -> str:
            if column not in self.used or not agreed(rows, column, lambda row: name_key(row[column]) or None):
                return ""
            return next(" ".join(row[column].split()) for row in rows if row[column])

        dose, unit = agreed(rows, "dose", self._dose) or (None, MOLAR)
        hours, split = agreed(rows, "time", self._time), agreed(rows, "split_factor", self._split)
        return Condition(name("drug"), name("line"), dose, unit, name("culture"), hours, split or 1.0)

    def _dose(self, row: Row) -> tuple[float, str] | None:
        found = {dose for column in self._doses if (dose := self._dose_in(row, column))}
        if len(found) > len({unit for _, unit in found}):
            raise FileError(f"{row.place} gives two different doses.")
        return max(found, key=lambda dose: (dose[0] > 0, dose[1] == MOLAR), default=None)

    def _dose_in(self, row: Row, column: NumberColumn) -> tuple[float, str] | None:
        if row[column.column].lower() in _NO_DRUG:
            return 0.0, MOLAR
        if not (found := column.with_unit(row)):
            return None
        value, written = found[0], found[1] or (row[self._unit_column] if column.column == "dose" else "")
        unit = _unit(written) if written else _header_unit(column.column)
        if value < 0:
            raise FileError(f"{row.place}: a dose cannot be below zero. Give the dose, not its logarithm.")
        if value and not unit:
            raise FileError(
                f"{row.place}: the dose {row[column.column]!r} needs a unit, such as nM, µM or ng/mL."
            )
        scale, name = unit or (1, MOLAR)
        return float(f"{value * scale:.10g}"), name  # so that 0.07 µM is 70 nM exactly

    def _time(self, row: Row) -> float | None:
        if "hours" in self.used:
            return self._hours.number(row, ("h", "hr", "hrs", "hours"))
        date = self._dates.get(text_of(row, "date"))
        return (date - self.start).total_seconds() / 3600 if date and self.start else None

    def _split(self, row: Row) -> float | None:
        factor = self._splits.number(row, ("x", "×")) if "split_factor" in self.used else None
        if factor is not None and factor < 1:
            raise FileError(f"{row.place}: split_factor must be 1 or more; it is 10 for a split of 1 in 10.")
        return factor


def _header_unit(column: str) -> tuple[float, str] | None:
    return _unit(match[1]) if (match := _DOSE.fullmatch(column)) else None


def _unit(written: str) -> tuple[float, str] | None:
    """How many nM or ng/mL one of this unit is, however it is spelt: uM, (µM), umol/L, ng_per_ml."""
    letters = re.sub(r"per|[\W_]", "", written.casefold().replace("μ", "u"))
    return _UNITS.get(letters.replace("moll", "m"))
