"""Which calibration a sample gets, and how a donor's record becomes one."""

from collections.abc import Sequence
from contextlib import suppress

from lidhm.calibration import store as calibrations
from lidhm.calibration import upkeep
from lidhm.calibration.donor import enough_cells
from lidhm.calibration.making import calibration_of
from lidhm.calibration.record import FORMAT_VERSION, Calibration
from lidhm.cells.measurement import Measurement
from lidhm.core.errors import CalibrationError, FileError, UnusableFrameError
from lidhm.core.progress import Progress
from lidhm.files import stored
from lidhm.files.access import read_text
from lidhm.files.output import write_atomic
from lidhm.files.raster import file_sha256
from lidhm.files.settings import to_plain
from lidhm.pipeline.judge import build_calibration
from lidhm.records import contents
from lidhm.records.model import Analysis, ConflictError, Field, Record
from lidhm.records.shelf import Shelf
from lidhm.records.store import Records, records_folder
from lidhm.report.calibration import as_html
from lidhm.station import frames


def named(name: str, *, simulated: bool = True) -> Calibration:
    """A stored calibration that may judge such a frame. A name from a request is never taken for a path."""
    calibration = next((each for each in calibrations.stored() if each.name == name), None)
    if calibration is None:
        raise CalibrationError(f"The calibration {name} is missing or damaged. Choose another.")
    if not calibration.may_judge(simulated=simulated):
        raise CalibrationError(
            f"The calibration {name} is simulated, so it cannot judge real blood. Choose another."
        )
    return calibration


def in_use(*, simulated: bool) -> str | None:
    """The simulator has a choice of its own, so trying it out leaves the active calibration alone."""
    if not simulated:
        return calibrations.active_name()
    choice = Shelf(records_folder()).simulator_calibration
    return (read_text(choice).strip() or None) if choice.exists() else None


def put_in_use(calibration: Calibration) -> None:
    """For new samples of its own sort, simulated or real."""
    if calibration.refusals:
        raise CalibrationError(" ".join(calibration.refusals))
    if calibration.may_judge(simulated=False):
        calibrations.activate(calibration.name)
    else:
        write_atomic(Shelf(records_folder()).simulator_calibration, f"{calibration.name}\n".encode())


def rename(name: str, new_name: str) -> Calibration:
    renamed = upkeep.rename(named(name), new_name)
    _write_page(renamed)
    if in_use(simulated=True) == name:
        put_in_use(renamed)
    return renamed


def retire(name: str) -> None:
    calibration = named(name)
    if in_use(simulated=True) == name:
        Shelf(records_folder()).simulator_calibration.unlink()
    upkeep.retire(calibration)


def used_by(shelf: Shelf, record: Record, analysis: Analysis) -> Calibration:
    """The analysis's own copy, which outlives a renaming or a retirement."""
    path = shelf.analysis_folder(record.number, analysis.number) / contents.CALIBRATION
    try:
        return stored.read(path, Calibration, FORMAT_VERSION)
    except FileError as error:
        raise FileError("The calibration that this analysis stored is damaged. Analyse it again.") from error


def of_record(shelf: Shelf, record: Record, name: str | None = None) -> Calibration | None:
    """The one named, or else the record's own. None is the built-in reference."""
    if not name and record.entry.calibration and record.analysis:
        with suppress(FileError):
            if not (own := used_by(shelf, record, record.analysis)).outdated:
                return own
    name = name or record.entry.calibration
    return named(name, simulated=record.entry.simulated) if name else None


def for_analysis(
    records: Records, record: Record, name: str | None, progress: Progress
) -> Calibration | None:
    calibration = of_record(records.shelf, record, name)
    if calibration and calibration.outdated:
        with suppress(CalibrationError):  # the result is then withheld, and says to calibrate again
            return bring_over(records, calibration, progress)
    return calibration


def faults(fields: Sequence[Measurement]) -> tuple[str, ...]:
    """Why these fields of a donor would be refused, apart from their being too few: the first cause."""
    if fields[0].settings.method != "default":  # too little was measured; saving measures the rest
        return ()
    try:
        checks = calibration_of(fields, fields, "donor").checks
    except UnusableFrameError:
        return (fields[0].problem or "",)
    failed = [check.advice for check in checks if not check.passed and check.name != enough_cells(0).name]
    return tuple(failed[:1])


def saved_as(record: Record) -> Calibration | None:
    """The stored calibration that was made from just the fields that this donor's record counts."""
    counted = (
        {each.sha256 for each in record.analysis.inputs if each.cells_counted} if record.analysis else None
    )
    made = (each for each in reversed(calibrations.stored()) if not each.refusals and not each.outdated)
    return next((each for each in made if {source.sha256 for source in each.sources} == counted), None)


def calibrate(records: Records, record: Record, progress: Progress) -> Calibration:
    """Make a donor's record the calibration in use, or say why that donor will not do."""
    if record.of_holograms("calibrate").entry.kind != "donor":
        raise ConflictError(
            f"Record {record.number} is a sample. Only a healthy donor's record can calibrate."
        )
    holograms = (frames.hologram(records.shelf, record, field) for field in record.included)
    made = build_calibration(holograms, record.entry.sample_id or f"donor-{record.number}", progress)
    if made.refusals:
        raise CalibrationError(made.refusals[0])
    calibration = saved_as(record)
    if calibration is None or calibration.settings != made.settings:
        calibration = calibrations.store(made)
        _write_page(calibration)
        what = f"Saved as the calibration {calibration.name}."
        records.change(record.number, lambda latest: latest.changed(what))
    put_in_use(calibration)
    records.touch()
    return calibration


def bring_over(records: Records, old: Calibration, progress: Progress) -> Calibration:
    """Measure an outdated calibration's donor, from the frames and with the settings that made it."""
    progress(f"Bringing {old.name} up to date", 0)
    found = _frames_by_hash(records, {source.sha256 for source in old.sources})
    if old.refusals or not all(source.sha256 in found for source in old.sources):
        raise CalibrationError("Its donor's frames are not all on the instrument.")
    rig = to_plain(old.settings)
    try:
        holograms = (frames.hologram(records.shelf, *found[source.sha256], rig) for source in old.sources)
        new = build_calibration(holograms, old.name, progress)
    except (FileError, UnusableFrameError) as error:
        raise CalibrationError(str(error)) from error
    if new.refusals:
        raise CalibrationError(f"Its donor does not pass today's checks. {new.refusals[0]}")
    _write_page(new := upkeep.renew(old, new))
    records.touch()
    return new


def _write_page(calibration: Calibration) -> None:
    write_atomic(calibrations.report_path(calibration, None), as_html(calibration).encode())


def _frames_by_hash(records: Records, wanted: set[str]) -> dict[str, tuple[Record, Field]]:
    """A frame is hashed only if no analysis has noted its hash."""
    found = {}
    for record in records.index.search():
        noted = {each.field: each.sha256 for analysis in record.analyses for each in analysis.inputs}
        for field in record.fields:
            sha256 = noted.get(field.number)
            if sha256 in wanted or (not sha256 and record.entry.kind == "donor"):
                with suppress(FileError):
                    path = frames.path_of(records.shelf, record.number, field)
                    found[file_sha256(path)] = record, field
    return found
