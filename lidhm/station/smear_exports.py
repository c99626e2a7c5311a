"""Smears as a table of results, and their verdicts as a set to train on."""

import io
import time
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from lidhm.files.access import explained
from lidhm.files.tables import csv_text
from lidhm.records.model import ConflictError, Record
from lidhm.report.smear_counts import STAGE_NAMES, Share
from lidhm.report.summary import Summary
from lidhm.station import frames
from lidhm.station.station import Station


class TrainingSet(NamedTuple):
    boxes: bytes  # boxes.csv
    photographs: dict[str, Path]  # by their names in it
    verdicts: int


def training_set(station: Station, chosen: Sequence[Record]) -> TrainingSet:
    """The photographs that have a verdict. Smears of one sample ID are one group."""
    from lidhm.smear.report.tables import training_boxes

    paths, listed = {}, []
    for record in chosen:
        if record.entry.kind == "smear" and (pooled := station.reviewer.count(record)):
            for number, photograph in zip(pooled.shots, pooled.result.photographs, strict=True):
                if any(one.verdict for one in photograph.readings):
                    path = frames.path_of(station.records.shelf, record.number, record.field(number))
                    paths[name := f"record-{record.number}/{number}{path.suffix}"] = path
                    group = record.entry.sample_id or f"record-{record.number}"
                    listed.append((name, group, photograph.readings))
    if not listed:
        raise ConflictError("There is no reviewed smear to export.")
    verdicts = sum(bool(one.verdict) for *_, readings in listed for one in readings)
    return TrainingSet(csv_text(training_boxes(listed)).encode("utf-8-sig"), paths, verdicts)


def files(found: TrainingSet) -> Iterator[tuple[str, bytes]]:
    from lidhm.smear.examples import BOXES

    yield BOXES, found.boxes
    for name, path in found.photographs.items():
        with explained(path, "read"):
            content = path.read_bytes()
        yield name, content


def labels(station: Station, chosen: Sequence[Record]) -> Iterator[bytes]:
    """The set as a ZIP file, a photograph at a time. Any refusal comes before the first piece."""
    found = training_set(station, chosen)

    def pieces() -> Iterator[bytes]:
        with zipfile.ZipFile(stream := _Stream(), "w") as archive:
            for name, content in files(found):
                member = zipfile.ZipInfo(name, max(time.localtime()[:6], (1980, 1, 1, 0, 0, 0)))
                member.external_attr = 0o644 << 16
                archive.writestr(member, content, zipfile.ZIP_DEFLATED, 1)
                yield stream.taken()
        yield stream.taken()

    return pieces()


class _Stream(io.RawIOBase):
    """Holds what was written until it is taken. It cannot seek, so `zipfile` never goes back."""

    def __init__(self) -> None:
        self._held = bytearray()

    def write(self, data: Any) -> int:
        self._held += data
        return len(data)

    def taken(self) -> bytes:
        held, self._held = self._held, bytearray()
        return bytes(held)


def columns(record: Record) -> dict[str, Any]:
    """With the reviewed result beside the automatic one."""
    entry, automatic, reviewed = record.entry, record.automatic, record.reviewed
    return {
        "photographs": len(record.included),
        "model": automatic.smear.model if automatic and automatic.smear else None,
        "red_cells_per_ul": entry.red_cells_per_ul,
        **_figures(automatic),
        **{f"reviewed_{name}": value for name, value in _figures(reviewed).items()},
        "cells_confirmed": reviewed.cells_confirmed if reviewed else 0,
        "cells_rejected": reviewed.cells_rejected if reviewed else 0,
        "reasons": " ".join(automatic.reasons) if automatic else record.problem,
        "notes": " ".join(automatic.notes) if automatic else None,
    }


def _figures(summary: Summary | None) -> dict[str, Any]:
    columns, smear = (summary.columns(), summary.smear) if summary else ({}, None)
    names = ("status", "parasitemia_pct", "ci95_low_pct", "ci95_high_pct", "parasites_per_ul")
    row = {name: columns.get(name) for name in (*names, "cells_counted", "cells_flagged")}
    for stage in (*STAGE_NAMES, "late_stage"):
        share: Share | None = smear.stages.get(stage) if smear else None
        values = (share.pct, *share.ci95_pct) if share else (None,) * 3
        row |= zip((f"{stage}_pct", f"{stage}_ci95_low_pct", f"{stage}_ci95_high_pct"), values, strict=True)
    return row
