"""The plan cache and the choice of library, each in a fresh process as users meet them."""

import os
import subprocess
import sys

import pytest

TRANSFORM = """
import numpy as np
from lidhm.optics import fft
image = np.random.default_rng(0).normal(size=(64, 96)).astype(np.float32)
work, real = fft.plane(image.shape), fft.real_plane(image.shape)
work.values[:] = real.values[:] = image
work.forward(), real.forward()
assert np.allclose(work.values, np.fft.fft2(image), atol=1e-3)
assert np.allclose(real.half, np.fft.rfft2(image), atol=1e-3)
work.inverse()
assert np.allclose(work.values / image.size, image, atol=1e-5)
"""


def run(home, code=TRANSFORM):
    done = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | {"LIDHM_HOME": str(home)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_plans_are_kept_and_a_corrupt_cache_is_replaced(tmp_path):
    wisdom = tmp_path / "cache" / "fftw-wisdom"
    wisdom.parent.mkdir()
    wisdom.write_bytes(b"(fftw-3.3.5 \xff\x00 nonsense")
    run(tmp_path)
    written = wisdom.stat().st_mtime_ns
    run(tmp_path)
    assert b"fftwf_wisdom" in wisdom.read_bytes() and wisdom.stat().st_mtime_ns == written


def test_a_home_that_cannot_be_written_costs_only_time(tmp_path):
    (tmp_path / "file").touch()
    assert run(tmp_path / "file" / "home", TRANSFORM + "print('done')") == "done\n"


@pytest.mark.parametrize("library", ["fftw", "scipy"])
def test_the_stored_library_is_used(tmp_path, library):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "fft-library").write_text(library)
    assert (
        run(tmp_path, TRANSFORM + "import sys; print('scipy.fft' in sys.modules)")
        == f"{library == 'scipy'}\n"
    )


def test_the_faster_library_is_stored(tmp_path):
    faster = run(tmp_path, "from lidhm.optics import fft; t = fft.choose_fastest(); print(min(t, key=t.get))")
    assert (tmp_path / "cache" / "fft-library").read_text() == faster.strip()


def test_pyfftw_itself_still_imports_afterwards(tmp_path):
    assert run(tmp_path, TRANSFORM + "import pyfftw; print(pyfftw.FFTW is fft.pyfftw.FFTW)") == "True\n"
