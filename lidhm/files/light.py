"""What a frame says about its light: the colour mosaic, the lit channel, and whether it is one LED at all."""

import numpy as np

from lidhm.core.errors import FileError, SettingError
from lidhm.core.settings import Bayer

COLOURS = ("red", "green", "blue")

# Wider than each filter's own band, because the filters overlap.
_LIT_BY_NM = {"red": (570, 2000), "green": (465, 610), "blue": (200, 505)}
_DOMINANT = 2.0  # a colour this many times brighter than the next is the light's own
_BRIGHTEST_CHANNEL = 1.5  # likewise in a picture, whose white balance evens the colours out
_ALONE = 1.25  # the two greens agree far better than this, so a plane so far ahead is red or blue
_PLANES_DIFFER = 0.05
_ALIKE = 0.8  # frames of one series are within this ratio of each other in brightness
_PALE = 0.5  # dimmest sRGB channel over brightest: 0.75 or more in smears, 0.3 under a green LED
_STAIN_SPREAD = 0.013  # 0.016 or more in smears, 0.007 in white-balanced holograms
_ORDER_BY_BLUE: tuple[Bayer, ...] = ("BGGR", "GBRG", "GRBG", "RGGB")


def survey(samples: np.ndarray) -> np.ndarray:
    """About 256 × 256 pixels from all over the frame. The step is odd, to meet every plane of a mosaic."""
    step = max(samples.shape[:2]) // 256 | 1
    return samples[::step, ::step]


def plane_levels(pixels: np.ndarray) -> np.ndarray:
    """The mean of each of the four 2 × 2 planes, in reading order."""
    rows, columns = (size // 2 * 2 for size in pixels.shape)
    down, across = (max(2, size // 256 * 2) for size in pixels.shape)
    return np.array(
        [pixels[y:rows:down, x:columns:across].mean(dtype=np.float64) for y in (0, 1) for x in (0, 1)]
    )


def mosaic_order(levels: np.ndarray) -> Bayer:
    """The order of a mosaic with these plane levels, or "none" if they do not clearly differ.

    The two greens are the diagonal that agrees best. Under a green LED, blue is brighter than red.
    """
    if np.ptp(levels) <= _PLANES_DIFFER * abs(levels).max():
        return "none"
    others = (0, 3) if abs(levels[1] - levels[2]) <= abs(levels[0] - levels[3]) else (1, 2)
    return _ORDER_BY_BLUE[max(others, key=lambda plane: levels[plane])]


def is_one_picture(planes: list[np.ndarray]) -> bool:
    """Whether these can be the colours of one picture: unless one is far the brightest, they look alike."""
    if min(planes[0].shape) < 2 or planes[0].dtype.kind not in "uif":
        return True
    surveys = np.nan_to_num([survey(plane).ravel() for plane in planes], posinf=0, neginf=0).astype(float)
    levels = surveys.mean(axis=1)
    if levels.min() < _ALIKE * levels.max():
        return True
    first, second = surveys[:2] - levels[:2, None]
    is_mosaic = mosaic_order(plane_levels(planes[0])) != "none"
    return not is_mosaic and first @ second >= 0.5 * np.linalg.norm(first) * np.linalg.norm(second)


def check_mosaic_light(name: str, levels: np.ndarray, wavelength_nm: float) -> None:
    """Refuse a wavelength that cannot have lit these planes, whose levels are above black.

    A crop or a flip changes the order, so it is not used: one bright plane is red or blue, two are green.
    """
    brightest, second, third, _ = np.sort(levels)[::-1]
    if brightest > _ALONE * second:
        _check_wavelength(name, ("red", "blue"), wavelength_nm)
    elif second > _DOMINANT * third:
        _check_wavelength(name, ("green",), wavelength_nm)


def lit_channel(name: str, linear: np.ndarray, wavelength_nm: float) -> int:
    """Which channel holds the hologram, from a survey of a colour picture that is linear in light."""
    levels = linear.mean(axis=(0, 1))
    lit = int(levels.argmax())
    if levels[lit] > _BRIGHTEST_CHANNEL * np.median(levels):
        _check_wavelength(name, (COLOURS[lit],), wavelength_nm)
    return lit


def from_srgb(encoded: np.ndarray) -> np.ndarray:
    """Undo the sRGB curve, from and to a scale of 0 to 1."""
    encoded = np.maximum(encoded, 0)
    return np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)


def refuse_smear(name: str, colour: np.ndarray) -> None:
    """Refuse a photograph of a stained smear: it is pale, and its hue changes from place to place.

    One LED puts the same pattern in every channel, even after a white balance has made the picture pale.
    """
    rows, columns = colour.shape[:2]
    centre = colour[rows // 4 : rows * 3 // 4, columns // 4 : columns * 3 // 4]  # inside an eyepiece's circle
    levels = survey(centre).mean(axis=(0, 1))
    if levels.min() > _PALE * levels.max() and _hue_spread(centre) > _STAIN_SPREAD:
        raise FileError(
            f"{name} looks like a photograph of a stained smear: use `lidhm smear` for it. "
            "If it is a hologram after all, give its --wavelength-nm."
        )


def _hue_spread(colour: np.ndarray) -> float:
    """How much the channels' ratios differ between nearby patches, each large enough to average out noise."""
    side = min(8, min(colour.shape[:2]) // 4)
    rows, columns = (min(size // side, 128) for size in colour.shape[:2])
    patches = colour[: rows * side, : columns * side].reshape(rows, side, columns, side, 3).mean(axis=(1, 3))
    shade = np.log(np.maximum(patches, 0.05 * patches.max()))
    hue = shade - shade.mean(axis=2, keepdims=True)
    return float((hue[:, 3:] - hue[:, :-3]).std(axis=(0, 1)).max())


def _check_wavelength(name: str, colours: tuple[str, ...], wavelength_nm: float) -> None:
    if not any(_LIT_BY_NM[colour][0] <= wavelength_nm <= _LIT_BY_NM[colour][1] for colour in colours):
        raise SettingError(
            f"{name} was taken in {' or '.join(colours)} light, but wavelength_nm is {wavelength_nm:g}. "
            "Give the light's own wavelength in nm, with --wavelength-nm."
        )
