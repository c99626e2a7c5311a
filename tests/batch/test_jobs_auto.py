import numpy as np
import pytest

from lidhm.pipeline.batch import processes


@pytest.mark.parametrize(
    ("frames", "free_mb", "expected"),
    [(3, 8000, 1), (4, 8000, 2), (40, 8000, 4), (40, 1200, 2), (40, 100, 1)],
)
def test_processes_are_started_only_for_a_long_batch_that_fits(
    tmp_path, monkeypatch, frames, free_mb, expected
):
    np.lib.format.open_memmap(full := tmp_path / "full.npy", "w+", np.uint8, (3040, 4056))
    monkeypatch.setattr(processes, "CORES", 8)
    monkeypatch.setattr(processes.memory, "available_bytes", lambda: free_mb * 1e6)
    assert processes.worth_starting([full] * frames) == expected


def test_an_unreadable_file_is_left_for_its_own_row(tmp_path):
    assert processes.worth_starting([tmp_path / "missing.png"] * 50) == 1
