"""`lidhm doctor`: check this device, or the rig that took a hologram."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from lidhm.cli.options import PATH, background_option, rig_options
from lidhm.cli.progress import progress_bar
from lidhm.core.errors import FileError
from lidhm.instrument.doctor import BUTTON_WAIT_S, Finding, examine

_COLOURS = {"ok": "green", "good": "green", "fix": "red", "poor": "red", "skip": "yellow", "fair": "yellow"}


@click.command()
@click.argument("hologram", required=False, type=PATH)
@click.option(
    "--simulate", is_flag=True, help="Check the simulated camera and LED in place of the real ones."
)
@click.option("--button", is_flag=True, help="Also wait for a press of the physical button.")
@click.option("--time", "timed", is_flag=True, help="Also time an analysis, and choose the faster FFT.")
@click.option(
    "--mch-pg", type=float, metavar="N", help="The donor's mean cell haemoglobin, to measure glare."
)
@click.option(
    "--write-rig", is_flag=True, help="Put the bandwidth and depth that were measured in the profile."
)
@click.option("--json", "as_json", is_flag=True, help="Print the rig's report as JSON.")
@background_option
@rig_options
def command(hologram: Path | None, simulate: bool, button: bool, timed: bool, **options: Any) -> None:
    """Check this device, or measure the rig that took HOLOGRAM, and say what to fix.

    HOLOGRAM is a frame of dilute healthy blood. --simulate, --button and --time are for the device, and
    the other options for a hologram. Exits with 1 if anything needs fixing.
    """
    if hologram and (simulate or button or timed):
        raise click.UsageError("--simulate, --button and --time check the device. Give them no hologram.")
    if not hologram and any(value not in (None, False) for value in options.values()):
        raise click.UsageError("These options describe a hologram. Name one of dilute healthy blood.")
    faulty = _check_rig(hologram, **options) if hologram else _check_device(simulate, button, timed)
    raise click.exceptions.Exit(1 if faulty else 0)


def _check_device(simulate: bool, button: bool, timed: bool) -> bool:
    def ask_for_press() -> None:
        click.echo(f"Press the button within {BUTTON_WAIT_S} seconds.")

    states = [
        _show(found) for found in examine(simulate=simulate, ask_for_press=ask_for_press if button else None)
    ]
    if timed:
        for finding in _timings():
            _show(finding)
    faults, skipped = states.count("fix"), states.count("skip")
    click.echo(f"\n{faults or 'Nothing'} to fix" + (f", {skipped} not checked." if skipped else "."))
    return faults > 0


def _check_rig(
    path: Path, mch_pg: float | None, write_rig: bool, as_json: bool, background: Path | None, **options: Any
) -> bool:
    from lidhm.files import formats, stored
    from lidhm.files.images import read_holograms
    from lidhm.rig import profile
    from lidhm.rig.check import check_rig

    if formats.count_frames(path) > 1:
        raise FileError(f"{path} holds several frames. Save one of them as a file of its own.")
    rig = options.get("rig")
    is_new = write_rig and rig and not rig.exists()
    (hologram,) = read_holograms(path, options | {"rig": {}} if is_new else options, background)
    with progress_bar() as progress:
        report = check_rig(hologram, mch_pg, progress)
    if as_json:
        click.echo(stored.encode(report), nl=False)
    else:
        for reading in report.readings:
            _line(reading.grade.ljust(7), reading.name.ljust(14), reading.found, reading.advice)
        click.echo(f"\n{report.summary}\n")
        for note in report.notes:
            click.echo(f"- {note}")
    if write_rig:
        written, earlier = profile.write(report, rig, options)
        kept = f", and the earlier one is kept as {earlier.name}" if earlier else ""
        click.echo(f"The profile is in {written}{kept}. Calibrate again with it.", err=as_json)
    return report.needs_fixing


def _show(finding: Finding) -> str:
    _line(finding.state.ljust(4), finding.name.ljust(17), finding.found, finding.remedy)
    return finding.state


def _line(grade: str, name: str, found: str, advice: str) -> None:
    click.echo(f"{click.style(grade, _COLOURS.get(grade.strip()), bold=True)}  {name}  {found}")
    if advice:
        click.echo(" " * len(f"{grade}  {name}  ") + advice)


def _timings() -> Iterator[Finding]:
    from lidhm.instrument import device
    from lidhm.optics import fft
    from lidhm.pipeline.measure import measure
    from lidhm.simulation import Scene, simulate

    seconds = fft.choose_fastest()
    times = ", ".join(f"{library} {1000 * taken:.1f} ms" for library, taken in seconds.items())
    yield Finding("FFT", "ok", f"{times}; {min(seconds, key=seconds.__getitem__)} will be used")

    hologram = simulate(Scene(width_px=1024, height_px=1024)).hologram()
    measure(hologram)  # the first run plans its transforms
    start = time.perf_counter()
    measure(hologram)
    found = f"{time.perf_counter() - start:.2f} s for a simulated 1024 × 1024 frame, a twelfth of a full one"
    yield Finding("Analysis", "ok", found, " ".join(device.health().warnings))
