"""Tables of cells that a person labelled: a `cells.csv` with a further column, `truth`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lidhm.core.errors import FileError
from lidhm.files.tables import read_table

_TRUTHS = ("infected", "uninfected", "")


def read_labels(
    path: Path, numbers: Sequence[str], optional: Sequence[str] = ()
) -> dict[str, dict[str, np.ndarray]]:
    """Each sample's `truth`, `simulated` and those columns of numbers, without the excluded objects.

    The `optional` columns of numbers come too, if the table has them.
    """
    samples: dict[str, list[tuple]] = {}
    rows = read_table(path, ["truth", *numbers])
    numbers = [*numbers, *(name for name in optional if any(row[name] for row in rows))]
    for row in rows:
        if (truth := row["truth"].lower()) not in _TRUTHS:
            raise FileError(
                f"{row.place}: truth must be infected, uninfected or empty, not {row['truth']!r}."
            )
        if row["label"].lower() == "excluded":
            continue
        values = [row.number(name) for name in numbers]
        if not all(value is not None and abs(value) < 1e4 for value in values):
            raise FileError(
                f"{row.place}: a measurement is missing or far too large. Label a default method's table."
            )
        samples.setdefault(row["sample"], []).append((truth, row["simulated"].lower() == "yes", *values))
    return {
        name: dict(zip(("truth", "simulated", *numbers), map(np.array, zip(*rows, strict=True)), strict=True))
        for name, rows in samples.items()
    }
