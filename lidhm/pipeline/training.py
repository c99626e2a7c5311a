"""From labelled cells or enriched cultures to a calibration with a laboratory's own scores."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from lidhm.calibration.donor import Donor, describe_donor
from lidhm.calibration.record import Calibration
from lidhm.cells.measurement import Measurement
from lidhm.cells.table import FIELD_SUMS, new_table
from lidhm.core.clock import now
from lidhm.core.errors import CalibrationError, FileError
from lidhm.core.hologram import Source
from lidhm.diagnosis import learning
from lidhm.diagnosis.sample_checks import calibration_fits
from lidhm.files.formats import file_sha256
from lidhm.files.labels import read_labels

_MEASURED = ("dry_mass_pg", *FIELD_SUMS)


def train_calibration(
    base: Calibration | None, labels: Sequence[Path], cultures: Iterable[Measurement], name: str | None
) -> Calibration:
    """The same donor as `base`, judged by scores that are fitted to these samples."""
    if base is None or base.donor is None or not base.donor.cells:
        refusals = " ".join(base.refusals) if base else ""
        raise CalibrationError(
            f"Training needs a healthy donor: give one, or calibrate first. {refusals}".strip()
        )
    labelled, guessed, sources = [], [], list(base.sources)
    for path in labels:
        tables = read_labels(path, _MEASURED).values()
        labelled += _labelled(path, tables, base.donor)
        simulated = any(columns["simulated"].any() for columns in tables)
        sources.append(Source(name=path.name, sha256=file_sha256(path), shape=(0, 0), simulated=simulated))
    for field in cultures:
        guessed.append(learning.pseudo_labelled(_usable(field, base), base.donor))
        sources.append(field.source)
    sorts = (("labelled cells", labelled), ("pseudo-labelled cultures", guessed))
    origin = " and ".join(f"{sort} (samples: {len(samples)})" for sort, samples in sorts if samples)
    model, accuracy = learning.learn(labelled + guessed, base.donor, origin)
    donor, _, checks = describe_donor(base.donor.table(), model)
    if failed := [check.advice for check in (accuracy, *checks) if not check.passed]:
        raise CalibrationError(" ".join(failed))
    return replace(
        base,
        name=name or f"{base.name}-trained",
        created=now(),
        sources=tuple(sources),
        checks=(accuracy, *checks),
        donor=donor,
    )


def _labelled(path: Path, tables: Iterable[dict[str, np.ndarray]], donor: Donor) -> list[learning.Examples]:
    samples = []
    for columns in tables:
        cells = new_table(len(columns["truth"]))
        for name in _MEASURED:
            cells[name] = columns[name]
        if min(cells["dry_mass_pg"].min(), cells["scatter_um2"].min()) <= 0:
            raise FileError(f"{path}: dry_mass_pg and scatter_um2 must be above 0.")
        if (columns["truth"] != "").any():
            samples.append(learning.labelled(cells, columns["truth"], donor))
    if not samples:
        raise FileError(f"{path}: no cell has infected or uninfected in its truth column.")
    return samples


def _usable(field: Measurement, base: Calibration) -> np.ndarray:
    checks = (*field.checks, calibration_fits(field, base))
    if problem := field.problem or next((check.advice for check in checks if not check.passed), None):
        raise CalibrationError(f"{field.source.name}: {problem}")
    return field.cells
