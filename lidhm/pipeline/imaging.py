"""The Python interface to the optics, for any sparse sample: `find_focus`, `refocus` and `reconstruct`."""

import dataclasses
from pathlib import Path
from typing import Unpack

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from lidhm.core.errors import SettingError
from lidhm.core.progress import Progress, silent
from lidhm.core.settings import Settings
from lidhm.files import output
from lidhm.optics.results import Focus, NoFocusError
from lidhm.pipeline import reconstruction
from lidhm.pipeline.options import AnyPath, Options
from lidhm.pipeline.reconstruction import Reconstruction
from lidhm.pipeline.region import check_short_of_source, origin_px, region
from lidhm.pipeline.sources import AnyHologram, Image, only_hologram, read_hologram

_DEEPEST_UM = 500_000


def find_focus(source: AnyHologram, *, background: Image | None = None, **options: Unpack[Options]) -> Focus:
    """Find the depth at which the sample lies, and how sure that is.

    Parameters
    ----------
    source : path, array-like or Hologram
        One frame.
    background : path or array-like, optional
        A blank frame to divide by.
    **options
        Any field of `Settings`, `settings` or `rig`. `z_range_um` bounds the search, and `roi` the region.

    Returns
    -------
    Focus
        `depth_um` runs from the sensor to the sample at the region's centre, and `depth_at(x_px, y_px)`
        follows the tilt. `confidence` is from 0.3 to 1. `curves` holds the metrics at `curve_depths_um`.

    Raises
    ------
    NoFocusError
        If no depth stands out. Its `search` holds the curves and the best `candidates_um`.

    Examples
    --------
    >>> focus = lidhm.find_focus("sample.png", z_range_um=(400, 2000))
    >>> focus.confidence > 0.5
    True
    """
    hologram = only_hologram(source, options, background, hashed=False)
    return reconstruction.focused(hologram)[1].shifted(origin_px(region(hologram)))


def refocus(
    source: AnyHologram,
    depth_um: ArrayLike,
    *,
    background: Image | None = None,
    progress: Progress = silent,
    **options: Unpack[Options],
) -> NDArray[np.complex64]:
    """Carry a hologram back to one depth or many, by the angular spectrum.

    The frame is first divided by its own smooth background. Nothing removes the twin image; `reconstruct`
    does that.

    Parameters
    ----------
    source : path, array-like or Hologram
        One frame.
    depth_um : float or array-like of floats
        From the sensor to the sample.
    background : path or array-like, optional
        A blank frame to divide by.
    progress : callable, optional
        Called with a stage's name and the share of it that is done.
    **options
        Any field of `Settings`, `settings` or `rig`.

    Returns
    -------
    complex64 array
        Of (rows, columns) for one depth, and (depths, rows, columns) for a list. It is 1 where the light
        is free. `abs` gives the amplitude, and `np.angle` the phase, which is positive for cells.

    Examples
    --------
    >>> field = lidhm.refocus("sample.png", 1000, roi=(0, 0, 256, 128))
    >>> field.shape, field.dtype.name
    ((128, 256), 'complex64')
    >>> lidhm.refocus("sample.png", range(900, 1101, 50), roi=(0, 0, 256, 128)).shape
    (5, 128, 256)
    """
    hologram = only_hologram(source, options, background, hashed=False)
    if not (depths_um := _depths_um(depth_um, hologram.settings, "depth_um")):
        raise SettingError("depth_um is empty.")
    # No search is made, so its range need not suit the rig.
    settings = msgspec.structs.replace(hologram.settings, z_um=max(depths_um) or 1.0)
    hologram = dataclasses.replace(hologram, settings=settings)
    if np.ndim(depth_um):
        return reconstruction.stack_in_memory(hologram, depths_um, progress)
    return reconstruction.refocuser(hologram, depths_um).once(depths_um[0])


def reconstruct(
    source: AnyHologram,
    *,
    out: AnyPath | None = None,
    stack_um: ArrayLike = (),
    background: Image | None = None,
    progress: Progress = silent,
    **options: Unpack[Options],
) -> Reconstruction:
    """Focus a hologram of any sparse sample, and recover its phase and amplitude without the twin image.

    Parameters
    ----------
    source : path, array-like or Hologram
        One frame.
    out : path, optional
        A folder for the maps, `result.json` and a page with a slider through depth.
    stack_um : array-like of floats, optional
        Depths at which to `refocus` as well. The fields go to `stack.tif` in `out` one at a time, or
        without `out` into the result's `stack`.
    background : path or array-like, optional
        A blank frame to divide by.
    progress : callable, optional
        Called with a stage's name and the share of it that is done.
    **options
        Any field of `Settings`, `settings` or `rig`. `z_um` skips the search for the focus.

    Returns
    -------
    Reconstruction
        With `phase_rad`, `amplitude` and `focus`, and `doubtful` for phase that could not be unwrapped.

    Raises
    ------
    UnusableFrameError
        If the frame is blank or saturated. If it has no clear focus, this is a `NoFocusError`, and `out`
        still gets the page, on which a depth can be chosen by eye.

    Examples
    --------
    >>> found = lidhm.reconstruct("sample.png", roi=(0, 0, 384, 320), stack_um=[950, 1050])
    >>> found.phase_rad.shape, found.stack.shape
    ((320, 384), (2, 320, 384))
    """
    if out is not None:
        output.check_writable(Path(out))
    hologram = read_hologram(source, background=background, **options)
    depths_um = _depths_um(stack_um, hologram.settings, "stack_um")
    try:
        found = reconstruction.reconstruct_field(hologram, progress)
    except NoFocusError as error:
        if out is not None:
            reconstruction.write_refusal(hologram, error, out)
        raise
    if out is not None:
        reconstruction.write(found, out, depths_um, reconstruction.depth_stack(hologram, depths_um, progress))
    elif depths_um:
        stack = reconstruction.stack_in_memory(hologram, depths_um, progress)
        return dataclasses.replace(found, stack_um=depths_um, stack=stack)
    return found


def _depths_um(given: ArrayLike, settings: Settings, name: str) -> tuple[float, ...]:
    try:
        depths_um = np.atleast_1d(np.asarray(given, float))
    except (TypeError, ValueError):
        depths_um = np.array([np.nan])
    if depths_um.ndim > 1 or not ((depths_um >= 0) & (depths_um <= _DEEPEST_UM)).all():
        raise SettingError(f"{name} must be one depth or a list of them, each from 0 to {_DEEPEST_UM:,} µm.")
    check_short_of_source(depths_um.max(initial=0), settings, name)
    return tuple(depths_um.tolist())
