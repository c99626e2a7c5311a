"""From light to counts, and from counts to the picture that a camera application saves."""

import io

import cv2
import numpy as np
from PIL import Image

from lidhm.simulation.scene import Scene

BLACK_LEVEL, WHITE_LEVEL = 256, 4095
COUNTS = 1600  # above black, in the brightest colour at exposure 1
COUNTS_PER_ELECTRON = 0.55
READ_NOISE_COUNTS = 3.0
GAIN_SPREAD = 0.007
GLARE_WIDTH_PX = 201
FLICKER_PERIOD_ROWS = (40, 300)

# The rough shape of a colour sensor's response to an LED.
RESPONSE_NM = (400, 450, 490, 525, 560, 590, 625, 700, 800)
RESPONSE = {
    "B": (0.55, 0.85, 0.65, 0.30, 0.10, 0.05, 0.04, 0.08, 0.25),
    "G": (0.08, 0.12, 0.70, 1.00, 0.90, 0.60, 0.20, 0.20, 0.25),
    "R": (0.08, 0.03, 0.04, 0.08, 0.12, 0.75, 0.85, 0.55, 0.30),
}


def expose(light: np.ndarray, scene: Scene, rig: np.random.Generator, rng: np.random.Generator) -> np.ndarray:
    """12-bit raw counts. What stays from frame to frame comes from `rig`. Overwrites `light`."""
    if scene.glare_pct:
        veil = cv2.blur(light, (GLARE_WIDTH_PX, GLARE_WIDTH_PX))
        light += scene.glare_pct / 100 * (veil - light)
    if scene.crosstalk_pct:
        light += scene.crosstalk_pct / 400 * cv2.Laplacian(light, -1)
    stray = scene.stray_light_pct / 100
    light *= 1 - stray
    light += stray
    light *= _shading(scene, rig)
    light *= 1 + GAIN_SPREAD * rig.standard_normal(light.shape, np.float32)
    cycles = np.arange(scene.height_px) / rng.uniform(*FLICKER_PERIOD_ROWS) + rng.uniform()
    row_counts = COUNTS * scene.exposure * (1 + scene.flicker_pct / 100 * np.sin(2 * np.pi * cycles))
    light *= row_counts.astype(np.float32)[:, None]
    if not scene.monochrome:
        response = {colour: np.interp(scene.wavelength_nm, RESPONSE_NM, r) for colour, r in RESPONSE.items()}
        for place, colour in enumerate("BGGR"):
            light[place // 2 :: 2, place % 2 :: 2] *= float(response[colour] / max(response.values()))

    # Hundreds of electrons a pixel make shot noise Gaussian.
    noise = np.sqrt(COUNTS_PER_ELECTRON * np.maximum(light, 0) + READ_NOISE_COUNTS**2)
    noise *= rng.standard_normal(light.shape, np.float32)
    light += noise
    light += BLACK_LEVEL + 0.5
    return np.clip(light, 0, WHITE_LEVEL, out=light).astype(np.uint16)


def process(raw: np.ndarray, scene: Scene) -> np.ndarray:
    """Demosaic, encode as 8-bit sRGB, sharpen and compress."""
    linear = np.clip((np.arange(WHITE_LEVEL + 1) - BLACK_LEVEL) / (WHITE_LEVEL - BLACK_LEVEL), 0, 1)
    curve = np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    # OpenCV names a mosaic by its second row and column: this RG is BGGR.
    counts = cv2.cvtColor(raw, cv2.COLOR_BayerRG2RGB)
    picture = np.rint(255 * curve).astype(np.uint8)[counts]
    if scene.sharpen:
        soft = cv2.GaussianBlur(picture, (0, 0), 1.0)
        picture = cv2.addWeighted(picture, 1 + scene.sharpen, soft, -scene.sharpen, 0)
    if scene.jpeg_quality is not None:
        file = io.BytesIO()
        Image.fromarray(picture).save(file, "JPEG", quality=scene.jpeg_quality)
        picture = np.array(Image.open(file))
    return picture


def _shading(scene: Scene, rig: np.random.Generator) -> np.ndarray:
    """A Gaussian beam, a little off centre."""
    corner_px = np.hypot(scene.height_px, scene.width_px) / 2
    rows, columns = (
        (1 - scene.shading_pct / 100) ** ((np.arange(side) - side * rig.uniform(0.4, 0.6)) / corner_px) ** 2
        for side in (scene.height_px, scene.width_px)
    )
    return np.outer(rows.astype(np.float32), columns.astype(np.float32))
