"""The phase of a field: its angle, and unwrapping."""

import cv2
import numpy as np

_LOWEST_RAD = -np.pi / 2  # cells delay the light, so most of the turn is kept for positive phases


def angle(scattered: np.ndarray) -> np.ndarray:
    """Phase of 1 + scattered, from −π/2 to 3π/2."""
    return cv2.phase(-scattered.imag, scattered.real + 1) + np.float32(_LOWEST_RAD)


def unwrap(phase_rad: np.ndarray) -> None:
    """Lift, in place, the middle of each object that is thick enough to pass 3π/2.

    Each is unwrapped alone, so that one vortex cannot shift the rest. Nothing is lowered: where a round
    cell's amplitude dips to zero, the way down is as smooth as the way up, and only up is physical.
    """
    near_top = cv2.dilate((phase_rad > np.pi).view(np.uint8), np.ones((3, 3), np.uint8))
    seams = np.flatnonzero(near_top.view(bool) & (phase_rad < _LOWEST_RAD / 2))
    if not seams.size:
        return
    from skimage.restoration import unwrap_phase

    _, objects, boxes, _ = cv2.connectedComponentsWithStats(
        cv2.max((phase_rad > 0.5).view(np.uint8), near_top)
    )
    for left, top, width, height, _ in boxes[np.unique(objects.flat[seams])]:
        patch = phase_rad[max(top - 1, 0) : top + height + 1, max(left - 1, 0) : left + width + 1]
        wrapped = np.where(patch > np.pi, patch - 2 * np.pi, patch)
        turns = np.round((unwrap_phase(wrapped) - patch) / (2 * np.pi))
        turns -= np.median(np.r_[turns[0], turns[-1], turns[:, 0], turns[:, -1]]).round()
        patch += 2 * np.pi * np.maximum(turns, 0)
