"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from lidhm.cli import main
from lidhm.files import settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# In the order in which a reader meets them; each uses the files that the earlier ones made.
RUNNABLE = [
    "using",
    "command-line",
    "python-api",
    "focus",
    "paper-method",
    "batches",
    "experiments",
    "calibration",
    "simulator",
]


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    return [(language, text) for language, text in found if language in languages]


def commands(text):
    lines = text.replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("lidhm ")]


def supply_the_readers_own_files():
    for name in ("holograms/a", "holograms/b", "monday/a1", "monday/a2", "tuesday/b1"):
        Path(name).parent.mkdir(exist_ok=True)
        for suffix in (".png", ".json"):
            shutil.copy(f"sample{suffix}", f"{name}{suffix}")
    for arguments in (
        "simulate beads.tif --width-px 256 --height-px 256 --cells-per-mm2 0 --beads-per-mm2 200",
        "calibrate donor.png --name donor-monday",
        "calibrate donor.png --out tuesday/donor.json",
    ):
        assert CliRunner().invoke(main, arguments).exit_code == 0


def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LIDHM_HOME", str(tmp_path / "home"))
    for name in RUNNABLE:
        names = {"__name__": "__main__"}
        for language, text in blocks(ROOT / "docs" / f"{name}.md", "sh", "python", "csv"):
            if language == "python":
                exec(text, names)
            elif language == "csv":
                Path("sheet.csv").write_text(text, "utf-8")
            for arguments in commands(text):
                if "--scheduler" not in arguments:  # the cluster has its own test
                    said = CliRunner().invoke(
                        main, [re.sub(r"\[?NAME]?", "donor", word) for word in arguments]
                    )
                    assert said.exit_code == 0, (name, arguments, said.output)
        if name == "using":
            supply_the_readers_own_files()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_command_and_option_exists(page):
    """This also covers the examples that need a camera, a cluster or photographs."""
    for _, text in blocks(page, "sh"):
        for arguments in commands(text):
            command = main
            while isinstance(command, click.Group):
                command = command.get_command(None, arguments.pop(0))
            known = {name for parameter in command.params for name in parameter.opts}
            assert {word for word in arguments if word.startswith("--")} <= known | {"--help"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_the_profiles_and_the_sidecar_are_valid(tmp_path):
    assert settings.resolve({"rig": ROOT / "calibration" / "rig.toml"}) == settings.resolve({"rig": {}})
    for language, text in blocks(ROOT / "docs" / "file-formats.md", "toml", "json"):
        (tmp_path / f"frame.{language}").write_text(text, "utf-8")
    assert settings.resolve({"rig": tmp_path / "frame.toml"}).pixel_um == 1.12
    assert settings.read_sidecar(tmp_path / "frame.png")[0]["black_level"] == 256
