"""`lidhm calibrations`: list, show and choose."""

import click

from lidhm.core.errors import CalibrationError

_NONE_YET = "`lidhm calibrate DONOR.png` makes one."


@click.group("calibrations", invoke_without_command=True)
@click.pass_context
def command(context: click.Context) -> None:
    """List, show and choose the stored calibrations."""
    if context.invoked_subcommand is None:
        context.invoke(list_all)


@command.command("list")
def list_all() -> None:
    """List them, oldest first. A star marks the active one."""
    from lidhm.calibration import store as calibrations
    from lidhm.report import wording

    (found, problems), active = calibrations.survey(), calibrations.active_name()
    for calibration in found:
        mark = "*" if calibration.name == active else " "
        limit = "; refused, for --method paper only" if calibration.refusals else ""
        click.echo(f"{mark} {wording.calibration_used(calibration)}{limit}")
    for problem in problems:
        click.echo(problem, err=True)
    click.echo(f"Folder: {calibrations.folder()}" if found else f"No calibration is stored. {_NONE_YET}")


@command.command()
@click.argument("name", required=False)
def show(name: str | None) -> None:
    """Describe one by NAME or file, or else the active one."""
    from lidhm.calibration import store as calibrations
    from lidhm.report.calibration import as_text

    calibration = calibrations.load(name) if name else calibrations.active()
    if calibration is None:
        raise CalibrationError(f"No calibration is active. {_NONE_YET}")
    click.echo(as_text(calibration).rstrip())


@command.command()
@click.argument("name")
def use(name: str) -> None:
    """Make NAME the active one. A file is stored first."""
    from lidhm.calibration import store as calibrations

    calibration = calibrations.load(name)
    if calibration not in calibrations.stored():
        calibration = calibrations.store(calibration)
    calibrations.activate(calibration.name)
    limit = " Its donor was refused, so it serves --method paper only." if calibration.refusals else ""
    click.echo(f"{calibration.name} is now the active calibration.{limit}")
