"""Options that several commands share. Those for the settings are made from `Settings` itself."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click
from msgspec import inspect

from lidhm.files.output import check_writable, numbered
from lidhm.files.settings import OPTICS, Setting, catalogue

PATH = click.Path(path_type=Path, readable=False)  # the readers explain a bad path in one line

_METAVARS = {"z_range_um": "LOW HIGH", "roi": "X Y WIDTH HEIGHT"}

background_option = click.option(
    "--background", type=PATH, metavar="FILE", help="A blank frame, taken with no sample, to divide by."
)


def output_folder(given: Path | None, source: Path, kind: str) -> Path:
    """The folder given, else a new one here that is named after the source. Fails if it is not writable."""
    names = map(Path, numbered(f"{source.resolve().stem[:100]}-{kind}"))
    folder = given or next(name for name in names if not name.exists())
    check_writable(folder)
    return folder


def settings_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add `--rig` and an option for each setting. Only those given reach the function, as `**options`."""
    return _with_options(function, list(catalogue()))


def rig_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """As `settings_options`, but only for the rig, its sensor and where to look."""
    return _with_options(function, [*OPTICS, "bayer", "black_level", "white_level", "z_range_um", "roi"])


def _with_options(function: Callable[..., Any], names: list[str]) -> Callable[..., Any]:
    @wraps(function)
    def with_given(*args: Any, **values: Any) -> Any:
        unset = {name for name in (*names, "rig") if values[name] in (None, ())}
        return function(*args, **{name: value for name, value in values.items() if name not in unset})

    command: Callable[..., Any] = with_given
    for name in reversed(names):
        command = _option(name, catalogue()[name])(command)
    rig_help = "A rig profile in TOML, in place of rig.toml in the settings folder."
    return click.option("--rig", type=PATH, metavar="FILE", help=rig_help)(command)


def _option(name: str, setting: Setting) -> Callable[..., Any]:
    kind, text = setting.kind, setting.description
    shape: dict[str, Any] = {}
    if isinstance(kind, inspect.TupleType):
        shape, kind = {"nargs": len(kind.item_types)}, kind.item_types[0]
    elif isinstance(kind, inspect.VarTupleType):
        kind, shape, text = kind.item_type, {"multiple": True}, f"{text}; repeat the option for each"
    if isinstance(kind, inspect.LiteralType):
        choices = [str(value) for value in kind.values]
        shape |= {"type": click.Choice(choices, case_sensitive=False), "metavar": "|".join(choices)}
    else:
        shape |= {
            "type": int if isinstance(kind, inspect.IntType) else float,
            "metavar": _METAVARS.get(name, "N"),
        }
    default = "" if setting.default is None else f"  [default: {_shown(setting.default)}]"
    return click.option(f"--{name.replace('_', '-')}", help=f"{text}.{default}", **shape)


def _shown(value: Any) -> str:
    if isinstance(value, tuple):
        return " ".join(map(_shown, value))
    return f"{value:g}" if isinstance(value, float) else str(value)
