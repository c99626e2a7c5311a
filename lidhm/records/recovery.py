"""Making the folders and the index agree at a start. Each mends the other."""

from contextlib import suppress

from lidhm.core.errors import FileError
from lidhm.files import stored
from lidhm.records.index import Index
from lidhm.records.model import FORMAT_VERSION, Analysis, Field, Record, stamp
from lidhm.records.shelf import ANALYSIS, RECORD, Shelf
from lidhm.records.upgrade import from_files


def reconcile(shelf: Shelf, index: Index) -> list[str]:
    """Returns a notice for each thing that was damaged or is missing."""
    copied, on_card, notices, found = index.fingerprints(), shelf.numbers(), [], []
    for number in on_card:
        if copied.get(number) == shelf.fingerprint(number):
            continue
        try:
            record = shelf.load(number)
        except FileError:
            try:
                record, notice = _mended(shelf, index, number)
            except FileError as error:
                notices.append(f"Record {number} was left out. {error}")
                continue
            notices.append(notice)
        shelf.link(record)
        found.append((record, shelf.fingerprint(number)))
    index.put(*found)
    if gone := sorted(copied.keys() - on_card):
        listed = ", ".join(map(str, gone[:10])) + (" and more" if len(gone) > 10 else "")
        notices.append(f"The frames and reports of these records are missing: {listed}. Restore a backup.")
    if not notices:  # a frame that was left out may need its blank one day
        records = index.search()
        labels = [label for each in records for label in (*(f.label for f in each.fields), *each.set_aside)]
        shelf.sweep_blanks([label.blank for label in labels])
    return notices


def _mended(shelf: Shelf, index: Index, number: int) -> tuple[Record, str]:
    if index.has(number):
        record = index.get(number)
        notice = f"The file of record {number} was damaged, and has been written again from the index."
    else:
        notice = f"Record {number} has been rebuilt from its files. Any verdicts are lost: restore a backup."
        record = _from_analyses(shelf, number) or from_files(shelf, number)
        record = record.changed("Rebuilt from its files, without any verdicts or earlier changes.")
    with suppress(FileNotFoundError):
        (path := shelf.folder(number) / RECORD).rename(path.with_stem(f"damaged-{stamp()}"))
    shelf.save(record)
    return record, notice


def _from_analyses(shelf: Shelf, number: int) -> Record | None:
    analyses = []
    for each in shelf.analysis_numbers(number):
        with suppress(FileError):
            path = shelf.analysis_folder(number, each) / ANALYSIS
            analyses.append(stored.read(path, Analysis, FORMAT_VERSION))
    if (current := next((each for each in reversed(analyses) if each.adopted), None)) is None:
        return None
    used = [each.field for each in current.inputs]
    fields = tuple(
        Field(number=field, label=shelf.label(number, field), included=field in used)
        for field in sorted({*used, *shelf.field_numbers(number)})
    )
    return Record(
        number=number,
        created=fields[0].label.created,
        entry=current.entry,
        fields=fields,
        analyses=tuple(analyses),
        current=current.number,
    )
