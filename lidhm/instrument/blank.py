"""The stored blank frame: the dust and shading of the instrument with no sample in it."""

import io
from datetime import UTC, datetime
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from lidhm.core.hologram import Hologram
from lidhm.core.progress import Progress, silent
from lidhm.files.output import write_atomic
from lidhm.instrument import frames, preview
from lidhm.instrument.parts import InstrumentError
from lidhm.pipeline.measure import measure

_VERSION = 1
# Dust, as the number of cells that would scatter as much. One cell is worth about three specks.
_MOST_PER_MM2 = 50
_CLEAN_PER_MM2 = 10  # less cannot be found again among a sample's own fringes
_MOST_CELLS, _MOST_CELL_SHARE = 2, 0.7  # about a third of the specks of dust pass for red cells

NOT_BLANK = (
    "The field is not empty, so this cannot be the blank frame. Take the sample out; "
    "if it is out, blow the dust off the sensor."
)
UNREADABLE = "The stored blank frame cannot be read, and was not used. Take a new one."
OUTDATED = "The stored blank frame no longer matches the instrument, and was not used. Take a new one."


def store(path: Path, hologram: Hologram, progress: Progress = silent) -> None:
    """Refuses a frame with cells in it, which would leave their ghosts in every later sample."""
    pixels, settings = hologram.pixels, hologram.settings
    assert settings.bayer and settings.black_level is not None
    if preview.cells_per_mm2(frames.fringes(pixels, settings.bayer, settings.black_level)) > _MOST_PER_MM2:
        raise InstrumentError(NOT_BLANK)
    # A few cells scatter no more than dust does. Only an analysis can tell them apart.
    found = measure(hologram, progress).cells
    red_cells = (found["label"] != "excluded")[found["reason"] != "edge"]
    if red_cells.sum() > _MOST_CELLS and red_cells.mean() > _MOST_CELL_SHARE:
        raise InstrumentError(NOT_BLANK)
    packed = io.BytesIO()
    np.savez(packed, version=_VERSION, pixels=pixels)
    write_atomic(path, packed.getvalue())


def matching(
    path: Path, pixels: np.ndarray, bayer: str, black_level: float
) -> tuple[np.ndarray | None, str | None]:
    """The blank frame if there is one and its specks are in `pixels` too; else None, and why not."""
    try:
        with path.open("rb") as file, np.load(file) as stored:
            if stored["version"] != _VERSION:
                return None, UNREADABLE
            blank = stored["pixels"]
    except FileNotFoundError:
        return None, None
    except (OSError, ValueError, KeyError, EOFError, BadZipFile):
        return None, UNREADABLE
    if blank.shape != pixels.shape:
        return None, OUTDATED
    specks = frames.fringes(blank, bayer, black_level)
    still_there = frames.shared(specks, frames.fringes(pixels, bayer, black_level)).mean()
    dusty = preview.cells_per_mm2(specks) > _CLEAN_PER_MM2
    if dusty and still_there < 0.5 * frames.shared(specks, specks).mean():
        return None, OUTDATED
    return blank, None


def taken(path: Path) -> datetime | None:
    return datetime.fromtimestamp(path.stat().st_mtime, UTC) if path.exists() else None
