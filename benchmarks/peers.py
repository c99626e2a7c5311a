"""Refocus, a 10-plane stack and a focus search, beside PyHoloscope and nrefocus.

All get the same array, cores, planes and zero padding, and treat the light as a laser's plane wave, so
lidhm gains nothing from the LED's narrow band. Each refocus starts from the array and includes its kernel.
lidhm's goes through `lidhm.refocus`, which also checks and flattens the frame. nrefocus has double
precision only, and its planning and forward transform are not timed.
"""

import math
import os
from functools import partial
from unittest import mock

import cv2
import nrefocus
import numpy as np
import pyfftw
import pyholoscope
import scipy.fft

import lidhm
from benchmarks.timing import heading, in_turns, row
from lidhm.optics import normalise
from lidhm.optics.beam import Beam
from lidhm.optics.focus import find_focus
from lidhm.optics.refocus import padded_shape
from lidhm.simulation import Scene, simulate

DEPTH_UM, RANGE_UM = 1130.0, (300.0, 3000.0)
PLANES_UM = np.linspace(1080, 1180, 10).tolist()
LASER = lidhm.Settings(bandwidth_nm=0, source_mm=math.inf, bayer="none", black_level=0)
WAVELENGTH_UM, PIXEL_UM = LASER.wavelength_nm / 1000, LASER.pixel_um


def main():
    heading("Beside the peers, in ms", "Work", "Frame", "lidhm", "PyHoloscope", "nrefocus", "Times faster")
    scene = Scene(seed=7001, depth_um=DEPTH_UM, source_mm=math.inf, monochrome=True)
    whole = normalise.contrast(simulate(scene).hologram(), np.s_[:, :])
    with scipy.fft.set_workers(os.cpu_count()):
        for fringes, rounds in ((whole[:1024, :1024].copy(), 9), (whole, 5)):
            for work, rivals in contests(fringes).items():
                times = in_turns(rivals, 0 if "stack" in work and fringes is whole else rounds)
                ours, *theirs = (1000 * taken for taken in times)
                size = "{1} × {0}".format(*fringes.shape)
                row(work, size, *(f"{taken:,.0f}" for taken in (ours, *theirs)), min(theirs) / ours)
            row("Focus error, µm", size, *(abs(search() - DEPTH_UM) for search in rivals), "")


def contests(fringes):
    image, (height, width) = fringes + 1, fringes.shape
    rows, columns = padded_shape(fringes.shape, Beam.at(PLANES_UM[-1], LASER).reach_px())
    padded = np.pad(fringes, ((0, rows - height), (0, columns - width))) + 1
    theirs = nrefocus_of(padded)

    def by_nrefocus(depth_um):
        return theirs.propagate(-depth_um * 1e-6)[:height, :width]

    def by_pyholoscope():
        kernel = pyholoscope.propagator(
            padded.shape, WAVELENGTH_UM, PIXEL_UM, DEPTH_UM, precision="single", use_numba=True
        )
        return pyholoscope.refocus(padded, kernel, cuda=False)

    ours = partial(lidhm.refocus, image, settings=LASER)
    difference = np.abs(by_nrefocus(DEPTH_UM)) - np.abs(ours(DEPTH_UM))
    assert difference.std() < 0.005, "the rivals must agree"
    span_um = (PLANES_UM[0], PLANES_UM[-1])
    return {
        "Refocus": [lambda: ours(DEPTH_UM), by_pyholoscope, lambda: by_nrefocus(DEPTH_UM)],
        f"{len(PLANES_UM)}-plane stack": [
            lambda: ours(PLANES_UM),
            lambda: pyholoscope.refocus_stack(
                padded, WAVELENGTH_UM, PIXEL_UM, span_um, len(PLANES_UM), precision="single"
            ),
            lambda: [by_nrefocus(depth_um).astype(np.complex64) for depth_um in PLANES_UM],
        ],
        "Focus search": searches(fringes),
    }


def nrefocus_of(image):
    """Left alone, it plans a full frame for many minutes."""
    with mock.patch.object(pyfftw, "FFTW", partial(pyfftw.FFTW, planning_timelimit=3)):
        return nrefocus.RefocusPyFFTW(
            image, WAVELENGTH_UM * 1e-6, PIXEL_UM * 1e-6, medium_index=1.0, padding=False
        )


def searches(fringes):
    """The peers' own searches are local and lose the sample in this range, or scan every two wavelengths.

    So each scans lidhm's planes on a 384-pixel crop, with its best metric, and then polishes. Only lidhm
    also finds the tilt.
    """
    settings = lidhm.Settings(source_mm=math.inf, bayer="none")
    depths_um = find_focus(fringes, settings).curve_depths_um
    crop = fringes[300:684, 300:684] + 1
    theirs = nrefocus_of(crop)

    def flattest(field_at):
        def spread(depth_um):
            return cv2.meanStdDev(np.abs(field_at(depth_um)))[1].item()

        coarse_um = min(depths_um, key=spread)
        return float(min(coarse_um + np.linspace(-40, 40, 9), key=spread))

    def by_pyholoscope():
        spectrum = scipy.fft.fft2(crop)

        def field_at(depth_um):
            kernel = pyholoscope.propagator(
                crop.shape, WAVELENGTH_UM, PIXEL_UM, depth_um, precision="single", use_numba=True
            )
            return pyholoscope.refocus(spectrum, kernel, fourier_domain=True, cuda=False)

        return flattest(field_at)

    return [
        lambda: find_focus(fringes, settings).depth_um,
        by_pyholoscope,
        lambda: flattest(lambda depth_um: theirs.propagate(-depth_um * 1e-6)),
    ]


if __name__ == "__main__":
    main()
