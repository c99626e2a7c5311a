"""Putting what the rig check fitted into a rig profile."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lidhm.core.clock import now
from lidhm.core.errors import UnusableFrameError
from lidhm.core.home import config_folder
from lidhm.files import settings
from lidhm.files.access import read_bytes
from lidhm.files.output import numbered, write_atomic
from lidhm.rig.measured import RigReport
from lidhm.rig.transfer import SAME_BANDWIDTH, bandwidth_error

_DEPTH_RANGE = 2  # times the measured depth, either way


def write(
    report: RigReport, path: Path | None = None, given: Mapping[str, Any] | None = None
) -> tuple[Path, Path | None]:
    """Write the profile, by default the user's own. Returns its path and that of the earlier one's copy.

    Other settings in it stay. Of the optics that cannot be measured, only those `given` are written, so that
    a default never comes to look like a fact.
    """
    if not (optics := report.measured.optics):
        raise UnusableFrameError("No profile was written, because the optics could not be measured.")
    path, used = path or config_folder() / "rig.toml", report.settings
    values = settings.rig_profile({"rig": path}) if path.exists() else {}
    values |= {key: value for key, value in (given or {}).items() if key in settings.OPTICS}
    fitted_nm = optics.transfer.bandwidth_nm
    # Near the stated width, or under a blur, the fit is the less sure of the two.
    is_sure = (
        bandwidth_error(fitted_nm, used.bandwidth_nm) > SAME_BANDWIDTH and not optics.transfer.is_blurred
    )
    values["bandwidth_nm"] = round(fitted_nm) if is_sure else used.bandwidth_nm
    nearest_um, farthest_um = used.z_range_um  # only ever widened, so that no later sample is lost
    beyond_um = min(optics.depth_um * _DEPTH_RANGE, (optics.depth_um + 1000 * used.source_mm) / 2)
    values["z_range_um"] = (
        min(nearest_um, round(optics.depth_um / _DEPTH_RANGE)),
        max(farthest_um, round(beyond_um)),
    )
    settings.checked(values.items())
    lines = [
        f"# From `lidhm doctor` on {now()[:10]}, with the wavelength taken as {used.wavelength_nm:g} nm:",
        *(
            f"#   {reading.name}: {reading.found}"
            for reading in report.readings
            if reading.grade != "unknown"
        ),
        *(f"{key} = {'inf' if value == math.inf else json.dumps(value)}" for key, value in values.items()),
    ]
    earlier = None
    if path.exists():
        earlier = next(
            copy for copy in map(path.with_stem, numbered(f"{path.stem}.earlier")) if not copy.exists()
        )
        write_atomic(earlier, read_bytes(path, settings.MAX_SETTINGS_BYTES))
    write_atomic(path, "\n".join([*lines, ""]).encode())
    return path, earlier
