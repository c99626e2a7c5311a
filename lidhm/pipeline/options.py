"""The keywords that every function of the Python interface takes, spelt out for editors and type checkers."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypedDict

from msgspec.structs import asdict

from lidhm.core.errors import SettingError
from lidhm.core.settings import Anchor, Band, Bayer, Feature, Method, Settings
from lidhm.files import settings as settings_files

AnyPath = str | PathLike[str]


class Options(TypedDict, total=False):
    """Each field of `Settings`, which gives its meaning and limits, and two ways to give many at once."""

    rig: AnyPath | Mapping[str, Any] | None
    settings: Settings | None

    wavelength_nm: float
    bandwidth_nm: float
    pixel_um: float
    source_mm: float
    medium_index: float
    bayer: Bayer | None
    black_level: float | None
    white_level: float | None
    z_range_um: Sequence[float]
    z_um: float | None
    roi: Sequence[int] | None
    method: Method
    mount: Literal["wet", "dry"]
    alpha_ml_per_g: float
    thickness_um: float
    diluent_index: float
    phase_statistic: Literal["mean", "peak"]
    red_cells_per_ul: float | None
    haematocrit_pct: float | None
    pcof_window_px: int
    pcof_factor: float
    threshold_window_px: int
    threshold_offset_rad: float
    overlap_area_ratio: float
    paper_band: Band
    paper_anchor: Anchor
    paper_features: Sequence[Feature]


def flattened(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options as checked keywords and `rig`, with `settings` taken apart.

    A `Settings` describes a whole rig, so the user's `rig.toml` is not read. What it changes from the
    defaults counts as keywords; for the rest, a frame's own sidecar still speaks.
    """
    keywords = dict(options)
    settings, rig = keywords.pop("settings", None), keywords.get("rig")
    if settings is None:
        return {"rig": rig, **settings_files.given(keywords)}
    if not isinstance(settings, Settings):
        raise SettingError(f"settings must be a lidhm.Settings, not {type(settings).__name__}.")
    usual, values = asdict(Settings()), settings_files.checked(asdict(settings).items())
    changed = {name: value for name, value in values.items() if value != usual[name]}
    return {"rig": {} if rig is None else rig, **changed | settings_files.given(keywords)}
