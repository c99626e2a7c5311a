"""Whole commands and Python calls, on simulated frames that nothing was tuned to."""

import csv
import importlib.util
import itertools
import json
import shutil
import statistics
import sys
import time
from functools import cache, partial
from unittest import mock

import numpy as np

import lidhm
from benchmarks.service import Client
from benchmarks.timing import LIDHM, heading, row, run, seconds
from lidhm.core.home import cache_folder
from lidhm.files.images import read_holograms, write_hologram
from lidhm.optics import fft, tiles
from lidhm.rig.check import check_rig
from lidhm.simulation import Scene, simulate
from tests.web.service import serving

FULL = {"width_px": 4056, "height_px": 3040}
SMALL = {"width_px": 1282, "height_px": 962}  # a tenth of a full frame's pixels
BATCH = 20
CROWDED_PER_MM2 = 1500  # 43,000 cells in a full frame
_numbers = itertools.count()


def frame(folder, name, **traits):
    if not (path := folder / f"{name}.png").exists():
        made = simulate(Scene(**FULL | traits))
        write_hologram(path, made.pixels, made.sidecar)
    return path


def fresh(folder):
    return folder / f"out-{next(_numbers)}"


@cache
def prepared(folder):
    """A full frame and a small one of infected blood, and an active calibration."""
    lidhm.calibrate(frame(folder, "donor", seed=7002))
    infected = {"schizonts_pct": 2, "depth_um": 1070, "tilt_um_per_mm": (3, 2)}
    full = frame(folder, "full", seed=7003, cells_per_mm2=290, **infected)
    return full, frame(folder, "small", seed=7004, **infected, **SMALL)


@cache
def single_s(folder):
    """One `lidhm analyze` of the full frame, against which others are held."""
    return statistics.median(analyze(folder, prepared(folder)[0])[0] for _ in range(3))


def analyze(folder, *arguments):
    return run(LIDHM, "analyze", *arguments, "--out", fresh(folder))


def whole(folder, plain):
    """Whole processes, in turns, so that each ratio is of neighbours in time."""
    (full, _), donor = prepared(folder), folder / "donor.png"
    crowded = frame(folder, "crowded", seed=7005, cells_per_mm2=CROWDED_PER_MM2)

    def first():
        shutil.rmtree(cache_folder(), ignore_errors=True)
        return analyze(folder, full)

    works = {
        "default": lambda: analyze(folder, full),
        "paper": lambda: analyze(folder, full, "--method", "paper"),
        "crowded": lambda: analyze(folder, crowded),
        "figures": lambda: analyze(folder, full, "--figures"),
        "donor": lambda: analyze(folder, donor),
        "calibrate": lambda: run(LIDHM, "calibrate", donor, "--out", fresh(folder)),
        "first": first,
    }
    if plain:
        run(sys.executable, plain, "calibrate", folder / "small.png", "--out", limits := fresh(folder))
        works["plain"] = lambda: run(
            sys.executable, plain, "analyze", full, "--calibration", limits, "--out", fresh(folder)
        )
    works["figures"]()  # Matplotlib lists the fonts once
    rounds = [{name: work() for name, work in works.items()} for _ in range(5)]

    def compare(title, name, other_title, other, faster=False):
        ratio = statistics.median(taken[name][0] / taken[other][0] for taken in rounds)
        ours, theirs = (statistics.median(taken[each][0] for taken in rounds) for each in (name, other))
        peak_mb = round(max(taken[name][1] for taken in rounds))
        row(title, ours, peak_mb, other_title, theirs, f"{1 / ratio:.3g} times faster" if faster else ratio)

    heading("A full frame, whole process", "Work", "Seconds", "Peak MB", "Beside", "Seconds", "Ratio")
    if plain:
        compare("`analyze`", "default", "The plain script", "plain", faster=True)
        compare("`analyze --method paper`", "paper", "The plain script", "plain", faster=True)
    else:
        compare("`analyze --method paper`", "paper", "`analyze`", "default")
    compare("43,000 cells", "crowded", "8,400 cells", "default")
    compare("`calibrate`", "calibrate", "`analyze` of the same frame", "donor")
    compare("`analyze --figures`", "figures", "`analyze`", "default")
    compare("The first run on a machine", "first", "A later one", "default")

    run(LIDHM, "analyze", crowded, "--out", out := fresh(folder))
    heading("What a crowded frame leaves", "File", "MB", "Seconds to open")
    table, report = out / "cells.csv", out / "report.html"
    read = partial(seconds, lambda: list(csv.reader(table.read_text("utf-8").splitlines())))
    row("`cells.csv`, with Python's `csv`", table.stat().st_size / 1e6, read())
    row("`report.html`, in Chromium", report.stat().st_size / 1e6, _opening_s(report))


def _opening_s(page_path):
    if not (shutil.which("chromium") and importlib.util.find_spec("playwright")):
        return "needs Chromium and Playwright"
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        return seconds(lambda: page.goto(page_path.as_uri()))


def batch(folder):
    hologram = next(read_holograms(full := prepared(folder)[0], {}))
    sidecar, paths = json.loads(full.with_suffix(".json").read_bytes()), []
    for number in range(BATCH):
        pixels = hologram.pixels.copy()
        pixels[0, number] += 1  # so that no stored result can answer for it
        write_hologram(path := folder / f"copy-{number}.png", pixels, sidecar)
        paths.append(path)
    heading("Many full frames", "Work", "Seconds", "Peak MB", "Each frame, over a single command")
    for name in (f"{BATCH} in one command", "The same again"):
        taken, peak = run(LIDHM, "analyze", *paths, "--out", folder / "batch")
        row(name, taken, round(peak), taken / BATCH / single_s(folder))


def screen(folder):
    """Captures by the simulated instrument once it is warm, polled every 10 ms."""
    (home := folder / "instrument").mkdir()
    (home / "instrument.toml").write_text(f"simulated_size_px = {list(FULL.values())}\n")
    with serving(home) as (_, address):
        api = Client(address).settled()

        def after_exposure_s(path):
            seen = []
            api.run(path, lambda job: seen.append((time.perf_counter(), job["stage"])))
            return seen[-1][0] - next(when for when, stage in seen if stage == "Averaging the frames")

        answer_s = statistics.median(after_exposure_s("captures") for _ in range(3))
        rig_s = after_exposure_s("device/rig-check")
        again_s = seconds(lambda: api.run("records/1/analysis"))
    taken = next(home.glob("records/samples/*/field-1/frame.tif"))
    command_s = statistics.median(analyze(folder, taken)[0] for _ in range(3))
    heading("On the instrument, a full frame", "Work", "Seconds", "Over `lidhm analyze` of that frame")
    row("From the last exposure to the stored result", answer_s, answer_s / command_s)
    row("Analyse again", again_s, again_s / command_s)
    row("From the last exposure to the rig check's grades", rig_s, rig_s / command_s)


def features(folder):
    """Each command and call once."""
    frames = prepared(folder)[::-1]
    depths_um = range(1000, 1101, 25)
    heading(
        "Other features, in seconds",
        "Feature",
        "Command, small",
        "Command, full",
        "Python, small",
        "Python, full",
    )
    for name, arguments, call in (
        ("`analyze`", ["analyze"], lidhm.analyze),
        ("`reconstruct`", ["reconstruct"], lidhm.reconstruct),
        (
            "`reconstruct`, 5 planes",
            ["reconstruct", "--stack-um", "1000", "1100", "5"],
            partial(lidhm.reconstruct, stack_um=depths_um),
        ),
        ("The rig check", ["doctor"], lambda path, out: check_rig(lidhm.read_hologram(path))),
        ("`find_focus`", None, lambda path, out: lidhm.find_focus(path)),
        ("`refocus`", None, lambda path, out: lidhm.refocus(path, 1070)),
    ):
        call(frames[0], out=fresh(folder))
        out = ["--out", fresh(folder)] if arguments and arguments != ["doctor"] else []
        commands = [run(LIDHM, *arguments, path, *out)[0] if arguments else "" for path in frames]
        row(name, *commands, *(seconds(partial(call, path, out=fresh(folder))) for path in frames))


def assay(folder):
    """Sheets of doses in duplicate, a small frame for each well. The second run only fits and draws."""
    prepared(folder)
    doses_nm = (0, 3, 6, 12, 25, 50, 100, 200)
    wells = [
        frame(folder, f"well-{n}", seed=7100 + n, schizonts_pct=8 / (1 + (dose / 30) ** 2), **SMALL)
        for n, dose in enumerate(doses_nm * 2)
    ]
    heading("Drug assays, in seconds", "Sheet", "Command", "The same again", "Python")
    for drugs in (1, 6):
        lines = ["file,sample,drug,dose_nM"]
        for drug, (well, dose) in itertools.product(range(drugs), zip(wells, doses_nm * 2, strict=True)):
            for suffix in (".png", ".json"):
                shutil.copy(well.with_suffix(suffix), folder / f"{drug}-{well.stem}{suffix}")
            lines.append(f"{drug}-{well.name},{drug}-{well.stem},Drug {drug},{dose}")
        (sheet := folder / "sheet.csv").write_text("\n".join(lines))
        command = partial(run, LIDHM, "analyze", "--samples", sheet, "--out", fresh(folder))
        call = partial(lidhm.analyze_many, [], fresh(folder), samples=sheet)
        row(f"{len(lines) - 1} wells", command()[0], command()[0], seconds(call))


def floor(folder):
    """What this method cannot do without: starting, decoding, and the transforms with one pass each."""
    full, _ = prepared(folder)
    crowded = frame(folder, "crowded", seed=7005, cells_per_mm2=CROWDED_PER_MM2)
    spent, plan = [], fft._plan

    def timed_plan(source, target, *arguments, **options):
        execute, ones = plan(source, target, *arguments, **options), np.ones_like(target)

        def timed():
            spent.append((seconds(execute), seconds(partial(np.multiply, target, ones, out=target))))

        return timed

    decode = "import imagecodecs, sys; imagecodecs.png_decode(open(sys.argv[1], 'rb').read())"
    heading(
        "The floor of a full frame, in seconds",
        "Work",
        "Start and decode",
        "Transforms, on one core",
        "A pass after each",
        "Floor",
        "Command",
    )
    tiles.set_threads(1)  # a new thread, which makes new workspaces
    with mock.patch.object(fft, "_plan", timed_plan):
        for title, path, method in (
            ("`analyze`", full, "default"),
            ("`analyze --method paper`", full, "paper"),
            ("43,000 cells", crowded, "default"),
        ):
            for _ in range(2):
                spent.clear()
                lidhm.analyze(path, method=method)
            transforms_s, passes_s = np.sum(spent, axis=0).tolist()
            start_s, command_s = np.median(
                [
                    (run(sys.executable, "-c", decode, path)[0], analyze(folder, path, "--method", method)[0])
                    for _ in range(5)
                ],
                axis=0,
            ).tolist()
            least_s = start_s + (transforms_s + passes_s) / tiles.CORES
            row(title, start_s, transforms_s, passes_s, least_s, command_s)
