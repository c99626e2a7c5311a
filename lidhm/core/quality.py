"""A quality check and its outcome."""

from msgspec import Struct


class Check(Struct, frozen=True):
    """One guard. A failed check's advice becomes one of the result's reasons."""

    name: str  # "Cell density"
    passed: bool
    found: str  # "251 cells/mm²"
    expected: str  # "at most 2,000"
    advice: str  # the cause, and what to do next
