"""Writes `0.1.0.tar.xz`: a store, a backup of it, and what the HTTP API said of it, all by release 0.1.0.

Run it with that release on the path: PYTHONPATH=/path/to/lidhm-0.1.0 python -P make_0_1_0.py
The frames are simulated, and the verdicts are this script's.
"""

import io
import json
import os
import tarfile
import tempfile
from pathlib import Path

import numpy as np

from lidhm.core.errors import CancelledError
from lidhm.core.progress import silent
from lidhm.records.backup import back_up
from lidhm.station.intake import Order
from lidhm.station.station import open_station
from lidhm.web.app import create_app


def upload(station, order):
    np.save(file := io.BytesIO(), np.full((32, 32), 1000, np.uint16))
    file.seek(0)
    return station.upload(order, "flat.npy", file, None).record


def finish(station):
    while station.analyst.catch_up(silent):
        pass


def cancel(stage, done):
    raise CancelledError


def fill(station):
    """Reviewed; unusable, of two fields; cancelled; never analysed; and the newest deleted."""
    index = station.records.index
    station.camera.call(lambda: station.camera.microscope.load_slide("infected"))
    station.take(Order(sample_id="José-1", operator="Ama"), silent)
    upload(station, Order(add_to=upload(station, Order(sample_id="flat"))))
    finish(station)
    for cell, infected in zip(index.cells(1), (True, False, False), strict=False):
        station.review(1, cell.field, cell.cell, infected)
    finish(station)
    try:
        station.analyst.analyse(upload(station, Order(sample_id="cancelled")), cancel)
    except CancelledError:
        upload(station, Order(sample_id="waiting"))
    station.delete(upload(station, Order()))


with tempfile.TemporaryDirectory() as name:
    (home := Path(name, "home")).mkdir()
    os.environ["LIDHM_HOME"] = str(home)
    (home / "instrument.toml").write_text("frames = 2\nsimulated_size_px = [384, 384]\n")
    (home / "rig.toml").write_text("source_mm = 90\n")
    with open_station(simulate=True) as station:
        fill(station)
        client = create_app(station).test_client()
        said = {path: client.get(f"/api/{path}").json for path in ("records", "records/1/cells")}
        assert said["records"]["records"][-1]["reviewed"]["status"] == "detected", "Try another field."
    back_up(Path(name, "backup.zip"))
    Path(name, "said.json").write_text(json.dumps(said))
    with tarfile.open(Path(__file__).with_name("0.1.0.tar.xz"), "w:xz", preset=9) as archive:

        def anonymous(member):
            member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
            return None if member.name == "home/cache" else member

        for part in ("home", "backup.zip", "said.json"):
            archive.add(Path(name, part), part, filter=anonymous)
