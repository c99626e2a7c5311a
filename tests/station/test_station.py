import numpy as np
import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from lidhm.calibration import store as calibrations
from lidhm.calibration.store import built_in
from lidhm.cli import main
from lidhm.core.errors import CalibrationError, CancelledError
from lidhm.core.hologram import Source
from lidhm.core.progress import silent
from lidhm.instrument import device
from lidhm.station import donors, intake, kept
from lidhm.station.analysis import MAX_ATTEMPTS, FailedError
from lidhm.station.intake import Order
from lidhm.station.station import open_station
from tests.web.service import until


def run(*arguments):
    return CliRunner().invoke(main, ["capture", *arguments])


def test_an_analysis_that_never_began_is_finished_after_a_restart():
    with open_station(simulate=True) as station:
        number = station.take(Order(sample_id="A"), silent)
    with open_station(simulate=True) as station:
        station.start()
        until(lambda: station.records.index.get(number).state == "done")
        assert station.records.index.get(number).automatic.cells_counted > 50
        assert (station.records.shelf.folder(number) / "automatic/report.html").exists()


def test_a_frame_that_keeps_killing_the_process_is_given_up():
    with open_station(simulate=True) as station:
        number = station.take(Order(), silent)
        for _ in range(MAX_ATTEMPTS):
            station.records.index.begin_attempt(number)
        with pytest.raises(FailedError, match="given up"):
            station.analyst.catch_up(silent)
        assert not station.analyst.catch_up(silent)


def test_cancelling_a_capture_stores_nothing_and_cancelling_an_analysis_keeps_the_frame():
    def cancel(stage, done):
        if stage in ("Capturing", "Counting the cells"):
            raise CancelledError

    with open_station(simulate=True) as station:
        with pytest.raises(CancelledError):
            station.take(Order(), cancel)
        assert station.records.index.search() == []
        with pytest.raises(CancelledError):
            station.analyst.analyse(station.take(Order(), silent), cancel)
        assert "cancelled" in station.records.index.get(1).problem
        station.start()
        station.analyse_again(1, None)
        until(lambda: station.records.index.get(1).state == "done")


def test_damaged_settings_do_not_stop_the_station(home):
    (home / "instrument.toml").write_text("frames = ")
    (home / "rig.toml").write_text("wavelength_nm = ")
    with open_station(simulate=True) as station:
        station.start()
        until(lambda: station.warm)
        assert station.worker.responsive
        assert ["instrument.toml" in station.notices[0], "rig.toml" in station.notices[1]] == [True, True]


def test_a_simulated_calibration_never_judges_real_blood():
    for name, simulated in (("real", False), ("pretend", True)):
        source = Source(name=name, sha256="", shape=(1, 1), simulated=simulated)
        calibrations.store(replace(built_in(), name=name, sources=(source,)))
    with open_station(simulate=True) as station:
        records = station.records
        donors.use(records.index, "real")
        donors.use(records.index, "pretend")
        assert calibrations.active_name() == "real"
        assert [intake.admit(records, Order(), simulated=each).calibration for each in (False, True)] == [
            "real",
            "pretend",
        ]
        with pytest.raises(CalibrationError, match="simulated"):
            intake.admit(records, Order(calibration="pretend"), simulated=False)
        calibrations.activate("pretend")
        with pytest.raises(CalibrationError, match="simulated"):
            intake.admit(records, Order(), simulated=False)


def test_kept_measurements_come_back_whole_and_damaged_ones_are_missed(home, monkeypatch):
    with open_station(simulate=True) as station:
        (measured,) = station.analyst.result(station.take(Order(), silent), silent).fields
    kept.keep("a", measured)
    again = kept.load("a")
    assert (again.cells.tobytes(), again.focus, again.settings) == (
        measured.cells.tobytes(),
        measured.focus,
        measured.settings,
    )
    assert np.array_equal(again.picture.label_mask(), measured.picture.label_mask())

    (path,) = home.glob("cache/measurements/a-*")
    monkeypatch.setattr(kept, "LIMIT_BYTES", 2.5 * path.stat().st_size)
    path.write_bytes(path.read_bytes()[:-9])
    assert kept.load("a") is None
    kept.keep("b", measured)
    assert len(list(path.parent.iterdir())) == 2


def test_capture_on_the_command_line(home):
    done = run("--simulate", "--sample-id", "A")
    assert done.exit_code == 0, done.output
    assert "simulated" in done.output and "Stored as record 1" in done.output
    assert (home / "records/samples/000001/automatic/result.json").exists()
    assert run("--simulate", "--slide", "blank").exit_code == 1
    with open_station(simulate=True):
        assert "service" in run().output


@pytest.mark.skipif(bool(device.pi_model()), reason="A Raspberry Pi may have a camera.")
def test_a_missing_camera_is_never_simulated(home):
    refused = run()
    assert (refused.exit_code, len(refused.output.splitlines())) == (2, 1)
    assert not list(home.glob("records/samples/*"))
