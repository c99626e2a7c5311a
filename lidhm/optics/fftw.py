"""FFTW's plans, measured once and kept on disk."""

import contextlib
import functools
import importlib.machinery
import importlib.util
import os
import sys
import threading
from collections.abc import Callable
from types import ModuleType

import numpy as np

from lidhm.core import cache

_MEASURE_UP_TO_PX = 1300**2  # measuring a plan for a whole frame takes minutes
_planner = threading.Lock()

# A child forked in the middle of planning would inherit locks that no thread of its own will release.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_planner.acquire, after_in_parent=_planner.release, after_in_child=_planner.release
    )


def plan(source: np.ndarray, target: np.ndarray, axes: tuple[int, ...], forward: bool) -> Callable[[], None]:
    """A transform between those arrays, which planning overwrites. A real source has half a spectrum."""
    direction = "FFTW_FORWARD" if forward else "FFTW_BACKWARD"
    with _planner:
        make = functools.partial(_core().FFTW, source, target, axes=axes, direction=direction)
        if source.size > _MEASURE_UP_TO_PX:
            return make(flags=["FFTW_ESTIMATE"]).execute
        with contextlib.suppress(RuntimeError):  # not planned before
            return make(flags=["FFTW_MEASURE", "FFTW_WISDOM_ONLY"]).execute
        measured = make(flags=["FFTW_MEASURE"])
        cache.write("fftw-wisdom", _core().export_wisdom()[1])
        return measured.execute


@functools.cache
def _core() -> ModuleType:
    """Only pyFFTW's compiled core. The package around it imports SciPy and Dask, for most of a second."""
    name, package = "pyfftw.pyfftw", importlib.util.find_spec("pyfftw")
    if (core := sys.modules.get(name)) is None:
        spec = package and importlib.machinery.PathFinder.find_spec(name, package.submodule_search_locations)
        assert spec and spec.loader, "pyFFTW is not installed"
        core = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(core)
        sys.modules.pop(name, None)  # it lists itself, and a later `import pyfftw` would then skip a step
    core.import_wisdom((b"", cache.read("fftw-wisdom"), b""))  # FFTW ignores what it cannot parse
    return core
