"""`lidhm capture`."""

from functools import partial
from typing import Any

import click

from lidhm.cli import INVALID_FRAME
from lidhm.cli.progress import progress_bar


@click.command("capture")
@click.option("--sample-id", default="", metavar="TEXT", help="What the sample is called in the records.")
@click.option("--operator", default="", metavar="TEXT", help="Who captured it.")
@click.option("--calibration", metavar="NAME", help="A stored calibration, in place of the one in use.")
@click.option(
    "--add-to",
    type=click.IntRange(1, 2**62),
    metavar="RECORD",
    help="Pool it into this record as a further field.",
)
@click.option("--simulate", is_flag=True, help="Use a simulated camera and LED.")
@click.option(
    "--slide",
    metavar="NAME",
    help="With --simulate: healthy (the default), infected, crenated, crowded or blank.",
)
def command(simulate: bool, slide: str | None, **asked: Any) -> None:
    """Take a hologram with the camera, store it in the records and analyse it."""
    from lidhm.instrument.microscope import SimulatedMicroscope
    from lidhm.report import summary
    from lidhm.station.intake import Order
    from lidhm.station.station import open_station

    if slide and not simulate:
        raise click.UsageError("--slide needs --simulate.")
    order = Order(**asked)
    with open_station(simulate=simulate) as station, progress_bar() as progress:
        for notice in station.notices:
            click.echo(notice, err=True)
        if slide and isinstance(station.camera.microscope, SimulatedMicroscope):
            station.camera.call(partial(station.camera.microscope.load_slide, slide))
        number, request = station.take(order, progress)
        result = station.analyse(number, request, progress)
        assert result
        folder = station.records.shelf.folder(number)
    click.echo(f"{summary.as_text(result).rstrip()}\n\nStored as record {number}, in {folder}")
    if result.status == "invalid":
        raise click.exceptions.Exit(INVALID_FRAME)
