"""`lidhm reconstruct`: phase and amplitude, without counting anything."""

import math
from pathlib import Path
from typing import Any

import click

from lidhm.cli import BAD_INPUT, INVALID_FRAME
from lidhm.cli.options import PATH, background_option, output_folder, settings_options
from lidhm.cli.progress import progress_bar
from lidhm.core.errors import SettingError, UnusableFrameError

MAX_PLANES = 1000


@click.command("reconstruct")
@click.argument("holograms", nargs=-1, required=True, type=PATH)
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
    holograms: tuple[Path, ...], out: Path | None, stack_um: tuple[float, float, int] | None, **options: Any
) -> None:
    """Recover the phase and amplitude of any sparse sample from HOLOGRAMS (files or folders).

    Several frames, or the pages of one file, each get a folder and a row in summary.csv.

    Exits with 0 for a result, 1 for a frame that is unusable or has no clear focus, and 2 for an
    unreadable file or a wrong setting.
    """
    from lidhm.files.formats import count_frames

    depths_um = _depths_um(*stack_um) if stack_um else ()
    several = len(holograms) > 1 or holograms[0].is_dir() or count_frames(holograms[0]) > 1
    out = output_folder(out, holograms[0], "reconstruction")
    if several:
        raise click.exceptions.Exit(_many(holograms, out, depths_um, **options))
    _one(holograms[0], out, depths_um, **options)


def _one(hologram: Path, out: Path, depths_um: tuple[float, ...], **options: Any) -> None:
    from lidhm.optics.results import NoFocusError
    from lidhm.pipeline.imaging import reconstruct
    from lidhm.report.reconstruction import PAGE, headline, notes

    try:
        with progress_bar() as progress:
            found = reconstruct(hologram, out=out, stack_um=depths_um, progress=progress, **options)
    except NoFocusError as error:
        raise UnusableFrameError(f"{error} To choose it by eye, open {out / PAGE}") from error
    click.echo(f"{found.source.name}: {headline(found.focus)}.")
    for remark in (*notes(found), *found.source.assumptions):
        click.echo(f"  {remark}")
    click.echo(f"Phase and amplitude: {out}\nPage: {out / PAGE}")


def _many(
    holograms: tuple[Path, ...],
    out: Path,
    depths_um: tuple[float, ...],
    background: Path | None,
    **options: Any,
) -> int:
    from lidhm.pipeline.reconstruct_many import SUMMARY, reconstruct_many

    with progress_bar() as progress:
        outcomes = reconstruct_many(holograms, out, depths_um, background, options, progress)
    for row in outcomes:
        confidence = "" if row.focus_confidence is None else f", confidence {row.focus_confidence:.2f}"
        doubts = f", objects of doubtful phase: {row.doubtful_objects:,}" if row.doubtful_objects else ""
        click.echo(f"{row.file}: {row.reason or f'{row.focus_um:,.1f} µm{confidence}{doubts}'}")
    click.echo(f"Table: {out / SUMMARY}")
    statuses = {row.status for row in outcomes}
    return BAD_INPUT if "error" in statuses else INVALID_FRAME if "invalid" in statuses else 0


def _depths_um(low: float, high: float, count: int) -> tuple[float, ...]:
    if not (0 < low < high < math.inf and 2 <= count <= MAX_PLANES):
        raise SettingError(
            f"--stack-um takes the lesser depth in µm, the greater, and 2 to {MAX_PLANES} planes."
        )
    return tuple(low + (high - low) * plane / (count - 1) for plane in range(count))
