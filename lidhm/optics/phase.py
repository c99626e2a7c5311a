"""The phase of a field: its angle, unwrapping, and where that cannot be trusted."""

import cv2
import numpy as np

_LOWEST_RAD = -np.pi / 2  # cells delay the light, so most of the turn is kept for positive phases
_THICK_RAD = 2.0
_DARK = 0.25  # an amplitude below which the phase may turn unseen
_LOWEST_TRUE_RAD = -1.0  # lower than noise and ringing take it
_SQUARE = np.ones((3, 3), np.uint8)


def angle(scattered: np.ndarray) -> np.ndarray:
    """Phase of 1 + scattered, from −π/2 to 3π/2."""
    return cv2.phase(-scattered.imag, scattered.real + 1) + np.float32(_LOWEST_RAD)


def unwrap(phase_rad: np.ndarray) -> None:
    """Lift, in place, the middle of each object that is thick enough to pass 3π/2.

    Each is unwrapped alone, so that one vortex cannot shift the rest, and from its thick rim inwards: across
    a steep edge the way down is as smooth as the way up, and only up is physical.
    """
    if cv2.minMaxLoc(phase_rad)[1] <= np.pi:
        return
    near_top = cv2.dilate((phase_rad > np.pi).view(np.uint8), _SQUARE)
    seams = np.flatnonzero(near_top.view(bool) & (phase_rad < _LOWEST_RAD / 2))
    if not seams.size:
        return
    from skimage.restoration import unwrap_phase

    thick = (phase_rad > _THICK_RAD).view(np.uint8)
    _, objects, boxes, _ = cv2.connectedComponentsWithStats(cv2.max(thick, near_top))
    for number in np.unique(objects.flat[seams]):
        left, top, width, height, _ = boxes[number]
        box = np.s_[top : top + height, left : left + width]
        patch, own = (
            phase_rad[box],
            (objects[box] == number) & (thick[box] | (phase_rad[box] < _LOWEST_RAD / 2)),
        )
        inside = _filled(own.astype(np.uint8))
        rim = (inside > cv2.erode(inside, _SQUARE, borderValue=[0])) & thick[box].view(bool)
        if rim.any() and min(patch.shape) > 1:
            wrapped = np.ma.array(np.where(patch > np.pi, patch - 2 * np.pi, patch), mask=inside == 0)
            turns = np.round((unwrap_phase(wrapped).data - patch) / (2 * np.pi))
            patch += 2 * np.pi * inside * np.maximum(turns - np.median(turns[rim]).round(), 0)


def doubtful(phase_rad: np.ndarray, amplitude: np.ndarray) -> tuple[np.ndarray, int]:
    """The objects whose phase may be out by whole turns, as a mask, and how many they are.

    Such an object is dark somewhere, steps by over π between two pixels, or lies well below zero.
    `phase_rad` is unwrapped, and positive for the sample's kind of object.
    """
    suspect = (amplitude < _DARK) | (phase_rad < _LOWEST_TRUE_RAD)
    for step in (np.ones((1, 2), np.uint8), np.ones((2, 1), np.uint8)):
        suspect |= cv2.morphologyEx(phase_rad, cv2.MORPH_GRADIENT, step) > np.pi
    if not suspect.any():
        return suspect, 0
    objects: np.ndarray
    count, objects = cv2.connectedComponents(
        _filled((suspect | (np.abs(phase_rad) > 0.7) | (amplitude < 0.5)).view(np.uint8))
    )
    flagged = np.zeros(count, bool)
    flagged[objects[suspect]] = True
    return flagged[objects], int(flagged.sum())


def _filled(mask: np.ndarray) -> np.ndarray:
    """With its gaps closed and its holes filled."""
    bordered = cv2.copyMakeBorder(mask, 2, 2, 2, 2, cv2.BORDER_CONSTANT, value=[0])
    closed = cv2.morphologyEx(bordered, cv2.MORPH_CLOSE, _SQUARE)
    cv2.floodFill(closed, None, (0, 0), [2])
    return (closed[2:-2, 2:-2] != 2).view(np.uint8)
