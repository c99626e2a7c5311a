"""The CSV files of a report."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from lidhm.cells.table import FEATURES
from lidhm.files.tables import csv_text

Columns = Mapping[str, Sequence[Any] | np.ndarray]

_ROWS_AT_ONCE = 2000
_DECIMALS = {
    "px": 3,
    "um": 2,
    "um2": 3,
    "pg": 5,
    "index": 5,
    "elongation": 6,
    "probability": 6,
}  # by a name's end


def write(path: Path, columns: Columns) -> None:
    path.write_bytes(csv_text(columns).encode())


def write_cells(path: Path, cells: np.ndarray) -> None:
    """The table of cells, with fields numbered from 1 as people count them.

    It holds no text of a user's, so nothing needs quoting, and a JSON encoder writes its rows many times
    faster than `csv` does.
    """
    names = cells.dtype.names or ()
    with path.open("wb") as file:
        file.write(f"{','.join(names)}\r\n".encode())
        for start in range(0, len(cells), _ROWS_AT_ONCE):
            rows = zip(
                *(_plain(name, cells[name][start : start + _ROWS_AT_ONCE]) for name in names), strict=True
            )
            text = msgspec.json.encode(list(rows))[2:-2].replace(b"],[", b"\r\n")
            file.write(text.replace(b"null", b"").translate(None, b'"') + b"\r\n")


def _plain(name: str, column: np.ndarray) -> list[Any]:
    if column.dtype.kind == "f":
        return column.astype(float).round(_DECIMALS.get(name.rpartition("_")[2], 4)).tolist()
    return (column + 1 if name == "field" else column).tolist()


def features_by_label(cells: np.ndarray) -> Columns:
    """Each feature's mean, deviation and median under each label."""
    rows = []
    for label in np.unique(cells["label"]):
        for name in FEATURES:
            values = cells[name][(cells["label"] == label) & np.isfinite(cells[name])]
            if values.size:
                spread = {"mean": values.mean(), "sd": values.std(), "median": np.median(values)}
                rows.append({"label": str(label), "feature": name, "cells": values.size, **spread})
    return as_columns(rows)


def as_columns(rows: list[dict[str, Any]]) -> Columns:
    return {name: [row[name] for row in rows] for name in (rows[0] if rows else ())}
