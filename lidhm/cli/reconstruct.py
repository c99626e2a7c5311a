"""`lidhm reconstruct`: phase and amplitude, without counting anything."""

import math
from pathlib import Path
from typing import Any

import click

from lidhm.cli.options import PATH, background_option, output_folder, settings_options
from lidhm.cli.progress import progress_bar
from lidhm.core.errors import SettingError

MAX_PLANES = 1000


@click.command("reconstruct")
@click.argument("hologram", type=PATH)
@click.option("--out", type=PATH, metavar="DIR", help="Where to write.  [default: a new folder here]")
@click.option(
    "--stack-um",
    type=(float, float, int),
    metavar="LOW HIGH COUNT",
    help="Also write the field at COUNT depths from LOW to HIGH, in µm.",
)
@background_option
@settings_options
def command(
    hologram: Path, out: Path | None, stack_um: tuple[float, float, int] | None, **options: Any
) -> None:
    """Recover the phase and amplitude of any sparse sample from its HOLOGRAM.

    Each page of a multi-page file gets a folder of its own.
    """
    import lidhm
    from lidhm.files.formats import count_frames
    from lidhm.files.images import read_holograms

    depths_um = _depths_um(*stack_um) if stack_um else ()
    pages, background = count_frames(hologram), options.pop("background")
    out = output_folder(out, hologram, "reconstruction")
    for page, frame in enumerate(read_holograms(hologram, options, background), 1):
        folder = out if pages == 1 else out / f"page-{page:0{len(str(pages))}}"
        with progress_bar() as progress:
            found = lidhm.reconstruct(frame, out=folder, stack_um=depths_um, progress=progress)
        click.echo(f"{frame.source.name}: in focus at {found.focus.depth_um:,.1f} µm.")
        for assumption in frame.source.assumptions:
            click.echo(f"  {assumption}")
        click.echo(f"Phase, amplitude and preview: {folder}")


def _depths_um(low: float, high: float, count: int) -> tuple[float, ...]:
    if not (0 < low < high < math.inf and 2 <= count <= MAX_PLANES):
        raise SettingError(
            f"--stack-um takes the lesser depth in µm, the greater, and 2 to {MAX_PLANES} planes."
        )
    return tuple(low + (high - low) * plane / (count - 1) for plane in range(count))
