"""`lidhm simulate`. Its options are made from `Scene` itself."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click
from msgspec import structs

from lidhm.cli.options import PATH
from lidhm.core.errors import FileError
from lidhm.simulation.scene import Scene

_SHAPES: dict[type, dict[str, Any]] = {
    bool: {"is_flag": True},
    float: {"type": float, "metavar": "N"},
    tuple: {"type": float, "nargs": 2, "metavar": "X Y"},
}


def _scene_options(function: Callable[..., Any]) -> Callable[..., Any]:
    for field in reversed(structs.fields(Scene)):
        function = click.option(
            f"--{field.name.replace('_', '-')}",
            default=field.default,
            show_default=True,
            help=f"{get_args(field.type)[-1].description}.",
            **_SHAPES.get(type(field.default), {"type": int, "metavar": "N"}),
        )(function)
    return function


@click.command("simulate")
@click.argument("out", type=PATH, metavar="OUT.png")
@_scene_options
def command(out: Path, **fields: Any) -> None:
    """Make a hologram whose truth is known.

    Writes the image (.png, .tif or .npy), its sidecar OUT.json, and OUT.truth.csv with a row for each object.
    """
    from lidhm.files.images import write_hologram
    from lidhm.files.output import write_atomic
    from lidhm.files.settings import read_sidecar
    from lidhm.files.tables import csv_text
    from lidhm.simulation.frame import TRUTH, simulate

    for path in (out, out.parent / f"{out.stem}.json"):
        if path.is_file() and not read_sidecar(out)[1]:
            raise FileError(f"{path} is in the way, and is not from a simulation. Choose another name.")
    simulation = simulate(Scene(**fields))
    truth, table = simulation.truth, out.parent / f"{out.stem}.truth.csv"
    write_hologram(out, simulation.pixels, simulation.sidecar)
    write_atomic(table, csv_text({name: truth[name] for name in TRUTH.names or ()}).encode())
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in Counter(truth["kind"]).most_common())
    click.echo(f"Simulated {out}: {kinds or 'a blank frame'}.\nThe truth is in {table}.")
