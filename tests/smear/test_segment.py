import cv2
import numpy as np
import pytest

from lidhm.smear.segment import Cell, are_one, find_cells, joined


@pytest.mark.parametrize(("zoom", "eyepiece"), [(1, False), (1, True), (0.6, False), (2.2, True)])
def test_each_red_cell_is_found_once_and_the_white_cell_left_out(draw, zoom, eyepiece):
    photo, centres = draw.field(infected=5, eyepiece=eyepiece)
    found = find_cells(cv2.resize(photo, None, fx=zoom, fy=zoom))
    boxes = np.array([cell.box_px for cell in found.cells if not cell.nucleated]) / zoom
    offsets = np.linalg.norm((boxes[:, :2] + boxes[:, 2:]) / 2 - centres[:, None], axis=2)
    assert len(boxes) == len(centres)
    assert offsets.min(axis=1).max() < 5
    assert any(cell.nucleated for cell in found.cells)
    assert found.diameter_px == pytest.approx(60 * zoom, rel=0.12)


def test_overlapping_and_crenated_cells_are_counted_and_a_scale_bar_is_not(draw):
    photo = draw.field()[0]
    photo = np.vstack([photo, photo[-5:].repeat(30, axis=0)])
    for x in (100, 140):  # a third of one lies on the other
        under = photo.copy()
        cv2.circle(photo, (x, 870), 30, (0, 0, 0), -1)
        photo = np.where(photo == 0, under * (0.88, 0.68, 0.74), under).astype(np.uint8)
    angle = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    spikes = (25 + 7 * (np.arange(24) % 2))[:, None] * np.c_[np.cos(angle), np.sin(angle)] + (300, 870)
    cv2.fillPoly(photo, [spikes.astype(np.int32)], (200, 145, 152))
    cv2.line(photo, (700, 860), (800, 860), (0, 0, 0), 4)
    cv2.putText(photo, "50 um", (705, 895), cv2.FONT_HERSHEY_SIMPLEX, 0.9, (0, 0, 0), 3)
    added = sorted(cell.centre_px[0] for cell in find_cells(photo).cells if cell.centre_px[1] > 820)
    assert added == pytest.approx([100, 140, 300], abs=8)


def test_the_halves_of_a_large_cell_are_one_and_two_touching_cells_are_not():
    large, disc = (cv2.circle(np.zeros((2 * r, 2 * r), np.uint8), (r, r), r, 1, -1) for r in (55, 30))
    halves = [Cell((0, 0, 55, 110), large[:, :55]), Cell((55, 0, 110, 110), large[:, 55:])]
    assert are_one(*halves, 60)
    assert joined(halves).box_px == (0, 0, 110, 110)
    assert not are_one(Cell((0, 0, 60, 60), disc), Cell((56, 0, 116, 60), disc), 60)


@pytest.mark.parametrize("shape", [(300, 400), (16, 16), (16, 3000)])
@pytest.mark.parametrize("level", [0, 200, 255])
def test_an_even_picture_has_no_cells(shape, level):
    assert find_cells(np.full((*shape, 3), level, np.uint8)).cells == []


def test_clumps_do_not_make_the_cells_seem_larger():
    photo, random = np.full((800, 1000, 3), (225, 220, 215), np.uint8), np.random.default_rng(0)
    for row, column in np.ndindex(4, 5):
        alone = (row + column) % 3 == 0
        for offset in np.zeros((1, 2)) if alone else random.uniform(-45, 45, (14, 2)):
            centre = (200 * np.array([column, row]) + 100 + offset).astype(int)
            cv2.circle(photo, centre.tolist(), 30, (200, 145, 152), -1)
    assert find_cells(photo).diameter_px == pytest.approx(60, rel=0.12)
