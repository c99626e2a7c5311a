"""The one place that tells a record's technique from its kind."""

from lidhm.records.model import Record
from lidhm.records.store import Records
from lidhm.station.holograms import Holograms
from lidhm.station.technique import Technique


def technique_of(records: Records, record: Record) -> Technique:
    if record.entry.kind == "smear":
        from lidhm.station.smears import Smears  # with SciPy, which holograms do not need

        return Smears(records)
    return Holograms(records)
