"""`lidhm doctor`."""

import time
from collections.abc import Iterator

import click

from lidhm.instrument.doctor import BUTTON_WAIT_S, Finding, examine

_COLOURS = {"ok": "green", "fix": "red", "skip": "yellow"}


@click.command()
@click.option(
    "--simulate", is_flag=True, help="Check the simulated camera and LED in place of the real ones."
)
@click.option("--button", is_flag=True, help="Also wait for a press of the physical button.")
@click.option("--time", "timed", is_flag=True, help="Also time an analysis, and choose the faster FFT.")
def command(simulate: bool, button: bool, timed: bool) -> None:
    """Check this device, and say what to fix. Exits with 1 if anything needs fixing."""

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
    raise click.exceptions.Exit(1 if faults else 0)


def _show(finding: Finding) -> str:
    state = click.style(f"{finding.state:<4}", _COLOURS[finding.state], bold=True)
    click.echo(f"{state}  {finding.name:<17}  {finding.found}")
    if finding.remedy:
        click.echo(f"{'':25}{finding.remedy}")
    return finding.state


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
