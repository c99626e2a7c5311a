import doctest
import inspect
import json
import shutil
import subprocess
import sys
import typing
from pathlib import Path

import numpy as np
import pandas
import pytest
from PIL import Image

import lidhm
from lidhm.pipeline.options import Options
from lidhm.pipeline.sources import holograms

FUNCTIONS = [getattr(lidhm, name) for name in lidhm.__all__ if name.islower()]


def test_an_editor_sees_every_setting():
    assert set(Options.__annotations__) == {*lidhm.Settings.__struct_fields__, "rig", "settings"}
    assert Path(lidhm.__file__).with_name("py.typed").exists() and "analyze" in dir(lidhm)


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_each_function_returns_an_exported_type_and_its_example_runs(function, bench, tmp_path, monkeypatch):
    hints = typing.get_type_hints(function)
    returned = hints["return"]
    assert hints["options"] == typing.Unpack[Options]
    assert "lidhm" not in returned.__module__ or getattr(lidhm, returned.__name__) is returned
    assert all(name in function.__doc__ for name in [*inspect.signature(function).parameters, "Returns"])
    monkeypatch.chdir(shutil.copytree(bench, tmp_path / "bench"))
    (example,) = doctest.DocTestFinder().find(function, globs={"lidhm": lidhm, "np": np})
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed


def test_a_result_shows_itself_briefly(result):
    assert repr(result).startswith("Result(status='detected', parasitemia_pct=") and len(repr(result)) < 120
    assert all(len(repr(part)) < 3000 for part in (result.calibration, result.fields[0].focus))
    html = result._repr_html_()
    assert all(words in html for words in ("parasites detected", "95% interval", "simulated", "Research use"))


def test_a_result_saves_plots_and_tabulates_itself(result, tmp_path):
    assert result.save(tmp_path / "out").exists()
    assert json.loads((tmp_path / "out/result.json").read_bytes())["cells_counted"] == result.cells_counted
    table, saved = result.to_pandas(), pandas.read_csv(tmp_path / "out/cells.csv")
    assert list(table) == list(saved) and (table["label"] == "infected").sum() == result.cells_flagged
    picture, masses = result.plot().axes
    assert picture.images and [text.get_text() for text in masses.get_legend().texts][:1] == ["Flagged"]


def test_an_unusable_frame_can_be_shown_too():
    result = lidhm.analyze(np.full((128, 128), 1000, np.uint16))
    assert repr(result) == "Result(status='invalid', cells_counted=0)" and result.to_pandas().empty
    assert result.plot().axes[0].get_title("left") in result._repr_html_()


def test_pandas_is_optional(result, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(lidhm.LidhmError, match="pip install pandas"):
        result.to_pandas()


def test_a_frame_is_whatever_numpy_takes_for_one(bench):
    class Elsewhere:
        def __fspath__(self):
            return str(bench / "sample.png")

    pixels = lidhm.read_hologram(Elsewhere()).pixels[:64, :96]
    forms = [
        pixels.tolist(),
        list(pixels),
        Image.fromarray(pixels),
        pandas.DataFrame(pixels),
        pixels.T.copy().T,
    ]
    for form in forms:
        assert np.array_equal(lidhm.read_hologram(form).pixels, pixels)
    names = [str(bench / "sample.png")] * 2
    lists = [[pixels, pixels], iter([pixels.tolist()] * 2), np.array(names), pandas.Series(names)]
    assert [len(list(holograms(sources, {}, None))) for sources in lists] == [2] * 4


@pytest.mark.parametrize("source", [None, 5, {}, [[1, 2], [3]], [None], b"bytes"])
def test_what_is_no_frame_is_refused(source):
    with pytest.raises(lidhm.FileError):
        lidhm.analyze(source)


@pytest.mark.parametrize("function", [lidhm.analyze, lidhm.calibrate, lidhm.reconstruct, lidhm.train])
def test_an_empty_glob_is_an_error_of_ours(function, tmp_path):
    with pytest.raises(lidhm.LidhmError, match=r"No hologram|Nothing to learn"):
        function(tmp_path.glob("*.png"))
    with pytest.raises(lidhm.LidhmError, match="No holograms"):
        lidhm.analyze_many(tmp_path.glob("*.png"), tmp_path / "out")


def test_one_path_stands_for_a_list(bench):
    with pytest.raises(lidhm.FileError, match=r"Cannot read missing\.csv"):
        lidhm.train("missing.csv", calibration=bench / "healthy.json")


def test_settings_count_as_keywords_and_replace_the_users_rig(bench, tmp_path, monkeypatch):
    def read(source, **options):
        return lidhm.read_hologram(source, **options).settings

    monkeypatch.setenv("LIDHM_HOME", str(tmp_path))
    (tmp_path / "rig.toml").write_text("z_um = 700")
    shutil.copy(bench / "sample.png", image := tmp_path / "frame.png")
    image.with_suffix(".json").write_text('{"wavelength_nm": 505, "pixel_um": 1.4}')
    found = read(image, settings=lidhm.Settings(pixel_um=1.12, thickness_um=3), thickness_um=4)
    assert (found.wavelength_nm, found.pixel_um, found.thickness_um, found.z_um) == (505, 1.12, 4, None)
    assert read(image).z_um == 700 and read(image, settings=found) == found
    for wrong in (lidhm.Settings(wavelength_nm=0.525), lidhm.Settings(method="fast"), {"pixel_um": 1}):
        with pytest.raises(lidhm.SettingError, match="must be"):
            read(image, settings=wrong)


def test_a_rig_applies_to_a_frame_that_was_already_read(bench, tmp_path):
    (tmp_path / "blue.toml").write_text("wavelength_nm = 470\npixel_um = 1.12")
    hologram = lidhm.read_hologram(bench / "sample.png")
    changed = lidhm.read_hologram(hologram, rig=tmp_path / "blue.toml", pixel_um=1.4).settings
    assert (changed.wavelength_nm, changed.pixel_um) == (470, 1.4)


def test_using_lidhm_alters_no_other_package_and_loads_no_heavy_one(bench):
    script = f"""
import sys, lidhm
lidhm.analyze({str(bench / "sample.png")!r}, roi=(0, 0, 256, 256))
assert not {{"matplotlib", "pandas", "scipy"}} & sys.modules.keys()
import pyfftw
pyfftw.pyfftw, pyfftw.interfaces, pyfftw.builders
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr == ""
