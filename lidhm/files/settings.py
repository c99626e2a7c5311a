"""Settings from a rig profile, a sidecar and options, each checked where it was given."""

import difflib
import json
import math
import tomllib
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import inspect

from lidhm.core.errors import FileError, SettingError
from lidhm.core.home import config_folder
from lidhm.core.settings import Settings
from lidhm.files import stored
from lidhm.files.access import read_text

MAX_SETTINGS_BYTES = 1_000_000
OPTICS = ("wavelength_nm", "bandwidth_nm", "pixel_um", "source_mm", "medium_index")


class Setting(NamedTuple):
    """One field of `Settings`, taken apart for messages and for the command line."""

    description: str
    kind: inspect.Type  # without its None
    default: Any
    annotation: Any


@cache
def catalogue() -> dict[str, Setting]:
    """Every setting by name."""
    found = {}
    for field in msgspec.structs.fields(Settings):
        described = inspect.type_info(field.type)
        assert isinstance(described, inspect.Metadata) and described.extra_json_schema
        kind = described.type.types[0] if isinstance(described.type, inspect.UnionType) else described.type
        found[field.name] = Setting(
            described.extra_json_schema["description"], kind, field.default, field.type
        )
    return found


def resolve(options: Mapping[str, Any]) -> Settings:
    """The defaults, then the rig profile, then the options."""
    return Settings(**rig_profile(options) | given(options))


def to_plain(settings: Settings) -> dict[str, Any]:
    """The settings as JSON can hold them."""
    return stored.plain(settings)


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    """The settings among a call's options, checked."""
    return checked((key, value) for key, value in options.items() if key != "rig")


def rig_profile(options: Mapping[str, Any]) -> dict[str, Any]:
    """The settings in the option `rig` (a TOML file or a mapping), else in the user's `rig.toml`."""
    rig = options.get("rig")
    if isinstance(rig, Mapping):
        return checked(rig.items())
    path = Path(rig or config_folder() / "rig.toml")
    if not rig and not path.is_file():
        return {}
    try:
        return checked(tomllib.loads(read_text(path, MAX_SETTINGS_BYTES)).items(), path)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise FileError(f"{path} is not valid TOML: {error}.") from error


def sidecar_path(image: Path) -> Path:
    """NAME.json beside the image; NAME.JSON if only that exists."""
    usual, capitals = image.with_suffix(".json"), image.with_suffix(".JSON")
    return capitals if not usual.exists() and capitals.exists() else usual


def read_sidecar(image: Path) -> tuple[dict[str, Any], bool]:
    """The settings beside an image, and whether the image is simulated."""
    path = sidecar_path(image)
    if not path.exists():
        return {}, False
    try:
        pairs = json.loads(read_text(path, MAX_SETTINGS_BYTES), object_pairs_hook=tuple)
    except (ValueError, RecursionError) as error:
        raise FileError(f"{path} is not valid JSON: {error}.") from error
    if not isinstance(pairs, tuple):
        raise FileError(f'{path} must hold one JSON object, such as {{"black_level": 256}}.')
    simulated = any(_key(key) == "simulated" and str(value).lower() == "true" for key, value in pairs)
    return checked((pair for pair in pairs if _key(pair[0]) not in ("simulated", "capture")), path), simulated


def checked(pairs: Iterable[tuple[str, Any]], origin: Path | None = None) -> dict[str, Any]:
    """Typed values under their proper names. None means not given."""
    values: dict[str, Any] = {}
    try:
        for spelling, value in pairs:
            if (name := _key(spelling)) not in catalogue():
                close = difflib.get_close_matches(name, catalogue(), n=1)
                hint = f"Did you mean {close[0]}?" if close else "`lidhm analyze --help` lists them."
                raise SettingError(f"{spelling!r} is not a setting. {hint}")
            if name in values:
                raise SettingError(f"{name} is given twice.")
            if value is not None:
                values[name] = _value(name, value)
    except SettingError as error:
        raise SettingError(f"{origin}: {error}" if origin else str(error)) from None
    return values


def _key(spelling: str) -> str:
    return spelling.strip().lower().replace("-", "_").replace(" ", "_")


def _value(name: str, raw: Any) -> Any:
    setting = catalogue()[name]
    try:
        value = msgspec.convert(_respelt(stored.plain(raw), setting.kind), setting.annotation, strict=False)
        if value == math.inf and name != "source_mm":
            raise ValueError
    except (msgspec.ValidationError, ValueError, AttributeError):
        raise SettingError(
            f"{name} must be {_allowed(setting.kind)}, not {raw!r:.60} ({setting.description})."
        ) from None
    if name == "z_range_um" and value[0] >= value[1]:
        raise SettingError(f"z_range_um must give the lesser depth first, in µm, not {raw!r}.")
    return value


def _respelt(value: Any, kind: inspect.Type) -> Any:
    """A choice in whatever letter case, as the choice itself."""
    if isinstance(kind, inspect.VarTupleType) and isinstance(value, list):
        return [_respelt(item, kind.item_type) for item in value]
    if isinstance(kind, inspect.LiteralType) and isinstance(value, str):
        return {str(choice).lower(): choice for choice in kind.values}.get(value.strip().lower(), value)
    return value.strip() if isinstance(value, str) else value


def _allowed(kind: inspect.Type) -> str:
    match kind:
        case inspect.LiteralType():
            return "one of " + ", ".join(map(str, kind.values))
        case inspect.TupleType():
            return f"{len(kind.item_types)} values, each {_allowed(kind.item_types[0])}"
        case inspect.VarTupleType():
            return f"a list, each {_allowed(kind.item_type)}"
    assert isinstance(kind, inspect.FloatType | inspect.IntType)
    bounds = (("at least", kind.ge), ("above", kind.gt), ("at most", kind.le))
    noun = "a whole number " if isinstance(kind, inspect.IntType) else "a number "
    return noun + " and ".join(f"{words} {bound:,.10g}" for words, bound in bounds if bound is not None)
