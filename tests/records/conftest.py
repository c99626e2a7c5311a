import secrets
import tarfile
from pathlib import Path

import pytest

from lidhm.core.clock import now
from lidhm.records.model import Entry, Label
from lidhm.records.store import Frame


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("LIDHM_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def add():
    def add(records, content=b"counts", number=None, created=None, **entry):
        label = Label(
            key=secrets.token_hex(8), created=created or now(), entry=Entry(**entry), file="frame.tif"
        )
        with records.shelf.scratch() as scratch:
            (scratch / label.file).write_bytes(content)
            if number:
                return records.offer_fields(number, Frame(scratch, label))
            return records.create(Frame(scratch, label))[0]

    return add


@pytest.fixture
def released(tmp_path):
    """`home/`, `backup.zip` and `said.json`, as release 0.1.0 wrote them."""
    with tarfile.open(Path(__file__).with_name("data") / "0.1.0.tar.xz") as archive:
        archive.extraction_filter = lambda member, _: member
        archive.extractall(tmp_path)
    return tmp_path
