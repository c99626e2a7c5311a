import secrets

import pytest

from lidhm.core.clock import now
from lidhm.records.model import Entry, Frame


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("LIDHM_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def add():
    def add(records, content=b"counts", number=None, **entry):
        frame = Frame(key=secrets.token_hex(8), created=now(), entry=Entry(**entry), file="frame.tif")
        with records.shelf.scratch() as scratch:
            (scratch / frame.file).write_bytes(content)
            return records.add_frame(scratch, frame, number)

    return add
