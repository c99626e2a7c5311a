"""`make bench`: every timing in docs/performance.md, as Markdown. Linux only. Run it on a quiet machine."""

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import lidhm
from benchmarks import product, small

GROUPS = ("whole", "batch", "screen", "small", "peers", "features", "assay", "floor")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("groups", nargs="*", default=GROUPS, help=", ".join(GROUPS))
parser.add_argument("--plain", type=Path, help="the source paper's method as a plain script, to time beside")
parser.add_argument("--earlier", type=Path, help="the tree of an earlier release, to reconstruct beside")
parser.add_argument("--plankton", type=Path, help="a folder of Holo2's holograms, in place of simulated ones")
arguments = parser.parse_args()

compileall.compile_dir(Path(lidhm.__file__).parent, quiet=1)  # as pip does when it installs
start = time.perf_counter()
with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    os.environ["LIDHM_HOME"] = str(folder / "home")
    for group in arguments.groups:
        if group == "whole":
            product.whole(folder, arguments.plain)
        elif group == "small":
            small.reconstruct(folder, arguments.plankton, arguments.earlier)
        elif group == "peers":  # in a process of its own, with threads of its own
            subprocess.run([sys.executable, "-m", "benchmarks.peers"], check=True)
        else:
            getattr(product, group)(folder)
print(f"\nThis took {time.perf_counter() - start:.0f} s.")
