"""Specks that come into focus at another depth than the sample's: on the sensor, or on the glass."""

import math

import cv2
import numpy as np
from msgspec import Struct
from scipy import fft

from lidhm.cells.measurement import Measurement
from lidhm.optics.beam import Beam

_SIDE_PX = 1536
_DETAIL_PER_UM = 0.12  # enough for a speck 3 µm wide, and few planes are needed
_CELL_UM = 10  # radius of the disc in which a cell's field lies
_SAMPLE_UM = 150  # specks this near the sample's plane are in the sample
_APART_UM = 25
_GLOW_POINTS = 5  # slower changes are light that was scattered too widely to make fringes
_FAINTEST = 0.22  # of the light's amplitude
_OVER_CLUTTER = 11.0  # times its median


class Dust(Struct, frozen=True, kw_only=True):
    specks: int
    per_mm2: float
    depth_um: float | None  # their median height above the pixels


def find_dust(fringes: np.ndarray, field: Measurement) -> Dust:
    """In the middle of the frame: take the cells out, refocus the rest through depth and count its peaks."""
    assert field.focus and field.picture
    top, left = (max(0, side - _SIDE_PX) // 2 for side in fringes.shape)
    part = fringes[top : top + _SIDE_PX, left : left + _SIDE_PX]
    beam = Beam.at(field.focus.depth_um, field.settings)
    scale = min(1.0, 3.4 * _DETAIL_PER_UM * beam.pixel_um)
    smooth = cv2.GaussianBlur(part, (0, 0), 0.5 / scale)
    coarse = cv2.resize(smooth, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    step_um = beam.pixel_um / scale
    margin = min(round(beam.reach_px(_DETAIL_PER_UM) * scale), min(coarse.shape) // 4)
    shape = tuple(fft.next_fast_len(side + margin) for side in coarse.shape)
    down, across = (fft.fftfreq(side, step_um).astype(np.float32) for side in shape)
    to_sample_rad = -beam.phase(down[:, None] ** 2 + across**2)

    cells = np.zeros(shape, np.float32)
    places = np.c_[field.cells["x_px"] - left, field.cells["y_px"] - top] - field.picture.origin_px
    for x, y in np.rint((places + 0.5) * scale - 0.5).astype(int).tolist():
        cv2.circle(cells, (x, y), round(_CELL_UM / step_um), 1, cv2.FILLED)
    spectrum = fft.fft2(_unexplained(coarse, cells, np.exp(1j * to_sample_rad)), shape)

    # Distances are those of the beam that stands for the sample's depth, in which all planes have one scale.
    farthest_um = 2 * beam.distance_um + 500
    planes = min(80, math.ceil(farthest_um * beam.wavelength_um * _DETAIL_PER_UM**2 / 0.6))
    onwards = np.exp(1j * to_sample_rad * (farthest_um / planes / beam.distance_um))
    inner = np.s_[margin : coarse.shape[0] - margin, margin : coarse.shape[1] - margin]
    strongest, plane_of, clutter = np.zeros_like(coarse[inner]), np.zeros(coarse[inner].shape, int), []
    for plane in range(planes):
        amplitude = np.abs(fft.ifft2(spectrum)[inner])
        clutter.append(np.median(amplitude[::4, ::4]))
        plane_of[amplitude > strongest] = plane
        np.maximum(strongest, amplitude, out=strongest)
        spectrum *= onwards

    reach = 2 * round(_APART_UM / step_um) + 1
    peaks = strongest == cv2.dilate(strongest, np.ones((reach, reach), np.uint8))
    peaks &= strongest > max(_FAINTEST, _OVER_CLUTTER * float(np.median(clutter)))
    distances_um = plane_of[peaks] * (farthest_um / planes)
    tilt_um = math.hypot(*field.focus.tilt_um_per_px) * _SIDE_PX / 2
    distances_um = distances_um[abs(distances_um - beam.distance_um) > _SAMPLE_UM + tilt_um]
    return Dust(
        specks=len(distances_um),
        per_mm2=len(distances_um) / (peaks.size * (step_um / 1000) ** 2),
        depth_um=float(np.median(distances_um)) if len(distances_um) else None,
    )


def _unexplained(fringes: np.ndarray, support: np.ndarray, to_sample: np.ndarray) -> np.ndarray:
    """The fringes, less those of the best field on `support`, by Landweber iteration."""
    scattered, left = np.zeros_like(to_sample), fringes
    for _ in range(5):
        scattered += 0.8 * support * fft.ifft2(fft.fft2(left, support.shape) * to_sample)
        at_sensor = fft.ifft2(fft.fft2(scattered) * to_sample.conj())[: len(left), : left.shape[1]]
        left = fringes - abs(1 + at_sensor) ** 2
        left -= cv2.GaussianBlur(left, (0, 0), _GLOW_POINTS)
    return left
