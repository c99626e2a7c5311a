"""How a record of a stained smear is read, counted and shown for review. Only reading needs the network."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import cv2
import numpy as np
from msgspec import Struct

from lidhm.core.progress import Progress
from lidhm.files.raster import file_sha256
from lidhm.records import contents
from lidhm.records.model import Analysis, Entry, Field, Record, Request, Verdict, View
from lidhm.report import pictures
from lidhm.report.summary import Summary
from lidhm.smear import extras
from lidhm.smear.field import LEFT_OUT, ModelFacts, SmearResult, content_of, pool, repeat_note
from lidhm.smear.kinds import DEBRIS, INFECTED, STAGES, UNINFECTED, WHITE_CELL
from lidhm.smear.photograph import Photograph, Reading, read_photograph
from lidhm.smear.photos import read_photo
from lidhm.smear.report import field as report
from lidhm.station import closeups, frames, reports
from lidhm.station.technique import Technique, Verdicts

if TYPE_CHECKING:
    from lidhm.smear.model import Model

_MODEL = "model.zip"
_NO_PIXELS = np.zeros((0, 0), np.uint8)
_PLACES = np.dtype(
    [
        *((name, "i4") for name in ("field", "cell")),  # both from 1
        *((name, "f4") for name in ("x_px", "y_px", "probability")),
        *((name, "?") for name in ("counted", "flagged")),
        *((name, "U20") for name in ("stage", "excluded_as")),
    ]
)


class Reader(NamedTuple):
    facts: ModelFacts
    model: "Model | None" = None  # a review has none


class Shot(Struct, frozen=True, kw_only=True):
    """A photograph once it has been read, small enough that a record's fit in memory together."""

    sha256: str
    content: bytes
    size_px: tuple[int, int]
    preview: bytes  # as JPEG
    photograph: Photograph  # without its preview, or its cells' outlines


class Pooled(NamedTuple):
    result: SmearResult
    shots: dict[int, Shot]  # by field, one for each of the result's photographs


class Cell(Struct, frozen=True):
    field: int
    cell: int
    x_px: float
    y_px: float
    probability: float
    flagged: bool
    stage: str  # the model's, if it were infected
    excluded_as: str
    infected: bool | None  # the microscopist's verdict
    kind: str  # and what she called it


class Smears(Technique[Reader, Shot, Pooled]):
    def check_ready(self, record: Record, again: Request | None) -> None:
        if again and again.calibration:
            record.of_holograms("take a calibration")
        extras.require("smear")

    def basis(self, record: Record, request: Request, progress: Progress) -> tuple[Entry, Reader]:
        extras.require("smear")
        from lidhm.smear.model import Model

        model = Model(self.shelf.models / record.entry.model if record.entry.model else "thin")
        return record.entry, Reader(ModelFacts.of(model), model)

    def stored_basis(self, record: Record, analysis: Analysis) -> Reader:
        folder = self.shelf.analysis_folder(record.number, analysis.number)
        return Reader(contents.read(folder / _MODEL, "model", ModelFacts))

    def measure(
        self, record: Record, field: Field, basis: Reader, progress: Progress
    ) -> tuple[Shot, Callable[[Path], None]]:
        assert basis.model
        progress(f"Reading photograph {field.number}", record.fields.index(field) / len(record.fields))
        photo = read_photo(path := frames.path_of(self.shelf, record.number, field))
        name = Path(f"field-{field.number}", field.label.uploaded_as or field.label.file)
        read = read_photograph(name, photo, basis.model, basis.facts.counting)
        shot = Shot(
            sha256=file_sha256(path),
            content=content_of(photo),
            size_px=(photo.shape[1], photo.shape[0]),
            preview=pictures.jpeg(read.preview),  # `_write` reads the channels back in the same order
            photograph=dataclasses.replace(
                read, preview=_NO_PIXELS, readings=list(map(_bare, read.readings))
            ),
        )
        return shot, partial(_store, field.number, shot, photo)

    def load(self, folder: Path, field: int, *, pictured: bool = False) -> Shot:
        return contents.read(contents.field_path(folder, field), "shot", Shot)

    def source(self, field: int, measured: Shot) -> tuple[str, View]:
        boxes = np.reshape([one.cell.box_px for one in measured.photograph.readings], (-1, 4))
        cell_px = np.median(boxes[:, 2:] - boxes[:, :2]) if len(boxes) else 1
        pixel_um = float(closeups.RED_CELL_UM / cell_px)
        return measured.sha256, View(field=field, box=(0, 0, *measured.size_px), pixel_um=pixel_um)

    def count(
        self, record: Record, entry: Entry, measured: Mapping[int, Shot], basis: Reader, verdicts: Verdicts
    ) -> Pooled:
        notes = [note for field in sorted(measured) for note in record.field(field).label.notes]
        first: dict[bytes, int] = {}
        for field, shot in sorted(measured.items()):
            if (original := first.setdefault(shot.content, field)) != field:
                notes.append(repeat_note(shot.photograph.path, measured[original].photograph.path))
        shots = {field: measured[field] for field in first.values()}
        judged = [_judged(field, shot.photograph, verdicts) for field, shot in shots.items()]
        return Pooled(pool(judged, basis.facts, entry.red_cells_per_ul, notes), shots)

    def summary(self, result: Pooled) -> Summary:
        return report.summary_of(result.result)

    def places(self, result: Pooled) -> np.ndarray:
        rows = [
            (field, cell, *one.cell.centre_px, one.probability, *_standing(one))
            for field, photograph in zip(result.shots, result.result.photographs, strict=True)
            for cell, one in enumerate(photograph.readings, 1)
        ]
        return np.array(rows, _PLACES)

    def write(self, folder: Path, record: Record, analysis: Analysis, basis: Reader, result: Pooled) -> None:
        contents.write(folder / _MODEL, model=basis.facts)
        _write(folder / "automatic", record, analysis, result, model=basis.model)

    def write_reviewed(
        self, folder: Path, record: Record, analysis: Analysis, result: Pooled, note: str
    ) -> None:
        _write(folder, record, analysis, result, note)

    def candidates(self, places: np.ndarray) -> np.ndarray:
        """Every object, the likeliest first. Those of a photograph that failed a check come last."""
        return np.lexsort((-places["probability"], places["excluded_as"] == LEFT_OUT))

    def kinds(self, infected: bool) -> Sequence[str]:
        return STAGES if infected else (WHITE_CELL, DEBRIS)

    def cell(self, place: Mapping[str, Any], verdict: Verdict | None) -> Cell:
        return Cell(
            **{
                name: place[name]
                for name in ("field", "cell", "x_px", "y_px", "flagged", "stage", "excluded_as")
            },
            probability=float(f"{place['probability']:.6g}"),
            infected=verdict.infected if verdict else None,
            kind=verdict.kind if verdict else "",
        )


def _judged(field: int, photograph: Photograph, verdicts: Verdicts) -> Photograph:
    readings = [
        dataclasses.replace(one, verdict=said.kind or (INFECTED if said.infected else UNINFECTED))
        if (said := verdicts.get((field, cell)))
        else one
        for cell, one in enumerate(photograph.readings, 1)
    ]
    return dataclasses.replace(photograph, readings=readings)


def _standing(reading: Reading) -> tuple[bool, bool, str, str]:
    return not reading.excluded_as, reading.label == INFECTED, reading.stage, reading.excluded_as


def _bare(reading: Reading) -> Reading:
    return dataclasses.replace(reading, cell=dataclasses.replace(reading.cell, outline=_NO_PIXELS))


def _store(field: int, shot: Shot, photo: np.ndarray, folder: Path) -> None:
    contents.write(contents.field_path(folder, field), shot=shot)
    closeups.write_picture(contents.picture_path(folder, field), photo)


def _write(
    folder: Path,
    record: Record,
    analysis: Analysis,
    pooled: Pooled,
    *notes: str,
    model: "Model | None" = None,
) -> None:
    result, photographs = pooled.result, list(pooled.result.photographs)
    for row, shot in enumerate(list(pooled.shots.values())[: report.SHOWN_PHOTOS]):
        preview: Any = cv2.imdecode(np.frombuffer(shot.preview, np.uint8), cv2.IMREAD_COLOR)
        photographs[row] = dataclasses.replace(photographs[row], preview=preview)
    folder.mkdir(exist_ok=True)
    notes = (reports.origin(record, analysis), *notes, *result.notes)
    shown = dataclasses.replace(result, photographs=photographs, notes=notes)
    report.write(shown, folder, model, analysis.entry.sample_id)
