"""`lidhm train`: teach the model a laboratory's own samples."""

from pathlib import Path
from typing import Any

import click

from lidhm.cli.calibrate import announce
from lidhm.cli.options import PATH, background_option, settings_options
from lidhm.cli.progress import progress_bar


@click.command("train")
@click.argument("labels", nargs=-1, type=PATH)
@click.option(
    "--enriched", multiple=True, type=PATH, help="A hologram of an enriched culture; repeat for each."
)
@click.option("--healthy", multiple=True, type=PATH, help="A hologram of the healthy donor; repeat for each.")
@click.option(
    "--calibration", metavar="FILE|NAME", help="The donor, in place of --healthy.  [default: the active one]"
)
@click.option("--out", type=PATH, metavar="FILE", help="Write to this new file, and do not make it active.")
@click.option("--name", help="What to call the new calibration.")
@background_option
@settings_options
def command(labels: tuple[Path, ...], out: Path | None, **options: Any) -> None:
    """Teach the model your own infected cells, and store the result as a new calibration.

    Each of LABELS is a cells.csv with a further column, truth, that holds infected, uninfected or nothing.
    With --enriched, the cells that differ from the donor's are taken as infected.
    """
    import lidhm

    with progress_bar() as progress:
        calibration = lidhm.train(labels, out=out, progress=progress, **options)
    announce(calibration, out)
