"""Whatever a caller passes as a hologram or as a list, brought to one form."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from lidhm.core.errors import FileError, SettingError
from lidhm.core.hologram import Hologram
from lidhm.files import images, settings
from lidhm.pipeline.options import AnyPath, Options, flattened

Image = AnyPath | ArrayLike
AnyHologram = Image | Hologram

_MOST_CHANNELS = 4


def read_hologram(
    source: AnyHologram, *, background: Image | None = None, **options: Unpack[Options]
) -> Hologram:
    """Read one frame with its settings, to look at or to pass to the other functions.

    Parameters
    ----------
    source : path, array-like or Hologram
        A file of one frame, or counts as (rows, columns) or (rows, columns, 3).
    background : path or array-like, optional
        A blank frame to divide by.
    **options
        Any field of `Settings`, `settings` or `rig`.

    Returns
    -------
    Hologram
        `pixels` is linear in light, with the black level still in it. `settings` is what the rig
        profile, the file, its sidecar and the options add up to.

    Examples
    --------
    >>> hologram = lidhm.read_hologram("sample.png")
    >>> hologram.pixels.ndim, hologram.settings.wavelength_nm
    (2, 525.0)
    """
    return only_hologram(source, options, background)


def only_hologram(
    source: AnyHologram, options: Mapping[str, Any], background: Image | None, *, hashed: bool = True
) -> Hologram:
    hologram, *more = itertools.islice(holograms(source, options, background, hashed=hashed), 2)
    if more:
        name = source if isinstance(source, str | PathLike) else "The list"
        raise FileError(f"{name} holds several frames. Give them one at a time.")
    return hologram


def holograms(
    sources: AnyHologram | Iterable[AnyHologram],
    options: Mapping[str, Any],
    background: Image | None,
    *,
    hashed: bool = True,
) -> Iterator[Hologram]:
    """Read one frame at a time, so that a pooled sample holds only one in memory."""
    keywords, blank, found = flattened(options), None if background is None else _image(background), False
    for source in each(sources):
        found = True
        if not isinstance(source, Hologram):
            yield from images.read_holograms(_image(source), keywords, blank, hashed=hashed)
        elif blank is not None:
            raise SettingError("A Hologram brings its own background. Give one with a path or an array.")
        else:  # it has been through the user's own profile, but not through one that is named now
            rig = settings.rig_profile(keywords) if keywords["rig"] else {}
            yield images.with_options(source, rig | keywords)
    if not found:
        raise FileError("No hologram was given.")


def each(sources: Any) -> Iterator[Any]:
    """The paths or frames in a list or a generator; one path or frame is a list of one."""
    if hasattr(sources, "__array__") or hasattr(sources, "__array_interface__"):
        sources = np.asarray(sources)
        if sources.dtype.kind not in "OU" or not sources.ndim:
            return iter([sources])
    elif isinstance(sources, str | PathLike | Hologram) or not isinstance(sources, Iterable):
        return iter([sources])
    rest = iter(sources)
    first = list(itertools.islice(rest, 1))
    items = itertools.chain(first, rest)
    return iter([list(items)]) if first and _is_row(first[0]) else items


def paths(sources: AnyPath | Iterable[AnyPath]) -> list[Path]:
    """One path or many, as a list."""
    listed = list(each(sources))
    for source in listed:
        if not isinstance(source, str | PathLike):
            raise FileError(f"A file's path is needed here, not {type(source).__name__}.")
    return [Path(source) for source in listed]


def _is_row(item: Any) -> bool:
    """Whether this is a line of one frame's pixels, and not a frame of its own."""
    if not isinstance(item, list | tuple | np.ndarray) or not len(item):
        return False
    first = item[0]
    if isinstance(first, list | tuple | np.ndarray):
        return len(first) <= _MOST_CHANNELS and all(map(np.isscalar, first))
    return not isinstance(first, str | PathLike)


def _image(source: Any) -> Path | np.ndarray:
    if isinstance(source, str | PathLike):
        return Path(source)
    try:
        array = np.asarray(source)
    except ValueError as error:
        raise FileError("The rows of that frame differ in length.") from error
    if array.dtype.kind in "OU":
        raise FileError(f"A hologram is a file's path or an array of numbers, not {source!r:.60}.")
    return array
