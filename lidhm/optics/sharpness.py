"""How sharp a back-propagated field is. Each metric takes the scattered field and is greatest in focus."""

from collections.abc import Callable

import cv2
import numpy as np


def _gradient_variance(image: np.ndarray) -> float:
    along, down = cv2.Sobel(image, -1, 1, 0), cv2.Sobel(image, -1, 0, 1)
    return _variance(along * along + down * down)


def _variance(image: np.ndarray) -> float:
    return float(cv2.meanStdDev(image)[1][0, 0]) ** 2


def _smooth_modulus(field: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(np.abs(field), (3, 3), 0.7)


def tenengrad(scattered: np.ndarray) -> float:
    """Tenengrad variance of |u − 1|. On amplitude or phase alone, cells bias it by several per cent."""
    return _gradient_variance(_smooth_modulus(scattered))


def laplacian(scattered: np.ndarray) -> float:
    return _variance(cv2.Laplacian(_smooth_modulus(scattered), -1))


def dark_edges(scattered: np.ndarray) -> float:
    """For objects that absorb, or that bend light past the sensor."""
    return _gradient_variance(_smooth_modulus(scattered + 1))


def transparency(scattered: np.ndarray) -> float:
    """A pure phase object vanishes from the amplitude when it is in focus."""
    return 1 / (_variance(np.abs(scattered + 1)) + 1e-12)


Metrics = dict[str, Callable[[np.ndarray], float]]

ALWAYS: Metrics = {"Tenengrad": tenengrad, "Laplacian": laplacian}
FOR_RESOLVED: Metrics = {"Dark edges": dark_edges, "Transparency": transparency}
