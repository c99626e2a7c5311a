import pytest

from tests.web.service import settle_in


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("LIDHM_HOME", str(tmp_path / "home"))
    return settle_in(tmp_path / "home", 384)
