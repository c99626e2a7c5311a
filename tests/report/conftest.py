"""Results built from drawn cells, so that every position, label and count is known."""

import dataclasses

import cv2
import numpy as np
import pytest

from lidhm.calibration.record import Calibration
from lidhm.cells.blood import BloodIndices
from lidhm.cells.measurement import PICTURE_RANGE_RAD, Measurement, Picture
from lidhm.cells.table import FEATURES, new_table
from lidhm.core.hologram import Source
from lidhm.core.quality import Check
from lidhm.core.settings import Settings
from lidhm.diagnosis.result import Result
from lidhm.optics.results import Focus
from lidhm.paper import rules as paper

PIXEL_UM = 1.5
DEPTHS_UM = np.arange(300.0, 3001, 100)
FOCUS = Focus(
    depth_um=1000.0,
    centre_px=(0, 0),
    curve_depths_um=tuple(DEPTHS_UM.tolist()),
    curves={"tenengrad": tuple((1 / (1 + ((DEPTHS_UM - 1000) / 150) ** 2)).tolist())},
)
CHECKS = (Check("Cell density", True, "251 cells/mm²", "at most 2,000", "Dilute the sample."),)


def draw_field(name="sample.png", shape=(480, 640), origin_px=(0, 0), spacing_px=40, crowded=(), seed=0):
    """Cells on a grid. The first two are excluded, and every twentieth from the sixth is flagged."""
    random = np.random.default_rng(seed)
    rows, columns = (
        axis.ravel() for axis in np.mgrid[20 : shape[0] - 9 : spacing_px, 20 : shape[1] - 9 : spacing_px]
    )
    cells = new_table(rows.size)
    cells["cell"] = np.arange(1, rows.size + 1)
    cells["x_px"], cells["y_px"] = columns + origin_px[0], rows + origin_px[1]
    for feature, mean in zip(FEATURES, (48, 0.4, 0.75, 0.85, 30, 1.4, 1.5), strict=True):
        cells[feature] = random.normal(mean, 0.08 * mean, rows.size)
    cells["label"], cells["score"] = "uninfected", random.normal(-4, 1, rows.size)
    cells["label"][5::20], cells["phase_rad"][5::20] = "infected", 3
    cells["score"][5::20] *= -1
    cells["probability"] = 1 / (1 + np.exp(-cells["score"]))
    cells["lopsidedness"] = random.uniform(0, 0.05, rows.size) + 0.1 * cells["probability"]
    cells["label"][:2], cells["reason"][:2] = "excluded", ("edge", "large")

    numbers = np.zeros(shape, np.uint16)
    numbers[rows, columns] = cells["cell"]
    numbers = cv2.dilate(numbers, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5)))
    levels = np.interp([0, *cells["phase_rad"]], PICTURE_RANGE_RAD, (0, 255)).round().astype(np.uint8)
    pixels = np.flatnonzero(numbers)
    fringes = random.normal(1, 0.1, (128, 128)).astype(np.float32)
    picture = Picture(
        origin_px,
        PIXEL_UM,
        levels[numbers],
        pixels,
        numbers.flat[pixels],
        fringes,
        (*origin_px, 128, 128),
        crowded,
    )
    source = Source(
        name=name, sha256=f"{seed:064x}", shape=shape, simulated=True, assumptions=("Black is 256.",)
    )
    return Measurement(source, Settings(), cells, FOCUS, picture, CHECKS)


@pytest.fixture
def make_field():
    return draw_field


@pytest.fixture
def calibration():
    donor = draw_field("donor.png", seed=9)
    donor.cells["label"][5::20] = "excluded"
    return Calibration(
        name="monday",
        created="2026-03-02T09:30:00+00:00",
        settings=donor.settings,
        sources=(donor.source,),
        cell_count=2300,
        focus_um=1000.0,
        mch_pg=29.8,
        checks=CHECKS,
        donor=None,
        paper=paper.reference(donor.cells),
    )


@pytest.fixture
def make_result(calibration):
    def make(*fields, **changes):
        fields = fields or (draw_field(),)
        cells = np.concatenate([field.cells for field in fields])
        cells["field"] = np.repeat(range(len(fields)), [len(field.cells) for field in fields])
        result = Result(
            status="detected",
            reasons=(),
            fields=fields,
            cells=cells,
            calibration=calibration,
            parasitemia_pct=5.26,
            ci95_pct=(2.76, 9.11),
            parasites_per_ul=263_000,
            blood=BloodIndices(29.84, 12.2),
            checks=CHECKS,
        )
        return dataclasses.replace(result, **changes)

    return make


@pytest.fixture
def results(make_result, calibration):
    """One of each kind of report."""
    no_number = {"parasitemia_pct": None, "ci95_pct": None, "parasites_per_ul": None}
    withheld = {"status": "withheld", "reasons": ("Too crowded. Dilute the sample.",), **no_number}
    field = draw_field()
    blank = Measurement(
        Source(name="blank.png", sha256="b" * 64, shape=(480, 640)),
        Settings(),
        new_table(0),
        problem="It is blank.",
    )
    none = np.empty(0, int)
    empty = dataclasses.replace(
        field,
        cells=new_table(0),
        picture=dataclasses.replace(field.picture, cell_pixels=none, cell_numbers=none),
    )
    labelled, counts = paper.classify(field.cells, calibration.paper, Settings())
    labelled["score"] = labelled["probability"] = labelled["lopsidedness"] = np.nan
    unjudged = labelled.copy()
    unjudged["label"][2:] = "unclassified"
    return {
        "detected": make_result(),
        "not_detected": make_result(status="not_detected", parasitemia_pct=0.0, ci95_pct=(0.0, 0.2411)),
        "withheld": make_result(
            draw_field(origin_px=(100, 50), crowded=((400, 300, 300, 200),)),
            checks=(*CHECKS, Check("Crowding", False, "20%", "none", "Dilute the sample.")),
            **withheld,
        ),
        "uncalibrated": make_result(cells=unjudged, calibration=None, **withheld),
        "empty": make_result(empty, blood=None, **withheld),
        "invalid": make_result(
            blank, status="invalid", reasons=(blank.problem,), blood=None, checks=(), **no_number
        ),
        "pooled": make_result(blank, field, draw_field("second.png", (600, 400), seed=1)),
        "paper": make_result(cells=labelled, paper=counts, **withheld),
    }
