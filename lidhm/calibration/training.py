"""From labelled cells or enriched cultures to a calibration that knows a laboratory's own infected cells."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from lidhm.calibration import teaching
from lidhm.calibration.donor import check_donor, describe_donor, stored_cells
from lidhm.calibration.fit import calibration_fits
from lidhm.calibration.record import Calibration
from lidhm.cells.measurement import Measurement
from lidhm.core.clock import now
from lidhm.core.errors import CalibrationError, FileError
from lidhm.core.hologram import Source
from lidhm.counting import features
from lidhm.counting.donor import Donor
from lidhm.files.labels import read_labels
from lidhm.files.raster import file_sha256


def train_calibration(
    base: Calibration | None, labels: Sequence[Path], cultures: Iterable[Measurement], name: str | None
) -> Calibration:
    """The same donor as `base`, with further infected kinds that are fitted to these samples."""
    if base is None or base.donor is None or not base.donor.cells:
        why = "Calibrate again." if base and base.outdated else " ".join(base.refusals[:1] if base else ())
        raise CalibrationError(f"Training needs a healthy donor: give one, or calibrate first. {why}".strip())
    labelled, guessed, sources = [], [], list(base.sources)
    for path in labels:
        tables = read_labels(path, features.TRAITS[:-1], optional=features.TRAITS[-1:]).values()
        labelled += _labelled(path, tables, base.donor)
        simulated = any(columns["simulated"].any() for columns in tables)
        sources.append(Source(name=path.name, sha256=file_sha256(path), shape=(0, 0), simulated=simulated))
    for field in cultures:
        guessed.append(teaching.pseudo_labelled(_usable(field, base), base.donor))
        sources.append(field.source)
    sorts = (("labelled cells", labelled), ("pseudo-labelled cultures", guessed))
    origin = " and ".join(f"{sort} (samples: {len(samples)})" for sort, samples in sorts if samples)
    taught, accuracy = teaching.teach(labelled + guessed, base.donor)
    donor, census = describe_donor(stored_cells(base.donor), base.donor.misfit, taught)
    checks = (accuracy, *check_donor(donor, census, base.settings.wavelength_nm))
    if failed := [check.advice for check in checks if not check.passed]:
        raise CalibrationError(failed[0])
    return replace(
        base,
        name=name or f"{base.name}-trained",
        created=now(),
        sources=tuple(sources),
        checks=checks,
        donor=replace(donor, origin=origin),
    )


def _labelled(path: Path, tables: Iterable[dict[str, np.ndarray]], donor: Donor) -> list[teaching.Examples]:
    samples = []
    for columns in tables:
        if columns["scatter_um2"].min() <= 0:
            raise FileError(f"{path}: scatter_um2 must be above 0.")
        if (columns["truth"] != "").any():
            traits = features.vectors(columns, tuple(name for name in features.TRAITS if name in columns))
            samples.append(teaching.labelled(traits, columns["truth"], donor))
    if not samples:
        raise FileError(f"{path}: no cell has infected or uninfected in its truth column.")
    return samples


def _usable(field: Measurement, base: Calibration) -> np.ndarray:
    checks = (*field.checks, calibration_fits(field, base))
    if problem := field.problem or next((check.advice for check in checks if not check.passed), None):
        raise CalibrationError(f"{field.source.name}: {problem}")
    return features.vectors(field.cells[field.cells["label"] != "excluded"], features.TRAITS)
