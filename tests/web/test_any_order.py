"""Whatever is done, in whatever order, no result or verdict that the instrument gave changes unasked."""

import os
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from lidhm.core.errors import CancelledError
from lidhm.records.backup import back_up
from lidhm.records.restore import restore
from tests.web.service import running, settle_in

ANY = st.integers(0, 20)
RIGS = (
    "",
    "roi = [0, 0, 320, 384]",
    "z_range_um = [2500, 3000]",
    "wavelength_nm = 560",
    "red_cells_per_ul = 4e6",
    "=",
)
STAGES = ("Reading the frame", "Counting the cells", "Writing the report", "Storing the result")
NUMBERED = ("detected", "not_detected")


def pick(items, index):
    return list(items)[index % len(items)]


class Laboratory(RuleBasedStateMachine):
    """Each rule notes the one thing that it asked to change. The invariant holds everything else still."""

    def __init__(self, patch):
        super().__init__()
        self.service = ExitStack()
        self.folder = Path(tempfile.mkdtemp())
        self.home = settle_in(self.folder / "home", 384)
        patch.setenv("LIDHM_HOME", str(self.home))
        self.given, self.verdicts, self.backups, self.numbers = {}, {}, [], set()
        self.api = self.service.enter_context(running())

    def teardown(self):
        self.service.close()
        shutil.rmtree(self.folder)

    def said(self, number):
        record = self.api.done(number)
        parts = [part for part in ("automatic", "reviewed") if record[part]]
        return {
            "record": record | {"refusal": None},
            "cells": self.api.get(f"records/{number}/cells"),
            "files": [self.api.get(f"records/{number}/{part}/result.json") for part in parts],
            "analyses": [each["automatic"] for each in self.api.get(f"records/{number}/analyses")],
        }

    def analysed(self, number, job, may_lose_its_figure=False):
        before, after = self.given[number], self.said(number)
        assert after["analyses"][: len(before["analyses"])] == before["analyses"]
        if job["state"] == "done":
            if (before["record"]["automatic"] or {}).get("status") in NUMBERED and not may_lose_its_figure:
                assert after["record"]["automatic"]["status"] in NUMBERED
            self.given[number] = after
        elif before["record"]["automatic"]:
            assert job["message"] and "unexpectedly" not in job["message"]
            self.given[number] = before | {"analyses": after["analyses"]}
        else:
            assert after["record"]["state"] == "failed"
            self.given[number] = after

    def restart(self, meanwhile=lambda: None):
        self.service.close()
        meanwhile()
        self.api = self.service.enter_context(running())

    @initialize()
    def first_sample(self):
        self.capture("infected")
        self.judge(0, 0, False)

    @rule(slide=st.sampled_from(["infected", "blank"]))
    def capture(self, slide):
        self.api.send("POST", "simulator", {"slide": slide})
        if number := self.api.run("captures")["record"]:
            assert number not in self.numbers
            self.numbers.add(number)
            self.given[number], self.verdicts[number] = self.said(number), {}

    @rule(record=ANY, slide=st.sampled_from(["infected", "blank"]))
    def add_a_field(self, record, slide):
        self.api.send("POST", "simulator", {"slide": slide})
        self.analysed(number := pick(self.given, record), self.api.run("captures", add_to=number))

    @rule(record=ANY, field=ANY)
    def take_a_field_out_or_put_it_back(self, record, field):
        number = pick(self.given, record)
        chosen = pick(self.api.get(f"records/{number}/fields"), field)
        path = f"records/{number}/fields/{chosen['field']}"
        if (asked := self.api.send("PUT", path, {"included": not chosen["included"]})).status_code != 409:
            self.analysed(number, self.api.wait(asked), may_lose_its_figure=chosen["included"])

    @rule(record=ANY)
    def analyse_again(self, record):
        self.analysed(number := pick(self.given, record), self.api.run(f"records/{number}/analysis"))

    @rule(record=ANY, stage=st.sampled_from(STAGES), adding=st.booleans())
    def cancel(self, record, stage, adding):
        number, analyst = pick(self.given, record), self.api.station.analyst

        def progress(reached, done):
            if reached == stage:
                raise CancelledError("It was cancelled.")

        with pytest.MonkeyPatch.context() as patch:
            whole = analyst.analyse
            patch.setattr(analyst, "analyse", lambda number, request, _: whole(number, request, progress))
            job = (
                self.api.run("captures", add_to=number)
                if adding
                else self.api.run(f"records/{number}/analysis")
            )
        assert job["state"] != "done"
        self.analysed(number, job)

    @rule(record=ANY, cell=ANY, infected=st.sampled_from([True, False, None]))
    def judge(self, record, cell, infected):
        number = pick(self.given, record)
        if cells := self.given[number]["cells"]:
            chosen, before = pick(cells, cell), self.given[number]
            assert self.api.judge(number, chosen, infected).status_code == 200
            self.given[number] = after = self.said(number)
            assert (after["files"][0], after["analyses"]) == (before["files"][0], before["analyses"])
            others = {place: said for place, said in self.verdicts[number].items() if not near(place, chosen)}
            place = chosen["field"], chosen["x_px"], chosen["y_px"]
            self.verdicts[number] = others | ({} if infected is None else {place: infected})

    @rule(record=ANY, name=st.sampled_from(["A", "b"]))
    def correct(self, record, name):
        number = pick(self.given, record)
        self.api.send("PATCH", f"records/{number}", {"sample_id": name})
        self.given[number] = self.given[number] | {
            "record": self.given[number]["record"] | {"sample_id": name}
        }

    @precondition(lambda self: len(self.given) > 1)
    @rule(record=ANY)
    def delete(self, record):
        self.api.send("DELETE", f"records/{(number := pick(self.given, record))}")
        del self.given[number], self.verdicts[number]

    @rule(rig=st.sampled_from(RIGS))
    def change_the_rig(self, rig):
        (self.home / "rig.toml").write_text(rig)

    @rule(index_too=st.booleans())
    def lose_the_cache_and_restart(self, index_too):
        shutil.rmtree(self.home / "cache", ignore_errors=True)
        self.restart(lambda: index_too and (self.home / "records/records.sqlite").write_bytes(b""))

    @rule()
    def back_up(self):
        back_up(path := self.folder / f"{len(self.backups)}.zip")
        self.backups.append((path, dict(self.given), dict(self.verdicts)))

    @precondition(lambda self: self.backups)
    @rule(backup=ANY)
    def restore(self, backup):
        path, given, verdicts = pick(self.backups, backup)
        self.restart(lambda: restore(path, replace=True))
        self.given, self.verdicts = dict(given), dict(verdicts)

    @invariant()
    def nothing_has_changed_unasked(self):
        assert {each["number"] for each in self.api.get("records")["records"]} == set(self.given)
        for number, given in self.given.items():
            assert self.said(number) == given
            stored = self.api.station.records.shelf.load(number).verdicts
            assert {(each.field, each.x_px, each.y_px): each.infected for each in stored} == self.verdicts[
                number
            ]
            for cell in given["cells"]:
                said = [infected for place, infected in self.verdicts[number].items() if near(place, cell)]
                assert cell["infected"] == (said[-1] if said else None)


def near(place, cell):
    field, x_px, y_px = place
    return field == cell["field"] and abs(complex(x_px - cell["x_px"], y_px - cell["y_px"])) < 2


def test_no_result_or_verdict_changes_unasked(monkeypatch):
    """A failure prints its steps unshrunk, since each attempt at fewer would take seconds."""
    runs = int(os.environ.get("LIDHM_TEST_RUNS", 4))
    run_state_machine_as_test(
        lambda: Laboratory(monkeypatch),
        settings=settings(max_examples=runs, stateful_step_count=20, phases=[Phase.generate]),
    )
