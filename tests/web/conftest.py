import pytest

from lidhm.station.station import open_station
from lidhm.web.app import create_app
from tests.web.service import Api, settle_in


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("LIDHM_HOME", str(tmp_path / "home"))
    return settle_in(tmp_path / "home", 384)


@pytest.fixture
def station(home):
    with open_station(simulate=True) as station:
        station.start()
        yield station


@pytest.fixture
def api(station):
    return Api(create_app(station).test_client())
