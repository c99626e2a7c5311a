import functools
import logging
import threading

import pytest
from werkzeug.serving import make_server

from lidhm.files.images import write_hologram
from lidhm.simulation import simulate
from lidhm.simulation.scene import Scene
from tests.web.service import quick, running, settle_in  # noqa: F401


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("LIDHM_HOME", str(tmp_path / "home"))
    return settle_in(tmp_path / "home", 384)


@pytest.fixture
def api(home):
    with running() as api:
        yield api


@pytest.fixture
def station(api):
    return api.station


@pytest.fixture
def address(api):
    """Of `api`, for a browser."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, api.client.application, threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.02]).start()
    yield f"http://127.0.0.1:{server.port}/"
    server.shutdown()


@functools.cache
def _blood():
    return simulate(Scene(seed=1, width_px=384, height_px=384, cells_per_mm2=900, schizonts_pct=10))


@pytest.fixture
def hologram(tmp_path):
    write_hologram(tmp_path / "blood.png", _blood().pixels, _blood().sidecar)
    return tmp_path / "blood.png"
