import pytest

from tests.web.service import quick, settle_in  # noqa: F401


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("LIDHM_HOME", str(tmp_path / "home"))
    return settle_in(tmp_path / "home", 384)
