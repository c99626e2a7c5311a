"""Timing helpers. Rivals take turns, so that a busy moment slows both."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

LIDHM = str(Path(sys.executable).with_name("lidhm"))


def seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def in_turns(functions, rounds):
    """The median seconds of each, after one run of each to warm up; with no rounds, of that run."""
    times = [[seconds(function) for function in functions] for _ in range(rounds + 1)]
    return [statistics.median(column) for column in zip(*times[1:] or times, strict=True)]


def run(*command):
    """Run a program to its end; returns its seconds and its largest process's peak memory in MB."""
    # A small go-between starts it, because a child's peak begins at the size of its parent.
    measure = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    )
    said = subprocess.check_output([sys.executable, "-c", measure, *map(os.fspath, command)])
    return tuple(map(float, said.split()))


def row(*cells):
    print(
        "|",
        " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells),
        "|",
        flush=True,
    )


def heading(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))
