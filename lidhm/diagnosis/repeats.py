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
    shifts = there[np.abs(there - centre) < reach_px] - landmarks[:, None]
    if not shifts.size:
        return False
    bins = (shifts.real // _BIN_PX).astype(np.int64) * 2**20 + (shifts.imag // _BIN_PX).astype(np.int64)
    candidates, votes = np.unique(bins, return_counts=True)
    for candidate in candidates[np.argsort(votes)[-4:]]:
        matched = (np.abs(shifts - shifts[bins == candidate].mean()) < _SAME_PLACE_PX).any(axis=1)
        if matched.sum() >= max(8, 0.5 * len(landmarks)):
            return True
    return False
