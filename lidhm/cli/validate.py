"""`lidhm validate`: both methods' accuracy on simulated blood."""

from pathlib import Path

import click

from lidhm.cli.options import PATH, output_folder
from lidhm.cli.progress import progress_bar


@click.command("validate")
@click.option("--out", type=PATH, metavar="DIR", help="Where to write.  [default: a new folder here]")
@click.option(
    "--seed", type=click.IntRange(1, 999), default=1, show_default=True, help="Chooses the samples."
)
@click.option("--jobs", type=click.IntRange(1, 256), default=2, show_default=True, help="Frames at once.")
@click.option("--quick", is_flag=True, help="A few small frames, only to see that the study runs.")
def command(out: Path | None, seed: int, jobs: int, quick: bool) -> None:
    """Simulate some 450 frames, judge them by both methods, and write tables and plots.

    This takes about five minutes on two cores. It says nothing about real blood.
    """
    from lidhm.files.output import staged
    from lidhm.study import plan, summary, validation

    out, samples = output_folder(out, Path("lidhm"), "validation"), list(plan.samples(seed, quick))
    with progress_bar() as progress:
        runs = list(validation.judge_all(samples, validation.observe_all(samples, jobs, progress)))
    with staged(out) as scratch:
        click.echo(summary.write(runs, scratch))
    click.echo(f"All of this is simulated. Tables and plots: {out}")
