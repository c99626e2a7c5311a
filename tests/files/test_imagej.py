"""The real ImageJ writes files that we read, and opens ours with their scale."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from lidhm.files.images import read_holograms, write_hologram, write_map, write_stack

IMAGEJ = Path("/usr/share/java/ij.jar")  # Debian's `imagej`
MACRO = """
function scale(size, unit) { setVoxelSize(size, size, 1, unit); }
function keep(name) { saveAs("Tiff", getArgument() + "/" + name); }
function fresh(name) { close("*"); open(getArgument() + "/" + name); }

fresh("mosaic.png"); keep("plain");
scale(1.12, "um"); keep("um");
scale(0.00112, "mm"); keep("mm");
scale(0.000112, "cm"); keep("cm");
scale(1120, "nm"); run("32-bit"); keep("float");
fresh("mosaic.png"); run("Copy");
for (page = 1; page < 4; page++) { run("Add Slice"); run("Paste"); run("Add...", "slice value=" + page); }
keep("stack");
fresh("grey.png"); run("Fire"); keep("tinted");
fresh("colour.png"); keep("rgb"); run("Make Composite"); keep("composite");

ours = newArray("hologram.tif", "phase.tif", "mask.tif", "depths.tif");
for (n = 0; n < ours.length; n++) {
    fresh(ours[n]); setSlice(nSlices);
    getVoxelSize(across, down, step, unit); getDimensions(width, height, channels, depths, times);
    facts = "" + across + " " + down + " " + step + " " + channels + " " + depths + " " + getPixel(7, 5);
    inMicrons = matches(unit, "microns?|\\\\xb5m");
    File.saveString(facts + " " + inMicrons, getArgument() + "/" + ours[n] + ".txt");
}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory, mosaic, scene, picture_of):
    if not (IMAGEJ.exists() and shutil.which("xvfb-run")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs: apt-get install imagej xvfb xauth")
    folder = tmp_path_factory.mktemp("imagej")
    pictures = {"mosaic": mosaic, "grey": np.uint8(120 * scene), "colour": picture_of(0.03, 0.4, 0.12)}
    for name, samples in pictures.items():
        Image.fromarray(samples).save(folder / f"{name}.png")
    write_hologram(folder / "hologram.tif", mosaic, {"pixel_um": 1.12})
    write_map(folder / "phase.tif", -scene, 1.53)
    write_map(folder / "mask.tif", np.full(scene.shape, 300), 1.53)
    planes = (np.float32(scene + plane) for plane in range(6))
    write_stack(folder / "depths.tif", planes, (3, 2, *scene.shape), 1.53, 25)
    (folder / "macro.ijm").write_text(MACRO)
    java = ["java", "-XX:TieredStopAtLevel=1", f"-Duser.home={folder}", "-jar", IMAGEJ, "-port0"]
    # On an error ImageJ waits in a dialog; `timeout` then ends it, so that xvfb-run can clean up.
    subprocess.run(
        ["xvfb-run", "-a", "timeout", "60", *java, "-batch", folder / "macro.ijm", folder], check=True
    )
    return folder


@pytest.mark.parametrize("name", ["plain", "um", "mm", "cm", "float"])
def test_we_read_its_counts_and_its_scale(folder, read, mosaic, name):
    hologram = read(folder / f"{name}.tif")
    assert np.array_equal(hologram.pixels, mosaic)
    assert hologram.settings.pixel_um == pytest.approx(1.55 if name == "plain" else 1.12, rel=1e-3)


def test_we_read_its_stack(folder, mosaic):
    pages = [hologram.pixels for hologram in read_holograms(folder / "stack.tif", {})]
    assert np.array_equal(pages, [mosaic + page for page in range(4)])


@pytest.mark.parametrize(
    ("name", "original"), [("rgb", "colour"), ("composite", "colour"), ("tinted", "grey")]
)
def test_we_read_its_pictures(folder, read, name, original):
    assert np.array_equal(read(folder / f"{name}.tif").pixels, read(folder / f"{original}.png").pixels)


def test_it_opens_ours_with_their_scale_in_microns(folder, mosaic, scene):
    expected = {
        "hologram": [1.12, 1.12, 1, 1, 1, mosaic[5, 7]],
        "phase": [1.53, 1.53, 1, 1, 1, -scene[5, 7]],
        "mask": [1.53, 1.53, 1, 1, 1, 300],
        "depths": [1.53, 1.53, 25, 2, 3, scene[5, 7] + 5],
    }
    for name, facts in expected.items():
        assert np.loadtxt(folder / f"{name}.tif.txt") == pytest.approx([*facts, 1], rel=1e-3)
