"""The words and tables of dose and response, and of growth."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from lidhm.assay.dose_response import DoseResponse, concentration
from lidhm.assay.growth import Growth, Multiplication

RINGS_UNSEEN = (
    "Rings are not seen, so the count of a synchronous culture rises and falls within each cycle. "
    "Only readings a whole cycle apart are compared."
)

Columns = dict[str, list[Any]]


def curve_name(fit: DoseResponse) -> str:
    """Such as "Chloroquine, 3D7, 72 h"."""
    return ", ".join(filter(None, (fit.drug or "Drug", series_name(fit))))


def series_name(fit: DoseResponse) -> str:
    """What tells one drug's curves apart."""
    return ", ".join(filter(None, (fit.line, "" if fit.hours is None else f"{fit.hours:g} h")))


def ic50_words(fit: DoseResponse) -> str:
    """The IC50 with its interval, or its bound, or that there is none."""
    low, high = (end and concentration(end, "") for end in fit.ci95)
    if fit.ic50 is not None:
        return f"IC50 {concentration(fit.ic50, fit.unit)} (95% interval {low or 0} to {high or 'unbounded'})"
    if low or high:
        return f"IC50 > {low} {fit.unit}" if low else f"IC50 < {high} {fit.unit}"
    return "No IC50"


def growth_sentence(growth: Growth) -> str:
    """The multiplication for each 48 hours, or why there is none."""
    return f"Multiplies {factor_words(growth.overall)} in 48 hours." if growth.overall else growth.reason


def factor_words(multiplication: Multiplication) -> str:
    """Such as "5.1 times (95% interval 4.0 to 6.4)"."""
    best, low, high = (
        f"{value:.1f}" if value >= 1 else f"{value:.2g}"
        for value in (multiplication.factor, *multiplication.ci95)
    )
    return f"{best} times (95% interval {low} to {high})"


def moment(hours: float, start: datetime | None) -> str:
    """A time as the sheet gave it: a date, or hours."""
    if start is None:
        return f"{hours:g} h"
    return f"{start + timedelta(hours=hours):%Y-%m-%d %H:%M %Z}".strip().removesuffix(" 00:00")


def left_out(samples: Sequence[str]) -> str:
    return f"Left out, because lidhm gave no figure: {', '.join(samples)}." if samples else ""


def dose_response_table(fits: Sequence[DoseResponse]) -> Columns:
    """A row for each curve. Where there is no IC50, one end of the interval may hold its bound."""
    rows = []
    for fit in fits:
        unit = _in_header(fit.unit)
        bound = f"{ic50_words(fit)}. " if fit.ic50 is None and any(fit.ci95) else ""
        row: dict[str, Any] = {"drug": fit.drug, "line": fit.line}
        if any(other.hours is not None for other in fits):
            row["hours"] = fit.hours
        rows.append(
            row
            | {f"ic50_{unit}": fit.ic50, f"ci95_low_{unit}": fit.ci95[0], f"ci95_high_{unit}": fit.ci95[1]}
            | {"slope": fit.slope, "top_pct": fit.top_pct, "bottom_pct": fit.bottom_pct}
            | {f"ic90_{unit}": fit.ic90, "status": fit.status, "reason": bound + fit.reason}
            | {"scatter_pct": fit.scatter_pct, "wells": len(fit.wells) - len(fit.left_out)}
            | {"left_out": "; ".join(fit.left_out)}
        )
    return _columns(rows)


def prism_table(fits: Sequence[DoseResponse]) -> Columns:
    """A row for each dose, and as many replicate columns for every curve, as in Prism's XY table."""
    readings: dict[tuple[str, float], dict[int, list[float]]] = {}
    for index, fit in enumerate(fits):
        for well in fit.wells:
            replicates = readings.setdefault((fit.unit, well.dose), {}).setdefault(index, [])
            replicates += [well.reading.parasitemia_pct] if well.reading else []
    doses = sorted(readings)
    width = max(len(values) for by_curve in readings.values() for values in by_curve.values()) or 1
    columns = _columns([{f"dose_{_in_header(unit)}": dose} for unit, dose in doses])
    for index, fit in enumerate(fits):
        padded = [[*readings[dose].get(index, []), *[None] * width] for dose in doses]
        columns |= {f"{curve_name(fit)}: {n + 1}": [values[n] for values in padded] for n in range(width)}
    return columns


def growth_table(cultures: Sequence[Growth], start: datetime | None) -> Columns:
    """A row for each culture."""
    rows = []
    for culture in cultures:
        first, last, factor, (low, high) = culture.overall or (None, None, None, (None, None))
        span = {"from_hours": first, "to_hours": last}
        dated = {"from_date": first, "to_date": last}
        rows.append(
            {"culture": culture.culture, "multiplication_per_48h": factor, "ci95_low": low, "ci95_high": high}
            | (
                {key: None if at is None else moment(at, start) for key, at in dated.items()}
                if start
                else span
            )
            | {
                "pairs": len(culture.cycles),
                "reason": culture.reason,
                "left_out": "; ".join(culture.left_out),
            }
        )
    return _columns(rows)


def _in_header(unit: str) -> str:
    return unit.replace("/", "_per_")


def _columns(rows: Sequence[dict[str, Any]]) -> Columns:
    return {
        name: [row.get(name) for row in rows] for name in dict.fromkeys(key for row in rows for key in row)
    }
