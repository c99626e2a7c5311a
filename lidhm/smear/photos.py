"""Reading colour photographs of smears, and refusing holograms."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from lidhm.core.errors import FileError
from lidhm.core.progress import Progress, silent
from lidhm.files import formats, light
from lidhm.smear import inputs

MIN_SIDE_PX = 16


def read_each(files: Sequence[Path], progress: Progress = silent) -> Iterator[np.ndarray]:
    """One photograph at a time."""
    for done, file in enumerate(files, 1):
        yield read_photo(file)
        progress("Reading the images", done / len(files))


def read_or_refuse(files: Sequence[Path], progress: Progress = silent) -> Iterator[np.ndarray | FileError]:
    """Each photograph, or what is wrong with it. Only a file that is not there at all is an error."""
    check_present(files)
    for done, file in enumerate(files, 1):
        try:
            yield read_photo(file)
        except FileError as error:
            yield error
        progress("Reading the images", done / len(files))


def check_present(files: Sequence[Path]) -> None:
    if missing := next((file for file in files if not (file.exists() or file.is_symlink())), None):
        raise FileError(f"{missing} does not exist.")


def read_photo(path: Path, any_colour: bool = False) -> np.ndarray:
    """8-bit RGB, black where the file is transparent."""
    if formats.count_frames(path) > 1:
        raise FileError(f"{path} holds several pages. Save each photograph as a file of its own.")
    (frame,) = formats.read_frames(path)
    samples = frame.samples
    if samples.ndim == 2 or samples.shape[2] < 3:
        raise _hologram(path, "has no colour")
    if min(samples.shape[:2]) < MIN_SIDE_PX:
        raise FileError(f"{path} is under {MIN_SIDE_PX} pixels across, too small to show a parasite.")
    if samples.dtype != np.uint8:
        white = 2.0 ** np.ceil(np.log2(np.nanmax(samples[..., :3], initial=1)))
        samples = np.clip(np.nan_to_num(samples) * (256 / white), 0, 255).astype(np.uint8)
    photo = np.ascontiguousarray(samples[..., :3])
    if samples.shape[2] == 4:
        photo[samples[..., 3] < 128] = 0

    if any_colour:
        return photo
    survey = np.ascontiguousarray(light.survey(photo))
    # A frame that is all black or all white is no hologram, only unusable.
    if (survey == survey[..., :1]).all() and np.ptp(survey) > inputs.BLACK:
        raise _hologram(path, "has no colour")
    # Bare glass is pale under any lamp. A cell that was cut out shows none.
    if not inputs.is_on_black(survey):
        glass = np.percentile(survey, 99, axis=(0, 1))
        if glass.min() < 0.35 * glass.max():
            raise _hologram(path, "is lit in one colour")
    return photo


def _hologram(path: Path, sign: str) -> FileError:
    return FileError(
        f"{path} {sign}, so it is not a photograph of a stained smear. For a hologram, use `lidhm analyze`."
    )


def square_at(photo: np.ndarray, left: int, top: int, side_px: int) -> np.ndarray:
    """The photograph's own pixels, and grey beyond its edge."""
    square = np.full((side_px, side_px, 3), 200, np.uint8)
    seen = photo[max(top, 0) : top + side_px, max(left, 0) : left + side_px]
    square[max(-top, 0) :, max(-left, 0) :][: seen.shape[0], : seen.shape[1]] = seen
    return square
