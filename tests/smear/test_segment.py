import cv2
import numpy as np
import pytest

from lidhm.smear.segment import find_cells


@pytest.mark.parametrize(("zoom", "eyepiece"), [(1, False), (1, True), (0.6, False), (2.2, True)])
def test_each_red_cell_is_found_once_and_the_white_cell_left_out(draw, zoom, eyepiece):
    photo, centres = draw.field(infected=5, eyepiece=eyepiece)
    found = find_cells(cv2.resize(photo, None, fx=zoom, fy=zoom))
    boxes = np.array([cell.box_px for cell in found.cells if not cell.excluded]) / zoom
    offsets = np.linalg.norm((boxes[:, :2] + boxes[:, 2:]) / 2 - centres[:, None], axis=2)
    assert len(boxes) == len(centres)
    assert offsets.min(axis=1).max() < 5
    assert {cell.excluded for cell in found.cells} == {"", "white cell"}
    assert found.diameter_px == pytest.approx(60 * zoom, rel=0.12)


@pytest.mark.parametrize("shape", [(300, 400), (16, 16), (16, 3000)])
@pytest.mark.parametrize("level", [0, 200, 255])
def test_an_even_picture_has_no_cells(shape, level):
    assert find_cells(np.full((*shape, 3), level, np.uint8)).cells == []
