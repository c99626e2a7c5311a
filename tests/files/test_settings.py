import json
import math

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lidhm.core.errors import FileError, SettingError
from lidhm.core.settings import Settings
from lidhm.files import stored
from lidhm.files.settings import catalogue, read_sidecar, resolve, to_plain


def test_options_override_the_sidecar_which_overrides_the_rig(tmp_path, own_home, read, mosaic):
    (own_home / "rig.toml").write_text("wavelength_nm = 520\npixel_um = 1.4\nsource_mm = 80")
    np.save(tmp_path / "a.npy", mosaic)
    found = read(tmp_path / "a.npy", {"pixel_um": 1.12, "source_mm": 60}, source_mm=40).settings
    assert (found.bandwidth_nm, found.wavelength_nm, found.pixel_um, found.source_mm) == (32, 520, 1.12, 40)


def test_a_named_rig_replaces_the_usual_one(tmp_path, own_home):
    (own_home / "rig.toml").write_text("wavelength_nm = 520")
    (tmp_path / "laser.toml").write_text("bandwidth_nm = 0")
    assert resolve({"rig": tmp_path / "laser.toml"}) == Settings(bandwidth_nm=0)
    with pytest.raises(FileError, match=r"other\.toml: No such file"):
        resolve({"rig": tmp_path / "other.toml"})


def test_settings_are_read_as_people_save_them(tmp_path, own_home):
    toml = '\ufeffWavelength_NM = "530"\r\nsource-mm = inf\r\nBayer = "rggb"\r\nz_range_um = [100, 900]\r\n'
    (own_home / "rig.toml").write_bytes(toml.encode())
    assert resolve({}) == Settings(wavelength_nm=530, source_mm=math.inf, bayer="RGGB", z_range_um=(100, 900))
    sidecar = '\ufeff{\r\n"BAYER": "None", "source_mm": Infinity, "z_um": null, "Simulated": true\r\n}'
    (tmp_path / "A.JSON").write_bytes(sidecar.encode())
    assert read_sidecar(tmp_path / "A.PNG") == ({"bayer": "none", "source_mm": math.inf}, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"wavelength_nm": 0.525}, "wavelength_nm must be a number at least 200 and at most 2,000.*in nm"),
        ({"pixel_um": 1550}, "pixel_um must be .*not 1550.*in µm"),
        ({"source_mm": 0.1}, "source_mm must be .*in mm"),
        ({"z_range_um": (0.3, 3)}, "z_range_um must be 2 values.*in µm"),
        ({"z_range_um": (900, 100)}, "lesser depth first"),
        ({"wavelength": 525}, "Did you mean wavelength_nm"),
        ({"bayer": "BGRG"}, "one of BGGR"),
        ({"black_level": math.nan}, "black_level must be"),
        ({"white_level": "inf"}, "white_level must be"),
        ({"pixel_um": 1.5, "Pixel_um": 1.6}, "given twice"),
    ],
)
def test_a_wrong_setting_is_named_with_its_unit(options, message):
    with pytest.raises(SettingError, match=message):
        resolve(options)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", b'{"pixel_um": 1550}', "pixel_um must be"),
        ("a.json", b'{"pixel_um": 1.5, "pixel_um": 2}', "given twice"),
        ("a.json", b'{"pixel_um": 1,55}', "not valid JSON"),
        ("a.json", b"[]", "one JSON object"),
        ("a.json", "{}".encode("utf-16"), "not UTF-8"),
        pytest.param("a.json", b" " * 2_000_000, "larger than 1 MB", id="huge"),
        ("home/rig.toml", b"pixel_um = 1,55", "not valid TOML.*line 1"),
        ("home/rig.toml", b"colour = 3", "not a setting"),
    ],
)
def test_a_wrong_settings_file_is_named(tmp_path, read, mosaic, name, content, message):
    np.save(tmp_path / "a.npy", mosaic)
    (tmp_path / name).write_bytes(content)
    with pytest.raises((FileError, SettingError), match=f"{name[-6:]}.*{message}"):
        read(tmp_path / "a.npy")


def test_recorded_settings_repeat_the_run():
    chosen = resolve({"source_mm": np.float32("inf"), "roi": np.array([2, 4, 64, 64]), "z_um": np.int64(900)})
    assert resolve(json.loads(json.dumps(to_plain(chosen), allow_nan=False))) == chosen
    assert (chosen.source_mm, chosen.roi) == (math.inf, (2, 4, 64, 64))


@settings(derandomize=True, database=None, deadline=None)
@given(
    name=st.sampled_from(list(catalogue())),
    value=st.recursive(st.booleans() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=5),
)
def test_any_value_is_refused_by_name_or_survives_being_recorded(name, value):
    try:
        chosen = resolve({"rig": {}, name: value})
    except SettingError as error:
        assert str(error).startswith(name) and "\n" not in str(error)
    else:
        assert resolve({"rig": {}, **to_plain(chosen)}) == chosen


class Note(msgspec.Struct):
    settings: Settings
    values: bytes
    format_version: int = 1


def test_a_stored_struct_reads_back_after_windows_has_saved_it(tmp_path):
    note = Note(Settings(source_mm=math.inf), b"\0\xff")
    (tmp_path / "a.json").write_bytes(b"\xef\xbb\xbf" + stored.encode(note).replace(b"\n", b"\r\n"))
    assert stored.read(tmp_path / "a.json", Note, 1) == note


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"format_version": 2, "layout": "new"}', "newer lidhm"),
        ("{}", "not a lidhm note"),
        ('{"se', "damaged"),
    ],
)
def test_a_stored_struct_is_never_misread(tmp_path, content, message):
    (tmp_path / "a.json").write_text(content)
    with pytest.raises(FileError, match=message):
        stored.read(tmp_path / "a.json", Note, 1)
