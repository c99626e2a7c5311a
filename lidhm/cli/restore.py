"""`lidhm restore`."""

from pathlib import Path

import click

from lidhm.cli.options import PATH
from lidhm.cli.progress import progress_bar


@click.command("restore")
@click.argument("source", type=PATH, metavar="FILE.zip")
@click.option("--replace", is_flag=True, help="Set aside the records and calibrations that are here already.")
def command(source: Path, replace: bool) -> None:
    """Bring back what `lidhm backup` saved. Stop the service first."""
    from lidhm.records.restore import restore
    from lidhm.report.wording import count

    with progress_bar() as progress:
        backup, aside, dropped = restore(source, replace=replace, progress=progress)
    click.echo(f"Restored {count(backup.records, 'record')} from the backup of {backup.created[:10]}.")
    if dropped:
        click.echo(f"These are not in the backup, and no longer apply: {', '.join(dropped)}.")
    if aside:
        click.echo(f"What it replaced is in {aside}")
