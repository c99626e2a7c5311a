import json
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
import tifffile

from lidhm.optics.results import Focus, Reconstruction
from lidhm.optics.sweep import Sweep
from lidhm.report import reconstruction


def made(field, focus, phase_rad, amplitude, misfit):
    return Reconstruction(
        source=field.source,
        settings=field.settings,
        focus=focus,
        sample_pixel_um=1.5,
        phase_rad=phase_rad,
        amplitude=amplitude,
        misfit=misfit,
        origin_px=(0, 0),
        doubtful=phase_rad > 1,
        doubtful_objects=int((phase_rad > 1).any()),
        sweep=Sweep.of(amplitude - 1, focus.depth_um, field.settings, (0, 0), small=True),
    )


def test_maps_preview_curve_and_record(make_field, tmp_path):
    field = make_field()
    phase_rad = field.picture.phase_rad(slice(None), slice(None))
    amplitude = 1 - phase_rad / 10
    reconstruction.write(made(field, field.focus, phase_rad, amplitude, 0.05), tmp_path)

    assert np.array_equal(tifffile.imread(tmp_path / "phase.tif"), phase_rad)
    assert np.array_equal(tifffile.imread(tmp_path / "amplitude.tif"), amplitude)
    assert np.array_equal(tifffile.imread(tmp_path / "doubtful.tif") > 0, phase_rad > 1)
    record = json.loads((tmp_path / "result.json").read_bytes())
    assert (record["focus_um"], record["inputs"][0]["sha256"]) == (1000, field.source.sha256)

    preview = cv2.imread(str(tmp_path / "preview.png"), cv2.IMREAD_GRAYSCALE)
    assert np.argmax(preview[-22, 16:] > 0) == round(1000 * 100 / (640 * 1.5))  # a bar of 0.1 mm

    svg = ElementTree.parse(tmp_path / "focus.svg")
    points = np.array([point.split(",") for point in svg.find(".//{*}polyline").get("points").split()], float)
    ticks = {text.text: float(text.get("x")) for text in svg.findall(".//{*}text")}
    assert points[points[:, 1].argmin(), 0] == pytest.approx(ticks["1,000"])


def test_a_flat_field_at_a_given_depth_has_no_curve(make_field, tmp_path):
    field, flat = make_field(), np.zeros((70, 33), np.float32)
    focus = Focus(depth_um=500, centre_px=(0, 0))
    reconstruction.write(made(field, focus, flat, flat + 1, None), tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {
        "phase.tif",
        "amplitude.tif",
        "preview.png",
        "report.html",
        "result.json",
    }
