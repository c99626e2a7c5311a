"""Driving the service, in this process or as `lidhm serve`."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager


def settle_in(home, side_px):
    home.mkdir(exist_ok=True)
    (home / "instrument.toml").write_text(
        f"frames = 2\ncamera_timeout_s = 1\nsimulated_size_px = [{side_px}, {side_px}]\n"
    )
    return home


def until(answer, timeout_s=120):
    deadline_s = time.monotonic() + timeout_s
    while not (found := answer()):
        assert time.monotonic() < deadline_s, "it never happened"
        time.sleep(0.02)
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
