"""Noticing that two frames show the same cells."""

import numpy as np

_LANDMARKS = 60
_BIN_PX = 4
_SAME_PLACE_PX = 2.5
_LARGEST_SHIFT = 0.3  # of the frame's extent


def same_field(cells: np.ndarray, others: np.ndarray) -> bool:
    """Whether one shift of the slide puts most of the central `cells` on top of `others`.

    Every pair of a central cell and another votes for a shift. The true one gets a vote from each cell.
    """
    if min(len(cells), len(others)) < 8:
        return False
    here, there = (table["x_px"] + 1j * table["y_px"] for table in (cells, others))
    centre = here.mean()
    landmarks = here[np.argsort(np.abs(here - centre))[:_LANDMARKS]]
    reach_px = np.abs(landmarks - centre).max() + _LARGEST_SHIFT * max(np.ptp(here.real), np.ptp(here.imag))
    near = there[np.abs(there - centre) < reach_px]
    side = int(4 * reach_px / _BIN_PX) + 2
    across, down = (
        ((part(near) - part(landmarks)[:, None] + 2 * reach_px) * (1 / _BIN_PX)).astype(np.int32)
        for part in (np.real, np.imag)
    )
    bins = down * side + across
    ordered, least = np.sort(bins, axis=None), max(2, len(landmarks) // 5)  # a shift may straddle four bins
    for candidate in np.unique(ordered[least:][ordered[least:] == ordered[:-least]]):
        landmark, other = np.nonzero(bins == candidate)
        shift = (near[other] - landmarks[landmark]).mean()
        matched = np.abs(near - (landmarks + shift)[:, None]).min(axis=1) < _SAME_PLACE_PX
        if matched.sum() >= max(8, 0.5 * len(landmarks)):
            return True
    return False
