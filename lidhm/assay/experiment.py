"""Sorting a batch's samples into curves and cultures, by what was done to each."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lidhm.assay.dose_response import DoseResponse, Well, concentration, fit_dose_response
from lidhm.assay.growth import Growth, TimePoint, growth
from lidhm.assay.reading import Reading, name_key


class Condition(NamedTuple):
    """What was done to a sample. All of it is optional."""

    drug: str = ""
    line: str = ""
    dose: float | None = None
    unit: str = "nM"
    culture: str = ""
    hours: float | None = None
    split_factor: float = 1.0


class Observation(NamedTuple):
    """A sample, what was done to it, and what was counted."""

    sample: str
    condition: Condition
    reading: Reading | None


def dose_responses(observations: Sequence[Observation]) -> list[DoseResponse]:
    """A curve for each drug and line, and for each time if they were read at several.

    A control that names no drug of the assay, such as "DMSO", serves all of its line's. A drug with no
    control at all borrows the other drugs'.
    """
    controls = [one for one in observations if one.condition.dose == 0]
    curves: dict[tuple[str, str, float | None], list[Observation]] = {}
    for one in observations:
        if one.condition.dose:
            curves.setdefault(_curve_key(one.condition), []).append(one)
    drugs, timed = {drug for drug, _, _ in curves}, len({hours for _, _, hours in curves}) > 1
    fits = []
    for key, treated in curves.items():
        of_line = [one for one in controls if _curve_key(one.condition)[1:] == key[1:]]
        own = [one for one in of_line if name_key(one.condition.drug) not in drugs - {key[0]}]
        wells = [Well(one.condition.dose or 0, one.reading, one.sample) for one in (own or of_line) + treated]
        first = treated[0].condition
        fit = fit_dose_response(wells, first.unit)
        fits.append(
            dataclasses.replace(fit, drug=first.drug, line=first.line, hours=first.hours if timed else None)
        )
    return fits


def cultures(observations: Iterable[Observation]) -> list[Growth]:
    """Each culture over time. Samples under one name that differ in line or treatment are kept apart."""
    by_name: dict[str, list[Observation]] = {}
    for one in observations:
        if one.condition.culture and one.condition.hours is not None:
            by_name.setdefault(name_key(one.condition.culture), []).append(one)
    grown = []
    for named in by_name.values():
        several_lines = len({name_key(one.condition.line) for one in named} - {""}) > 1
        parts: dict[str, tuple[str, list[TimePoint]]] = {}
        for sample, condition, reading in named:
            label = ", ".join(filter(None, (condition.line if several_lines else "", _treatment(condition))))
            point = TimePoint(condition.hours or 0.0, reading, sample, condition.split_factor)
            parts.setdefault(name_key(label), (label, []))[1].append(point)
        name = named[0].condition.culture
        for label, points in parts.values():
            grown.append(growth(f"{name} ({label or 'no drug'})" if len(parts) > 1 else name, points))
    return grown


def _curve_key(condition: Condition) -> tuple[str, str, float | None]:
    return name_key(condition.drug), name_key(condition.line), condition.hours


def _treatment(condition: Condition) -> str:
    if condition.dose is None:
        return condition.drug
    return (
        f"{condition.drug} {concentration(condition.dose, condition.unit)}".strip() if condition.dose else ""
    )
