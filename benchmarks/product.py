"""Whole commands and Python calls, on simulated frames that nothing was tuned to."""

import itertools
import shutil
import statistics
import sys
import time
from functools import partial
from unittest import mock

import lidhm
from benchmarks.timing import LIDHM, heading, in_turns, row, run, seconds
from lidhm.core.home import cache_folder
from lidhm.files.images import write_hologram
from lidhm.optics import fft, tiles
from lidhm.simulation import Scene, simulate

SMALL = {"width_px": 1282, "height_px": 962}  # a tenth of a full frame's pixels
BATCH = 20
_numbers = itertools.count()


def frame(folder, name, **traits):
    if not (path := folder / f"{name}.png").exists():
        made = simulate(Scene(**traits))
        write_hologram(path, made.pixels, made.sidecar)
    return path


def fresh(folder):
    return folder / f"out-{next(_numbers)}"


def prepared(folder):
    """A full frame and a small one of infected blood, and an active calibration."""
    if not (folder / "donor.png").exists():
        lidhm.calibrate(frame(folder, "donor", seed=7002))
    infected = {"schizonts_pct": 2, "depth_um": 1070, "tilt_um_per_mm": (3, 2)}
    return frame(folder, "full", seed=7003, **infected), frame(
        folder, "small", seed=7004, **infected, **SMALL
    )


def analyze(folder, *arguments):
    return run(LIDHM, "analyze", *arguments, "--out", fresh(folder))


def whole(folder, plain):
    full, _ = prepared(folder)
    rivals = {
        "Default method": lambda: analyze(folder, full),
        "Paper's method": lambda: analyze(folder, full, "--method", "paper"),
    }
    if plain:
        run(sys.executable, plain, "calibrate", folder / "donor.png", "--out", limits := fresh(folder))
        rivals["Plain script"] = lambda: run(
            sys.executable, plain, "analyze", full, "--calibration", limits, "--out", fresh(folder)
        )
    rounds = [[rival() for rival in rivals.values()] for _ in range(4)][1:]
    heading(
        "A full frame, whole process", "Program", "Seconds", "Peak MB", "Times faster than the plain script"
    )
    for number, name in enumerate(rivals):
        ratio = statistics.median(taken[-1][0] / taken[number][0] for taken in rounds) if plain else ""
        row(
            name,
            statistics.median(taken[number][0] for taken in rounds),
            round(max(taken[number][1] for taken in rounds)),
            ratio,
        )
    shutil.rmtree(cache_folder())
    cold_s, cold_mb = analyze(folder, full)
    row("Default method, no cached plans", cold_s, round(cold_mb), "")


def scale(folder):
    full, small = prepared(folder)
    sparse, dense = (
        frame(folder, f"cells-{n}", seed=7005, cells_per_mm2=n, width_px=2028, height_px=1520)
        for n in (150, 1500)
    )
    heading("Scale", "Work", "Seconds", "Beside", "Seconds", "Ratio")

    def compare(name, work, other, beside):
        ours, theirs = in_turns([work, beside], 3)
        row(name, ours, other, theirs, ours / theirs)

    help_s, numpy_s = (
        statistics.median(run(*command)[0] for _ in range(9))
        for command in ((LIDHM, "--help"), (sys.executable, "-c", "import numpy"))
    )
    row("`lidhm --help`", help_s, "`import numpy`", numpy_s, help_s / numpy_s)
    compare("Ten times the pixels", lambda: lidhm.analyze(full), "1282 × 962", lambda: lidhm.analyze(small))
    compare(
        "Ten times the cells", lambda: lidhm.analyze(dense), "150 cells/mm²", lambda: lidhm.analyze(sparse)
    )


def batch(folder):
    prepared(folder)
    made, paths = (
        simulate(Scene(seed=7006, schizonts_pct=1)),
        [folder / f"copy-{n}.png" for n in range(BATCH)],
    )
    for path in paths:
        made.pixels[0, 0] += 1  # so that no stored result can answer for it
        write_hologram(path, made.pixels, made.sidecar)
    heading("Many full frames", "Work", "Seconds", "Peak MB")
    separate = [analyze(folder, path) for path in paths]
    row(f"{BATCH} commands", sum(taken for taken, _ in separate), round(max(peak for _, peak in separate)))
    for name, chosen in (
        ("4 in one command", paths[:4]),
        (f"{BATCH} in one command", paths),
        ("The same again", paths),
    ):
        taken, peak = run(LIDHM, "analyze", *chosen, "--out", folder / f"batch-{len(chosen)}")
        row(name, taken, round(peak))


def features(folder):
    """Each command and call once, after the plans are cached."""
    full, small = prepared(folder)
    donors = folder / "donor.png", frame(folder, "donor-small", seed=7007, cells_per_mm2=700, **SMALL)
    cultures = [
        frame(folder, f"culture-{n}", seed=7008, schizonts_pct=90, **size)
        for n, size in enumerate(({}, SMALL))
    ]
    heading(
        "Other features, in seconds",
        "Feature",
        "Command, small",
        "Command, full",
        "Python, small",
        "Python, full",
    )
    for name, inputs, arguments, call in (
        ("`analyze`", (full, small), ["analyze"], lidhm.analyze),
        (
            "`analyze --figures`",
            (full, small),
            ["analyze", "--figures"],
            partial(lidhm.analyze, figures=True),
        ),
        ("`calibrate`", donors, ["calibrate"], lidhm.calibrate),
        ("`reconstruct`", (full, small), ["reconstruct"], lidhm.reconstruct),
        (
            "`reconstruct`, 5 planes",
            (full, small),
            ["reconstruct", "--stack-um", "1000", "1100", "5"],
            partial(lidhm.reconstruct, stack_um=range(1000, 1101, 25)),
        ),
        (
            "`train`",
            cultures,
            ["train", "--enriched"],
            lambda path, out: lidhm.train(enriched=[path], out=out),
        ),
    ):
        calls = [seconds(partial(call, path, out=fresh(folder))) for path in inputs[::-1]]
        row(name, *(run(LIDHM, *arguments, path, "--out", fresh(folder))[0] for path in inputs[::-1]), *calls)


def floor(folder):
    """The share of an analysis's processor time that FFTW itself takes."""
    full, _ = prepared(folder)
    inside, plan = [], fft._plan

    def timed_plan(*arguments, **options):
        execute = plan(*arguments, **options)

        def timed():
            start = time.thread_time()
            execute()
            inside.append(time.thread_time() - start)

        return timed

    heading("FFTW's share of a full frame, from file to report", "Method", "Processor seconds", "In FFTW")
    tiles.set_threads(1)  # a new thread, which makes new plans
    with mock.patch.object(fft, "_plan", timed_plan):
        for method in ("default", "paper"):
            for _ in range(2):
                inside.clear()
                start = time.process_time()
                lidhm.analyze(full, out=fresh(folder), method=method)
            taken = time.process_time() - start
            row(method, taken, f"{sum(inside) / taken:.0%}")
