"""The date, time and zone. Offline, a Raspberry Pi wakes with the time at which it was last on."""

import os
import time
from datetime import UTC, datetime
from zoneinfo import ZoneInfo, available_timezones

from msgspec import Struct

from lidhm.core.errors import SettingError
from lidhm.core.home import data_folder
from lidhm.files.output import write_atomic
from lidhm.instrument import device
from lidhm.instrument.parts import InstrumentError

UNTRUSTED = "The instrument's clock had not been set, so this date and time may be wrong."

_FACTORY_ZONE = "Europe/London"
_YEARS = range(2025, 2100)
_SLACK_S = 60
_TRIES = 5


class Clock(Struct, frozen=True):
    now: datetime
    zone: str | None
    settable: bool
    from_network: bool
    trusted: bool


def read() -> Clock:
    """Any computer but a Raspberry Pi looks after its own clock."""
    settable = bool(device.pi_model())
    from_network = settable and _timedatectl("show", "--property=NTPSynchronized", "--value") == "yes"
    set_in_boot = _witness()
    if set_in_boot is None:  # nobody has looked at the zone, unless it was chosen when the card was written
        trusted = from_network and zone() != _FACTORY_ZONE
    else:
        trusted = from_network or set_in_boot == _boot() or _kept_by_battery()
    return Clock(datetime.now(UTC), zone(), settable, from_network, trusted or not settable)


def zone() -> str | None:
    """The IANA name of this computer's time zone, if it has one."""
    _, found, name = os.path.realpath(device.ROOT / "etc/localtime").partition("/zoneinfo/")
    return name if found and "TZ" not in os.environ else None


def zones() -> list[str]:
    """The zones that a person can choose, as Region/City."""
    table = device.read("usr/share/zoneinfo/zone.tab") or ""
    return sorted(["UTC", *(line.split("\t")[2] for line in table.splitlines() if not line.startswith("#"))])


def set_to(name: str, wall: datetime | None) -> None:
    """Set the zone and, unless `wall` is None, the time that a clock in that zone shows."""
    if name not in available_timezones():
        raise SettingError(f"There is no time zone {name!r}.")
    if wall and wall.year not in _YEARS:
        raise SettingError(f"The year must be from {_YEARS[0]} to {_YEARS[-1]}.")
    if not device.pi_model():
        raise InstrumentError("This computer is not a Raspberry Pi, so lidhm will not set its clock.")
    _change("set-timezone", name)
    time.tzset()
    if wall:
        _set_time(wall if wall.tzinfo else wall.replace(tzinfo=ZoneInfo(name)))
    if wall or read().from_network:
        write_atomic(data_folder() / "clock-set.txt", _boot().encode())


def _set_time(moment: datetime) -> None:
    _timedatectl("set-ntp", "false")  # the time cannot be set while network time is on, even offline
    try:
        _change("set-time", f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC")
    finally:
        # When it starts, timesyncd jumps to the latest time that it has seen, even a wrong one.
        latest = device.ROOT / "var/lib/systemd/timesync/clock"
        if not latest.exists() or latest.stat().st_mtime < moment.timestamp() + _SLACK_S:
            _timedatectl("set-ntp", "true")


def _change(*arguments: str) -> None:
    for _ in range(_TRIES):  # it refuses a change while the one before is under way
        if _timedatectl(*arguments) is not None:
            return
        time.sleep(0.2)
    raise InstrumentError("The system refused to set the clock. Run install.sh again to permit it.")


def _timedatectl(*arguments: str) -> str | None:
    return device.ask("timedatectl", "--no-ask-password", *arguments)


def _boot() -> str:
    return device.read("proc/sys/kernel/random/boot_id") or ""


def _witness() -> str | None:
    """The boot in which a person last set the clock."""
    path = data_folder() / "clock-set.txt"
    return path.read_text("ascii", "replace") if path.exists() else None


def _kept_by_battery() -> bool:
    """A hardware clock that lost its power starts again from long ago, and disagrees with the system's."""
    seconds = device.read("sys/class/rtc/rtc0/since_epoch")
    return bool(seconds) and abs(int(seconds or 0) - time.time()) < _SLACK_S
