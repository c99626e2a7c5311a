"""Two ways in which a Raspberry Pi's raw frames are not what they seem."""

import numpy as np

from lidhm.core.errors import FileError

_LAYOUTS = {2: "two bytes a pixel", 3: "packed 12-bit pixels", 5: "packed 10-bit pixels"}
_RANDOM_STEP = 60  # random bytes differ by 85 on average, and neighbours in a picture by far less
_FINE_UP_TO = 7168  # above this 16-bit count, the Pi 5's compression has no step under 32


def refuse_buffer(name: str, samples: np.ndarray) -> None:
    """Refuse picamera2's raw buffer, saved as bytes. Nothing in it says where each row's padding starts.

    Its columns repeat in a short cycle in which the low bytes change from row to row far more than the high
    ones. No mosaic does that: both kinds of its columns hold green pixels.
    """
    if samples.dtype != np.uint8 or samples.ndim != 2 or min(samples.shape) < 60:
        return
    rows, columns = min(len(samples) // 2 * 2, 258), min(samples.shape[1] // 60 * 60, 1200)
    top = (len(samples) - rows) // 2
    band = samples[top : top + rows, :columns].astype(np.int16)
    steps = abs(band[2:] - band[:-2]).reshape(-1, 2, columns).mean(axis=0)  # within each colour
    cycles = {period: steps.reshape(2, -1, period).mean(axis=1) for period in (2, 3, 4, 5)}
    ratios = {
        period: cycle.min(axis=0).max() / (cycle.max(axis=0).min() + 1) for period, cycle in cycles.items()
    }
    if ratios[period := max(_LAYOUTS, key=ratios.__getitem__)] > 2:
        layout = _LAYOUTS[period]
    elif ratios[4] > 1.2 and cycles[4].max() > _RANDOM_STEP:
        layout = "the Pi 5's compressed pixels"
    else:
        return
    raise FileError(
        f"{name} is a raw camera buffer saved as bytes ({layout}), not an image. In picamera2, ask for an "
        "unpacked format such as SRGGB12, and save array.view('uint16')[:, :width]."
    )


def compression_note(counts: np.ndarray) -> tuple[str, ...]:
    """A note if these counts went through PiSP's lossy compression, which a DNG does not record.

    It rounds bright pixels more coarsely than dim ones, so they miss odd multiples of the finest step.
    """
    if counts.dtype != np.uint16:
        return ()
    some = counts[::7, ::7]
    top = some.max()
    used = int(np.bitwise_or.reduce(some[some < top], axis=None))
    step, bright = used & -used, some[(some > _FINE_UP_TO) & (some < top)]
    if step < 16 or bright.size < 200 or np.mean(bright & step != 0) > 0.35:
        return ()
    return (
        "The counts went through a Raspberry Pi 5's lossy compression, which adds noise. "
        "For exact counts, capture an unpacked mode: rpicam-still --raw --mode 4056:3040:12:U.",
    )
