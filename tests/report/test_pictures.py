import cv2
import numpy as np
import pytest

from lidhm.report import pictures, views


def painted(image, colour):
    """Where the image has this colour."""
    return np.abs(image[..., ::-1].astype(int) - list(bytes.fromhex(colour[1:]))).max(axis=-1) < 40


@pytest.mark.parametrize(("shape", "origin_px"), [((480, 640), (0, 0)), ((1500, 3000), (301, 77))])
def test_each_flagged_cell_gets_one_visible_marker_centred_on_it(make_field, shape, origin_px):
    field = make_field(shape=shape, origin_px=origin_px, spacing_px=90)
    away_from_edges = (origin_px[0] + 50, origin_px[1] + 50, shape[1] - 100, shape[0] - 100)
    field.cells["label"][~pictures.inside(field.cells, away_from_edges)] = "excluded"
    flagged = field.cells[field.cells["label"] == "infected"]
    marks = painted(pictures.marked(field.picture, field.cells), pictures.COLOURS["infected"]).astype(
        np.uint8
    )
    _, _, boxes, centres = cv2.connectedComponentsWithStats(cv2.dilate(marks, np.ones((9, 9), np.uint8)))
    zoom = 1500 / shape[1]
    expected = (np.column_stack([flagged["x_px"], flagged["y_px"]]) - origin_px + 0.5) * zoom - 0.5
    assert centres[1:] == pytest.approx(expected, abs=1)
    assert boxes[1:, 2].min() - 8 >= 15


def test_detail_shows_a_flagged_cell_and_outlines_each_other_one(make_field):
    drawn = make_field(shape=(1200, 1600), origin_px=(40, 30))
    box = views.detail(views.ShownField(1, drawn.picture, drawn.cells))
    shown = drawn.cells[pictures.inside(drawn.cells, box)]
    assert "infected" in shown["label"]
    outlines = painted(pictures.marked(drawn.picture, drawn.cells, box), pictures.COLOURS["uninfected"])
    _, hierarchy = cv2.findContours(outlines.astype(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    whole_cells = pictures.inside(shown, (box[0] + 3, box[1] + 3, box[2] - 6, box[3] - 6))
    assert np.sum(hierarchy[0, :, 3] >= 0) == np.sum(whole_cells & (shown["label"] == "uninfected")) > 5


def test_crowded_region_is_hatched_where_it_lies(make_field):
    field = make_field(origin_px=(100, 50), crowded=((400, 300, 200, 100),))
    hatched = painted(pictures.marked(field.picture, field.cells[:0], size_px=640), pictures.CROWDED_COLOUR)
    rows, columns = np.nonzero(hatched)
    assert (columns.min(), rows.min(), columns.max(), rows.max()) == (300, 250, 499, 349)


def test_crop_is_centred_on_its_cell_and_survives_the_frames_corner(make_field):
    field = make_field(origin_px=(100, 50))
    cell = field.cells[5]
    grey = cv2.cvtColor(pictures.crop(field.picture, cell["x_px"], cell["y_px"]), cv2.COLOR_BGR2GRAY)
    assert np.argwhere(grey > 120).mean(axis=0) == pytest.approx((47.5, 47.5), abs=0.5)
    corner = pictures.crop(field.picture, 100, 50)
    assert np.ptp(corner.reshape(-1, 3), axis=0).max() <= 2


def test_examples_span_the_scores(make_result):
    result = make_result()
    scores = views.examples(result, "uninfected", 12)["score"]
    assert len(set(scores)) == 12
    assert scores.tolist() == sorted(scores, reverse=True)
    assert scores[0] > -3 and scores[-1] < -5
    assert len(views.examples(result, "infected", 12)) == 10


@pytest.mark.parametrize(("width_um", "bar_um"), [(6224, 1000), (420, 50), (100, 20), (24, 2), (4, 0.5)])
def test_scale_bar(width_um, bar_um):
    assert pictures.round_length(width_um) == pytest.approx(bar_um)
