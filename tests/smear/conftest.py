"""Drawn smears: pink discs with pale centres, purple rings, and white cells."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from lidhm.cli import main

GLASS, PINK, PALLOR, CHROMATIN = (228, 214, 206), (200, 145, 152), (210, 166, 168), (140, 35, 125)
RADIUS_PX = 30


def paint_cell(picture, x, y, radius, ring=None, colour=PINK):
    """`ring` is the parasite's offset from the centre, in radii."""
    cv2.circle(picture, (x, y), radius, colour, -1, cv2.LINE_AA)
    for step in np.linspace(0, 1, 8):
        shade = np.add(colour, step * np.subtract(PALLOR, PINK)).tolist()
        cv2.circle(picture, (x, y), round(radius * (0.55 - 0.4 * step)), shade, -1, cv2.LINE_AA)
    if ring:
        x, y = round(x + ring[0] * radius), round(y + ring[1] * radius)
        cv2.circle(picture, (x, y), radius // 5, (165, 100, 160), max(1, radius // 15), cv2.LINE_AA)
        cv2.circle(picture, (x + radius // 6, y), radius // 8, CHROMATIN, -1, cv2.LINE_AA)


def photographed(picture, seed, blur_px=0.9):
    noise = np.random.default_rng(seed).standard_normal(picture.shape, np.float32)
    return np.clip(cv2.GaussianBlur(picture, (0, 0), blur_px) + 0.7 * noise, 0, 255).astype(np.uint8)


def draw_crop(ring=None, side=120, seed=0, on_black=True):
    picture = np.full((side, side, 3), GLASS, np.uint8)
    paint_cell(picture, side // 2, side // 2, side // 2 if on_black else side * 2 // 5, ring)
    picture = photographed(picture, seed, side / 80)
    if on_black:
        picture *= cv2.circle(np.zeros_like(picture), (side // 2, side // 2), side // 2 - 1, (1, 1, 1), -1)
    return picture


def draw_field(infected=0, seed=0, colour=PINK, blur_px=0.9, eyepiece=False):
    """A photograph and its red cells' centres, the infected ones first. Every third cell touches the next."""
    random = np.random.default_rng(seed)
    picture = np.full((800, 960, 3), GLASS, np.uint8)
    centres = [
        (x + 26 * (column % 3 == 0), y + int(random.integers(-4, 5)))
        for y in range(50, 780, 78)
        for column, x in enumerate(range(50, 930, 82))
        if not eyepiece or np.hypot(x - 470, y - 400) < 330
    ]
    white = min(centres, key=lambda centre: np.hypot(centre[0] - 460, centre[1] - 400))
    centres = random.permutation([centre for centre in centres if centre != white]).tolist()
    for number, (x, y) in enumerate(centres):
        paint_cell(picture, x, y, RADIUS_PX, (0.2, -0.35) if number < infected else None, colour)
    cv2.circle(picture, white, 36, (205, 170, 200), -1)
    cv2.circle(picture, white, 29, (70, 15, 90), -1)
    picture = photographed(picture, seed, blur_px)
    if eyepiece:
        y, x = np.mgrid[:800, :960]
        reach = np.hypot(x - 480, y - 400) / 395
        picture = (picture * np.where(reach < 1, 1 - 0.25 * reach**2, 0.02)[..., None]).astype(np.uint8)
    return picture, np.array(centres)


def save(path, picture):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture).save(path, compress_level=1)
    return path


@pytest.fixture(scope="session")
def draw():
    return SimpleNamespace(crop=draw_crop, field=draw_field, save=save)


@pytest.fixture(scope="session")
def smear():
    return lambda *arguments: CliRunner().invoke(main, ["smear", *map(str, arguments)])


@pytest.fixture(scope="session")
def model():
    pytest.importorskip("onnxruntime")
    from lidhm.smear.model import Model

    return Model()


@pytest.fixture(scope="session")
def labelled(tmp_path_factory):
    """Six patients with two crops of each species and four uninfected."""
    folder, rows = tmp_path_factory.mktemp("labelled"), ["file,label,patient"]
    kinds = [("falciparum", (0.2, 0.3)), ("vivax", (-0.3, 0)), ("uninfected", None), ("uninfected", None)]
    for number in range(48):
        label, ring = kinds[number % 4]
        save(folder / f"{number}.png", draw_crop(ring, 64, number))
        rows.append(f"{number}.png,{label},P{number // 8}")
    (folder / "index.csv").write_text("\n".join(rows))
    return folder
