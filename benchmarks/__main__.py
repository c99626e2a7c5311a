"""`make bench`: every timing in docs/performance.md, as Markdown. Linux only. Run it on a quiet machine."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import product

GROUPS = ("whole", "scale", "batch", "features", "floor", "peers", "service")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("groups", nargs="*", default=GROUPS, help=", ".join(GROUPS))
parser.add_argument("--plain", type=Path, help="the source paper's method as a plain script, to time beside")
arguments = parser.parse_args()

with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    os.environ["LIDHM_HOME"] = str(folder / "home")
    for group in arguments.groups:
        if group == "whole":
            product.whole(folder, arguments.plain)
        elif group in ("peers", "service"):  # in a process of their own, with threads of their own
            subprocess.run([sys.executable, "-m", f"benchmarks.{group}"], check=True)
        else:
            getattr(product, group)(folder)
