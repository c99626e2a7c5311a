"""From simulated sensor counts to cells, against the simulator's truth."""

import numpy as np
import pytest
from scipy.spatial import cKDTree

import lidhm
from lidhm.core.errors import CancelledError, SettingError
from lidhm.optics import tiles
from lidhm.pipeline.measure import measure


def matches(cells, truth, margin_px=72, side_px=1024):
    """The healthy cells away from the edge, and the row that was found for each."""
    places = np.c_[truth["x_px"], truth["y_px"]]
    wanted = (truth["variant"] == "healthy") & ((places > margin_px) & (places < side_px - margin_px)).all(
        axis=1
    )
    distance, row = cKDTree(np.c_[cells["x_px"], cells["y_px"]]).query(places[wanted])
    assert np.mean((distance < 1) & (cells["label"][row] != "excluded")) > 0.98
    return truth[wanted], cells[row]


@pytest.mark.parametrize(
    "traits",
    [
        {"depth_um": 1025, "tilt_um_per_mm": (12, -8)},
        {"mcv_fl": 110},
        {"monochrome": True},
        {"wavelength_nm": 630},
        {"wavelength_nm": 460},
        {"flicker_pct": 8},
    ],
    ids=str,
)
def test_depth_and_dry_mass_of_each_cell(lab, traits):
    discs = traits | {"ideal_discs": True}
    true, found = matches(lab.field(**discs).cells, lab.simulated(**discs).truth)
    # Thicker discs are stronger diverging lenses, and their sharpest plane lies 5 µm too far.
    thick = traits in ({"mcv_fl": 110}, {"wavelength_nm": 460})
    assert np.median(found["z_um"] - true["z_um"]) == pytest.approx(4 if thick else 0, abs=4)
    errors = np.abs(found["dry_mass_pg"] / true["dry_mass_pg"] - 1)
    assert np.median(errors) < 0.03 and np.percentile(errors, 95) < 0.08
    assert np.median(found["area_um2"] / true["area_um2"]) == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("led", [{}, {"bandwidth_nm": 26}, {"bandwidth_nm": 38, "depth_um": 1200}], ids=str)
def test_measured_cells_are_weighed_under_an_led_that_is_unlike_its_data_sheet(lab, led):
    made = lab.simulated(**led)
    true, found = matches(lidhm.analyze(made.hologram(), bandwidth_nm=32).cells, made.truth)
    assert np.median(np.abs(found["dry_mass_pg"] / true["dry_mass_pg"] - 1)) < 0.03


def test_a_small_frame_fits_as_well_as_a_large_one(lab):
    small = measure(lab.simulated(width_px=384, height_px=384).hologram())
    assert small.misfit == pytest.approx(lab.field().misfit, abs=0.01)


def test_the_papers_method_finds_the_cells_too(lab):
    made = lab.simulated(cells_per_mm2=250)
    true, found = matches(lidhm.analyze(made.hologram(), method="paper").cells, made.truth)
    assert np.corrcoef(true["dry_mass_pg"], found["dry_mass_pg"])[0, 1] > 0.3


def test_a_blank_frame_removes_dust_on_the_sensor(lab):
    dusty, blank = (lab.simulated(sensor_dust_per_mm2=150, cells_per_mm2=n, seed=n) for n in (250, 0))
    errors = []
    for background in (None, blank.pixels):
        cells = (
            lidhm.analyze(dusty.pixels, background=background, bayer="BGGR", black_level=256).fields[0].cells
        )
        true, found = matches(cells, dusty.truth)
        errors.append(np.percentile(np.abs(found["dry_mass_pg"] / true["dry_mass_pg"] - 1), 99))
    assert errors[1] < errors[0]


def test_a_region_keeps_the_sensors_coordinates(lab):
    whole, part = lab.field(), lidhm.analyze(lab.simulated().hologram(), roi=(301, 203, 500, 400))
    cells = part.cells[part.cells["label"] != "excluded"]
    distance, row = cKDTree(np.c_[whole.cells["x_px"], whole.cells["y_px"]]).query(
        np.c_[cells["x_px"], cells["y_px"]]
    )
    assert len(cells) > 100 and np.percentile(distance, 99) < 0.3 and cells["x_px"].min() > 301
    assert np.median(cells["dry_mass_pg"] / whole.cells["dry_mass_pg"][row]) == pytest.approx(1, abs=0.01)


def test_a_transposed_frame_gives_the_same_cells(lab):
    turned = lidhm.analyze(lab.simulated().pixels.T, bayer="BGGR", black_level=256).fields[0].cells
    assert np.median(turned["dry_mass_pg"]) == pytest.approx(
        np.median(lab.field().cells["dry_mass_pg"]), rel=0.003
    )
    assert len(turned) == pytest.approx(len(lab.field().cells), abs=3)


def test_the_number_of_threads_changes_nothing(lab):
    tables = []
    for threads in (1, 3, 2):
        tiles.set_threads(threads)
        tables.append(measure(lab.simulated().hologram()).cells.tobytes())
    assert len(set(tables)) == 1


def test_the_label_mask_matches_the_table(lab):
    field = lab.field()
    pixels = np.bincount(field.picture.label_mask().ravel())[1:]
    assert np.median(pixels * field.picture.sample_pixel_um**2 / field.cells["area_um2"]) == pytest.approx(
        1, rel=1e-3
    )


@pytest.mark.parametrize(
    ("traits", "options", "cause"),
    [
        ({"cells_per_mm2": 0}, {}, "blank"),
        *(
            ({"cells_per_mm2": 0, "width_px": 256, "height_px": 256, "seed": n}, {}, "blank")
            for n in range(3)
        ),
        ({"exposure": 3}, {}, "Shorten the exposure"),
        ({"exposure": 0}, {}, "dark"),
        ({}, {"z_range_um": (1300, 3000)}, "No focus was found between 1300 and 3000"),
        ({}, {"z_range_um": (300, 960)}, "No focus was found between 300 and 960"),
        ({}, {"roi": (0, 0, 20, 20)}, "at least 64"),
    ],
)
def test_an_unusable_frame_is_invalid_and_says_why(lab, traits, options, cause):
    result = lidhm.analyze(lab.simulated(**traits).hologram(), **options)
    assert (result.status, result.parasitemia_pct, result.ci95_pct) == ("invalid", None, None)
    assert cause in result.reasons[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"pixel_um": 5}, "too coarse"),
        ({"roi": (900, 0, 200, 200)}, "roi reaches past"),
        ({"source_mm": 2}, "source_mm"),
        ({"background": "blank.png"}, "its own background"),
    ],
)
def test_settings_that_cannot_work_are_refused(lab, options, cause):
    with pytest.raises(SettingError, match=cause):
        lidhm.analyze(lab.simulated().hologram(), **options)


def test_a_cancelled_analysis_writes_nothing(lab, tmp_path):
    def cancel(stage, done):
        if done > 0:
            raise CancelledError

    with pytest.raises(CancelledError):
        lidhm.analyze(lab.simulated().hologram(), out=tmp_path / "report", progress=cancel)
    assert not (tmp_path / "report").exists()
