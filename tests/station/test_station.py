import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from lidhm.calibration import store as calibrations
from lidhm.cli import main
from lidhm.core.errors import CancelledError
from lidhm.core.progress import silent
from lidhm.instrument import device
from lidhm.station import donors
from lidhm.station.analysis import MAX_ATTEMPTS
from lidhm.station.intake import Order
from lidhm.station.jobs import StoppingError
from lidhm.station.station import open_station
from tests.web.service import running, until


def run(*arguments):
    return CliRunner().invoke(main, ["capture", *arguments])


def stop(stage, done):
    raise StoppingError


def test_analyses_that_never_began_are_finished_after_a_restart(home):
    with open_station(simulate=True) as station:
        station.take(Order(add_to=station.take(Order(sample_id="A"), silent)[0]), silent)
    with running() as api:
        assert api.done(1)["automatic"]["fields_counted"] == 2
        assert (home / "records/samples/000001/automatic/report.html").exists()


def test_a_frame_that_keeps_killing_the_process_is_given_up():
    with open_station(simulate=True) as station:
        station.take(Order(), silent)
    for _ in range(MAX_ATTEMPTS):
        with open_station(simulate=True) as station, pytest.raises(StoppingError):
            station.finish_one(stop)
    with running() as api:
        assert "given up" in api.done(1)["problem"]


def test_cancelling_a_capture_stores_nothing_and_cancelling_an_analysis_keeps_the_frame():
    def cancel(stage, done):
        if stage in ("Capturing", "Counting the cells"):
            raise CancelledError

    with running() as api:
        with pytest.raises(CancelledError):
            api.station.take(Order(), cancel)
        assert api.get("records")["records"] == []
        with pytest.raises(CancelledError):
            api.station.analyse(*api.station.take(Order(), silent), cancel)
        assert "cancelled" in api.done(1)["problem"]
        api.run("records/1/analysis")
        assert api.done(1)["state"] == "done"


def test_moving_cells_that_an_earlier_camera_stored_give_no_number():
    donors.put_in_use(calibrations.store(calibrations.built_in()))
    with running() as api:
        number, request = api.station.take(Order(), silent)
        (field,) = api.station.records.index.get(number).fields
        moved = replace(field, label=replace(field.label, notes=("The cells were moving, so fewer frames…",)))
        api.station.records.change(number, lambda record: replace(record, fields=(moved,)))
        result = api.station.analyse(number, request, silent)
    assert (result.status, "moving" in result.reasons[0]) == ("withheld", True)


def test_damaged_settings_do_not_stop_the_station(home):
    (home / "instrument.toml").write_text("frames = ")
    (home / "rig.toml").write_text("wavelength_nm = ")
    with open_station(simulate=True) as station:
        station.start()
        until(lambda: station.warm)
        assert station.worker.responsive
        assert ["instrument.toml" in station.notices[0], "rig.toml" in station.notices[1]] == [True, True]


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
