"""Joining several fields into one sample."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lidhm.cells.exclusion import exclude
from lidhm.cells.measurement import Measurement
from lidhm.cells.repeats import same_field
from lidhm.cells.table import joined
from lidhm.core.quality import Check


@dataclass(frozen=True)
class Pool:
    """The cells of every field; those of a field that does not count are excluded."""

    cells: np.ndarray
    used: tuple[Measurement, ...]  # empty if no frame was usable
    checks: tuple[Check, ...]  # one for each name: a failure, if any field had one
    notes: tuple[str, ...]


def pool(fields: Sequence[Measurement]) -> Pool:
    """Count each field once. Where some fields are sound, those that failed a check are left out."""
    any_sound = any(not field.problem and all(check.passed for check in field.checks) for field in fields)
    every, notes = joined([field.cells for field in fields]), []
    tables = np.split(every, np.cumsum([len(field.cells) for field in fields[:-1]], dtype=int))
    used: list[Measurement] = []
    for number, (field, cells) in enumerate(zip(fields, tables, strict=True)):
        cells["field"] = number
        fault = field.problem or next((c.advice for c in field.checks if any_sound and not c.passed), None)
        twin = None if fault else next((other for other in used if _repeats(field, other)), None)
        if twin:
            notes.append(
                f"{field.source.name} shows the same field as {twin.source.name}, and is counted once."
            )
        elif fault:
            notes.append(f"{field.source.name} was left out. {fault}")
        else:
            used.append(field)
            continue
        exclude(cells, np.ones(len(cells), bool), "field")
    checks = [check for field in used for check in field.checks]
    worst = {check.name: check for check in sorted(checks, key=lambda check: not check.passed)}
    return Pool(every, tuple(used), tuple(worst.values()), tuple(notes) if used else ())


def _repeats(field: Measurement, other: Measurement) -> bool:
    return same_field(field.cells.compress(field.cells["label"] != "excluded"), other.cells)
