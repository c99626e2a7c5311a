"""Single-precision Fourier transforms on FFTW, with plans kept on disk."""

import contextlib
import functools
import importlib.machinery
import importlib.util
import os
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

import numpy as np

from lidhm.core.home import cache_folder


def _import_fftw() -> ModuleType:
    """Only pyFFTW's compiled core. The package around it imports SciPy and Dask, for most of a second."""
    name, package = "pyfftw.pyfftw", importlib.util.find_spec("pyfftw")
    if name not in sys.modules:
        spec = package and importlib.machinery.PathFinder.find_spec(name, package.submodule_search_locations)
        assert spec and spec.loader, "pyFFTW is not installed"
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


pyfftw = _import_fftw()

Shape = tuple[int, int]
Axes = tuple[int, ...]

BOTH: Axes = (0, 1)

ROW_PADDING = 8
"""Rows whose length is a power of two collide in the processor's cache; this is a fifth faster."""

_MEASURE_UP_TO_PX = 1300**2  # measuring a plan for a whole frame takes minutes
_KEPT_PER_THREAD = 6
_planner = threading.Lock()
_local = threading.local()


class Plane:
    """A complex array that transforms in place, along both axes or one. Neither direction is scaled."""

    def __init__(self, shape: Shape, axes: Axes) -> None:
        padding = ROW_PADDING if axes == BOTH else 0
        self.padded: np.ndarray = pyfftw.zeros_aligned((shape[0], shape[1] + padding), np.complex64)
        self.values = self.padded[:, : shape[1]]
        self.forward = _plan(self.values, self.values, axes, forward=True)
        self.inverse = _plan(self.values, self.values, axes, forward=False)
        self.padded.fill(0)

    def filter(self, kernel: np.ndarray) -> None:
        """Convolve with a padded kernel that already holds the 1 / size."""
        self.forward()
        self.padded *= kernel
        self.inverse()


class RealPlane:
    """A real array, and the half of its spectrum that `forward` fills in."""

    def __init__(self, shape: Shape, axes: Axes) -> None:
        columns = shape[1] // 2 + 1
        self.values: np.ndarray = pyfftw.empty_aligned(shape, np.float32)
        self.half: np.ndarray = pyfftw.empty_aligned((shape[0], columns + 7), np.complex64)[:, :columns]
        self.forward = _plan(self.values, self.half, axes, forward=True)


def plane(shape: Shape, axes: Axes = BOTH) -> Plane:
    """This thread's complex workspace of that shape. The next call hands out the same memory."""
    return _workspaces()(Plane, shape, axes)


def real_plane(shape: Shape, axes: Axes = BOTH) -> RealPlane:
    """This thread's real workspace of that shape."""
    return _workspaces()(RealPlane, shape, axes)


def choose_fastest() -> dict[str, float]:
    """Time FFTW and scipy.fft on a usual tile, in seconds, and use the faster from the next start.

    pyFFTW's ARM wheel has no NEON code, so on a Pi the winner is not known in advance.
    """
    values = pyfftw.zeros_aligned((640, 640 + ROW_PADDING), np.complex64)[:, :640]
    seconds = {}
    for name, make in (("fftw", _fftw_plan), ("scipy", _scipy_plan)):
        transform, runs = make(values, values, BOTH, True), []
        for _ in range(20):
            values.fill(1)
            start = time.perf_counter()
            transform()
            runs.append(time.perf_counter() - start)
        seconds[name] = min(runs)
    _keep("fft-library", min(seconds, key=seconds.__getitem__).encode())
    return seconds


def _workspaces() -> Callable:
    if not hasattr(_local, "workspaces"):
        _local.workspaces = functools.lru_cache(_KEPT_PER_THREAD)(lambda kind, shape, axes: kind(shape, axes))
    return _local.workspaces


def _plan(source: np.ndarray, target: np.ndarray, axes: Axes, *, forward: bool) -> Callable[[], None]:
    make = _scipy_plan if _kept("fft-library") == b"scipy" else _fftw_plan
    return make(source, target, axes, forward)


def _fftw_plan(source: np.ndarray, target: np.ndarray, axes: Axes, forward: bool) -> Callable[[], None]:
    direction = "FFTW_FORWARD" if forward else "FFTW_BACKWARD"
    make = functools.partial(pyfftw.FFTW, source, target, axes=axes, direction=direction)
    if source.size > _MEASURE_UP_TO_PX:
        return make(flags=["FFTW_ESTIMATE"]).execute
    with _planner:
        _load_wisdom()
        with contextlib.suppress(RuntimeError):  # not planned before
            return make(flags=["FFTW_MEASURE", "FFTW_WISDOM_ONLY"]).execute
        plan = make(flags=["FFTW_MEASURE"])
        _keep("fftw-wisdom", pyfftw.export_wisdom()[1])
        return plan.execute


def _scipy_plan(source: np.ndarray, target: np.ndarray, axes: Axes, forward: bool) -> Callable[[], None]:
    from scipy import fft

    def execute() -> None:
        if source is not target:
            target[:] = fft.rfftn(source, axes=axes)
        elif forward:
            target[:] = fft.fftn(source, axes=axes, overwrite_x=True)
        else:
            target[:] = fft.ifftn(source, axes=axes, norm="forward", overwrite_x=True)

    return execute


@functools.cache
def _load_wisdom() -> None:
    pyfftw.import_wisdom((b"", _kept("fftw-wisdom"), b""))  # FFTW ignores what it cannot parse


def _kept(name: str) -> bytes:
    try:
        return (cache_folder() / name).read_bytes()
    except OSError:
        return b""


def _keep(name: str, content: bytes) -> None:
    """A cache that cannot be written costs time and nothing else."""
    path = cache_folder() / name
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = Path(f"{path}.{os.getpid()}")
        unfinished.write_bytes(content)
        unfinished.replace(path)
