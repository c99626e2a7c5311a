"""`lidhm backup`."""

from pathlib import Path

import click

from lidhm.cli.options import PATH
from lidhm.cli.progress import progress_bar


@click.command("backup")
@click.argument("target", type=PATH, metavar="FILE.zip|FOLDER")
def command(target: Path) -> None:
    """Copy the records, frames, calibrations and settings into one ZIP file.

    In a folder, the file is named by the date and time. The service can go on running.
    """
    from lidhm.records.backup import back_up
    from lidhm.records.model import stamp
    from lidhm.report.wording import count

    if target.is_dir():
        target /= f"lidhm-backup-{stamp()}.zip"
    with progress_bar() as progress:
        backup = back_up(target, progress)
    click.echo(f"Backed up {count(backup.records, 'record')}, the calibrations and the settings to {target}")
    if backup.incomplete:
        numbers = ", ".join(map(str, backup.incomplete))
        click.echo(
            f"These records had already lost a frame, which the backup lacks too: {numbers}.", err=True
        )
