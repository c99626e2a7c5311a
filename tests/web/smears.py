"""Drawn smears for the service. A test module imports the fixtures `photos` and `read_once`."""

import io
import json
from types import SimpleNamespace

import pytest

from lidhm.smear.photograph import read_photograph
from tests.smear.conftest import draw_field, save

_read = {}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Each has its `path` and its cells' `centres`, the `infected` ones first."""
    pytest.importorskip("onnxruntime")
    folder, drawn = tmp_path_factory.mktemp("slide"), {}
    for name, infected, options in (
        ("heavy", 12, {}),
        ("light", 2, {"seed": 1}),
        ("blurred", 5, {"blur_px": 6}),
    ):
        photo, centres = draw_field(infected, **options)
        path = save(folder / f"{name}.png", photo)
        drawn[name] = SimpleNamespace(path=path, photo=photo, centres=centres, infected=infected)
    return SimpleNamespace(**drawn)


@pytest.fixture(autouse=True)
def read_once(monkeypatch):
    """The network need read each drawn photograph only once, and explain none of its cells."""

    def remembering(path, photo, model, counting):
        if (key := (path, photo.tobytes(), model.sha256)) not in _read:
            _read[key] = read_photograph(path, photo, model, counting)
        return _read[key]

    monkeypatch.setattr("lidhm.station.smears.read_photograph", remembering)
    monkeypatch.setattr("lidhm.smear.report.pictures.EXPLAINED", 0)


def upload(api, *paths, **order):
    files = [(io.BytesIO(path.read_bytes()), path.name) for path in paths]
    return api.client.post("/api/smears", data={"photo": files, "order": json.dumps(order)})


def stored(api, *paths, **order):
    job = api.wait(upload(api, *paths, **order))
    assert job["state"] == "done", job
    return api.done(job["record"])
