from pathlib import Path

import pytest

from lidhm.core.errors import FileError
from lidhm.files.formats import count_frames
from lidhm.files.listing import image_files
from lidhm.files.output import staged


def touched(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()
    return [folder / name for name in names]


def test_a_folder_gives_its_images_but_not_results_or_the_blank(tmp_path):
    for name in ("a.PNG", "a.json", "._a.PNG", "blank.png", "day 2/b.tif"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    with staged(tmp_path / "day 2") as scratch:
        (scratch / "result.json").touch()
        (scratch / "phase.tif").touch()
    found = image_files([tmp_path, tmp_path / "day 2/../a.PNG"], tmp_path / "blank.png")
    assert found == [tmp_path / "a.PNG", tmp_path / "day 2/b.tif"]
    with pytest.raises(FileError, match="holds no images"):
        image_files([tmp_path / "home"])


def test_numbers_in_names_count_as_numbers(tmp_path):
    days = touched(tmp_path, "day1.png", "Day2.png", "day10.png", "week 9/a.png", "week 10/a.png")
    assert image_files([tmp_path]) == days
    assert image_files(sorted(map(str, days))) == days  # as the C locale expands *
    assert image_files([days[2], days[0], days[1]]) == days[:3]  # as en_US does
    assert image_files(days[::-1]) == days[::-1]  # an order that someone chose


def test_links_are_followed_once_and_what_cannot_be_read_is_still_listed(tmp_path, monkeypatch):
    touched(tmp_path, "elsewhere/a.png", "study/z.png")
    study = tmp_path / "study"
    for name, target in {
        "day 1": "elsewhere",
        "loop": "study",
        "gone": "unplugged",
        "me.png": "study/me.png",
    }.items():
        (study / name).symlink_to(tmp_path / target)
    (study / "lost+found").mkdir()

    def listed(folder, usual=Path.iterdir):
        if folder.name == "lost+found":  # root, who runs these tests in CI, may read anything
            raise PermissionError(13, "Permission denied")
        return usual(folder)

    monkeypatch.setattr(Path, "iterdir", listed)
    found = image_files([study])
    assert found == [study / name for name in ("day 1/a.png", "gone", "lost+found", "me.png", "z.png")]
    for path in found[1:4]:
        with pytest.raises(FileError, match="Cannot read"):
            count_frames(path)
