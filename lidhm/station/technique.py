"""All that differs between a record of holograms and one of a stained smear.

`analysis` and `review` do the rest, alike for both: requests, storing, verdicts, and counting again.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from lidhm.core.progress import Progress
from lidhm.records.model import Analysis, Entry, Field, Record, Request, Verdict, View
from lidhm.records.store import Records
from lidhm.report.summary import Summary

Basis = TypeVar("Basis")
"""What cells are judged by: a donor's calibration, or a network."""
Measured = TypeVar("Measured")
"""One field's cells."""
Counted = TypeVar("Counted")
"""A result, with its cells."""

Verdicts = Mapping[tuple[int, int], Verdict]
"""By field and cell."""


class Technique(ABC, Generic[Basis, Measured, Counted]):
    def __init__(self, records: Records) -> None:
        self.records, self.shelf = records, records.shelf

    @abstractmethod
    def check_ready(self, record: Record, again: Request | None) -> None:
        """Refuse now an analysis that would fail for want of its basis."""

    @abstractmethod
    def basis(self, record: Record, request: Request, progress: Progress) -> tuple[Entry, Basis]:
        """For a new analysis, with the entry that names it."""

    @abstractmethod
    def stored_basis(self, record: Record, analysis: Analysis) -> Basis:
        """The analysis's own copy, which is enough to count with."""

    @abstractmethod
    def measure(
        self, record: Record, field: Field, basis: Basis, progress: Progress
    ) -> tuple[Measured, Callable[[Path], None]]:
        """The slow part, and a way to store it and the field's picture in an analysis's folder."""

    @abstractmethod
    def load(self, folder: Path, field: int, *, pictured: bool = False) -> Measured:
        """What was stored. A count needs no picture."""

    @abstractmethod
    def source(self, field: int, measured: Measured) -> tuple[str, View | None]:
        """The frame's SHA-256, and where its picture lies."""

    @abstractmethod
    def count(
        self, record: Record, entry: Entry, measured: Mapping[int, Measured], basis: Basis, verdicts: Verdicts
    ) -> Counted: ...

    @abstractmethod
    def summary(self, result: Counted) -> Summary: ...

    @abstractmethod
    def places(self, result: Counted) -> np.ndarray:
        """A row for each object, with at least `field`, `cell`, `x_px`, `y_px`, `counted` and `flagged`."""

    def completed(self, analysis: Analysis, chosen: Sequence[Field], result: Counted) -> Analysis:
        """With anything more that the record should know of it."""
        return analysis

    @abstractmethod
    def write(self, folder: Path, record: Record, analysis: Analysis, basis: Basis, result: Counted) -> None:
        """The analysis's copy of its basis, and `automatic/`."""

    @abstractmethod
    def write_reviewed(
        self, folder: Path, record: Record, analysis: Analysis, result: Counted, note: str
    ) -> None: ...

    @abstractmethod
    def candidates(self, places: np.ndarray) -> np.ndarray:
        """The rows that a person may judge, in the order in which they are listed."""

    @abstractmethod
    def kinds(self, infected: bool) -> Sequence[str]:
        """What such a verdict may go on to call the object."""

    @abstractmethod
    def cell(self, place: Mapping[str, Any], verdict: Verdict | None) -> Any:
        """One row of `places`, as the review shows it."""
