"""Driving the service, in this process or as `lidhm serve`."""

import functools
import io
import json
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from msgspec.structs import replace

from lidhm import simulation
from lidhm.pipeline.measure import measure
from lidhm.station.station import open_station
from lidhm.web.app import create_app

_simulated, _measured = functools.lru_cache(32)(simulation.simulate), {}


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    """The seeded camera shows each test the same fields, which need be simulated and measured only once."""

    def remembering(hologram, progress):
        if (key := (replace(hologram.source, name=""), hologram.settings)) not in _measured:
            _measured[key] = measure(hologram, progress)
        return _measured[key]

    monkeypatch.setattr(simulation, "simulate", _simulated)
    monkeypatch.setattr("lidhm.station.holograms.measure", remembering)
    monkeypatch.setattr("lidhm.station.review._PAUSE_S", 0)


def settle_in(home, side_px):
    home.mkdir(exist_ok=True)
    (home / "instrument.toml").write_text(
        f"frames = 2\ncamera_timeout_s = 1\nsimulated_size_px = [{side_px}, {side_px}]\nsimulated_seed = 1\n"
    )
    return home


def until(answer, timeout_s=120):
    deadline_s = time.monotonic() + timeout_s
    while not (found := answer()):
        assert time.monotonic() < deadline_s, "it never happened"
        time.sleep(0.01)
    return found


@contextmanager
def serving(home, *options, **variables):
    """Yields the process and its address."""
    command = [
        sys.executable,
        "-c",
        "from lidhm.cli import main; main()",
        "serve",
        *(options or ("--port", "0")),
    ]
    environment = os.environ | {"LIDHM_HOME": str(home)} | variables
    with subprocess.Popen(
        [*command, "--simulate"], env=environment, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process, re.search(r"http://\S+/", process.stdout.readline())[0]
        finally:
            process.terminate()


class Api:
    def __init__(self, client):
        self.client = client
        self.station = client.application.extensions["station"]

    def send(self, method, path, body=None, **more):
        return self.client.open(f"/api/{path}", method=method, json=body, buffered=True, **more)

    def get(self, path):
        response = self.send("GET", path)
        assert response.status_code == 200, response.text
        return response.json if response.is_json else response.text

    def wait(self, response):
        assert response.status_code == 202, response.text
        return until(lambda: (job := self.get(f"jobs/{response.json['id']}"))["state"] != "running" and job)

    def run(self, path, **body):
        return self.wait(self.send("POST", path, body))

    def done(self, number):
        return until(
            lambda: (record := self.get(f"records/{number}"))["state"] in ("done", "failed") and record
        )

    def capture(self, slide="healthy", **order):
        self.send("POST", "simulator", {"slide": slide})
        job = self.run("captures", **order)
        assert job["state"] == "done", job
        return self.done(job["record"])

    def upload(self, path, name=None, sidecar=True, **order):
        name = name or path.name
        form = {"frame": (io.BytesIO(path.read_bytes()), name), "order": json.dumps(order)}
        if sidecar:
            named = sidecar if isinstance(sidecar, str) else f"{Path(name).stem}.json"
            form["sidecar"] = (io.BytesIO(path.with_suffix(".json").read_bytes()), named)
        return self.client.post("/api/uploads", data=form)

    def judge(self, number, cell, infected, **more):
        path = f"records/{number}/cells/{cell['field']}/{cell['cell']}"
        return self.send("PUT", path, {"infected": infected, **more})

    def review(self, number, *verdicts):
        """Give these verdicts on the first flagged cells."""
        for cell, infected in zip(self.get(f"records/{number}/cells"), verdicts, strict=False):
            assert self.judge(number, cell, infected).status_code == 200
        return self.done(number)

    def everything(self, number):
        """All that a record says of its result."""
        record = self.done(number)
        parts = [part for part in ("automatic", "reviewed") if record[part]]
        files = [f"{part}/{name}" for part in parts for name in ("result.json", "cells.csv", "report.html")]
        return {"record": record} | {path: self.get(f"records/{number}/{path}") for path in ("cells", *files)}


@contextmanager
def running():
    """The service, in this process."""
    with open_station(simulate=True) as station:
        station.warm = True  # the first frame makes the same plans
        app = create_app(station)  # first, as `serve` does: building routes is not safe beside other threads
        station.start()
        yield Api(app.test_client())
