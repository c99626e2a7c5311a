"""`lidhm.reconstruct` on small holograms of resolved objects, where the focus search is most of the work."""

import math
import os
import statistics
import subprocess
import sys
from pathlib import Path

from benchmarks.product import frame
from benchmarks.timing import heading, row

RIG = {"wavelength_nm": 650, "bandwidth_nm": 0, "pixel_um": 1.4, "source_mm": math.inf}
FRAMES = 5

# Each frame is timed on its second run, so that no release pays for plans.
_TIME_EACH = f"""
import contextlib, sys, time
from math import inf
import lidhm
for path in sys.argv[1:]:
    for _ in range(2):
        start = time.perf_counter()
        with contextlib.suppress(lidhm.LidhmError):
            lidhm.reconstruct(path, z_range_um=(400, 7000), black_level=0, **{RIG})
    print(time.perf_counter() - start)
"""


def reconstruct(folder, plankton, earlier):
    if plankton:
        paths = sorted(plankton.resolve().glob("*.jpg"))
        paths = paths[len(paths) // FRAMES // 2 :: max(1, len(paths) // FRAMES)]
    else:
        beads = {"cells_per_mm2": 0, "beads_per_mm2": 15, "bead_diameter_um": 25, "monochrome": True}
        size = {"width_px": 320, "height_px": 300}
        paths = [
            frame(folder, f"beads-{n}", seed=n, depth_um=600 + 150 * n, **beads, **size, **RIG)
            for n in range(FRAMES)
        ]

    def times(tree):
        command, tree = (
            [sys.executable, "-P", "-c", _TIME_EACH, *paths],
            os.environ | {"PYTHONPATH": str(tree)},
        )
        return list(map(float, subprocess.check_output(command, env=tree).split()))

    ours, theirs = times(Path(__file__).parents[1]), earlier and times(earlier)
    heading("Small holograms", "Work", "Median seconds", "Earlier release", "Times faster")
    row(
        f"`lidhm.reconstruct`, {len(paths)} {'real' if plankton else 'simulated'} holograms",
        statistics.median(ours),
        statistics.median(theirs) if theirs else "",
        statistics.median(old / new for old, new in zip(theirs, ours, strict=True)) if theirs else "",
    )
