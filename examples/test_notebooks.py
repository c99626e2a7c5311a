"""The notebooks run in a real kernel. They take too long for `make test`, so CI runs `pytest examples`."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a notebook and one more cell, and return how many pictures it showed."""
    for name in ("LIDHM_HOME", "TMPDIR"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.delenv("MPLBACKEND", raising=False)

    def run(name, checks):
        notebook = nbformat.read(Path(__file__).with_name(name), 4)
        notebook.cells.append(nbformat.v4.new_code_cell(checks))
        NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
        assert not [output.text for output in outputs if output.get("name") == "stderr"]
        return sum("image/png" in output.get("data", ()) for output in outputs)

    return run


def test_from_a_hologram_to_its_cells(run):
    assert run("hologram-to-cells.ipynb", "assert result.ci95_pct[0] < 5 < result.ci95_pct[1], result") == 2


def test_an_assay_from_simulated_holograms_finds_the_ic50_within_15_percent(run):
    checks = """
(fit,) = batch.curves
assert fit.status == "ok" and abs(fit.ic50 / 30 - 1) < 0.15, fit
assert "IC50" in (folder / "assay/dose-response.svg").read_text("utf-8")
"""
    assert run("drug-assay.ipynb", checks) == 1
