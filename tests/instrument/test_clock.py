import os
import sys
import time
from datetime import UTC, datetime

import pytest

from lidhm.core.errors import SettingError
from lidhm.instrument import clock
from lidhm.instrument.microscope import InstrumentError, open_microscope
from lidhm.instrument.settings import InstrumentSettings
from tests.instrument.timedated import Timedated

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the instrument runs on Linux")

MORNING = datetime(2031, 3, 4, 9, 30)


@pytest.fixture
def pi(monkeypatch, system):
    return Timedated(monkeypatch, system.root)


def test_a_clock_set_by_hand_is_trusted_until_the_next_boot(pi):
    assert not clock.read().trusted and clock.zone() == "Europe/London"
    clock.set_to("Africa/Nairobi", MORNING)
    assert (pi.time, clock.zone(), pi.ntp) == (
        datetime(2031, 3, 4, 6, 30, tzinfo=UTC),
        "Africa/Nairobi",
        True,
    )
    assert clock.read().trusted
    pi.boot("second")
    assert not clock.read().trusted
    clock.set_to("UTC", None)
    assert not clock.read().trusted, "a zone says nothing of the time"


@pytest.mark.parametrize("battery", [True, False])
def test_a_hardware_clock_is_trusted_if_it_kept_going(pi, battery):
    clock.set_to("Africa/Nairobi", MORNING)
    pi.boot("second")
    pi.write("sys/class/rtc/rtc0/since_epoch", str(int(time.time()) if battery else 40))
    assert clock.read().trusted == battery


def test_the_network_gives_the_time_but_not_the_zone(pi):
    pi.synchronised = True
    assert not clock.read().trusted
    pi.set_zone("Africa/Nairobi")
    assert clock.read().trusted
    clock.set_to("Europe/London", None)
    pi.boot("second")
    assert clock.read().trusted and pi.time is None


def test_network_time_stays_off_where_it_would_undo_a_correction(pi):
    mistaken = datetime(2032, 3, 4).timestamp()
    os.utime(pi.write("var/lib/systemd/timesync/clock", ""), (mistaken, mistaken))
    clock.set_to("UTC", MORNING)
    assert pi.time.year == 2031 and not pi.ntp


def test_refusals_change_nothing(pi, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _: None)
    for zone, wall in (("Mars/Olympus", MORNING), ("--help", None), ("UTC", datetime(1970, 1, 1))):
        with pytest.raises(SettingError):
            clock.set_to(zone, wall)
    pi.permitted = False
    with pytest.raises(InstrumentError, match="refused"):
        clock.set_to("UTC", MORNING)
    assert not clock.read().trusted
    pi.permitted = True
    pi.write("proc/device-tree/model", "A laptop")
    with pytest.raises(InstrumentError, match="not a Raspberry Pi"):
        clock.set_to("UTC", MORNING)
    assert (pi.time, clock.zone()) == (None, "Europe/London") and clock.read().trusted


def test_a_capture_says_when_its_date_is_in_doubt(pi):
    scope = open_microscope(InstrumentSettings(simulated_size_px=(256, 256), simulated_seed=1), simulate=True)
    assert scope.capture().notes == [clock.UNTRUSTED]
    clock.set_to("UTC", MORNING)
    assert scope.capture().notes == []
