"""The settings file, the computer's own facts, and systemd's watchdog."""

import socket
import sys
import tempfile

import pytest

from lidhm.core.home import config_folder
from lidhm.instrument import device, settings, watchdog
from lidhm.instrument.parts import InstrumentError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the instrument runs on Linux")


def load(content):
    config_folder().mkdir()
    (config_folder() / "instrument.toml").write_bytes(content)
    return settings.load()


def test_settings_as_notepad_saves_them():
    assert settings.load() == (settings.InstrumentSettings(), None)
    assert load(b"\xef\xbb\xbfframes = 8\r\n") == (settings.InstrumentSettings(frames=8), None)


@pytest.mark.parametrize("content", [b"frames = 17", b"frame = 2", b"frames =", b"\xff\0", b"version = 2"])
def test_damaged_settings_give_the_defaults_and_a_message(content):
    found, problem = load(content)
    assert found == settings.InstrumentSettings() and "instrument.toml" in problem


@pytest.mark.parametrize(
    ("celsius", "flags", "warnings"),
    [
        (50, 0, []),
        (50, 0x50005, ["voltage is too low"]),
        (50, 0x50000, ["voltage has been too low"]),
        (83, 0x20002, ["is hot"]),
        (60, 0x80000, ["has been too hot"]),
        (85, 0x70007, ["voltage is too low", "is hot"]),
    ],
)
def test_health(system, celsius, flags, warnings):
    system.write("sys/class/thermal/thermal_zone0/temp", f"{celsius}000\n")
    system.command("vcgencmd", f"echo throttled={flags:#x}")
    health = device.health()
    assert (health.temperature_c, health.throttled) == (celsius, flags)
    assert all(part in warning for part, warning in zip(warnings, health.warnings, strict=True))


def test_health_is_unknown_without_the_firmware(system):
    system.command("vcgencmd", "exit 1")
    assert device.health() == device.Health(None, None, ())


def test_only_drives_that_are_plugged_in_are_listed_and_each_once(system):
    for path in ("dev/sda1", "dev/sdc2", "media/LAB DATA/x", "media/pulled/x", "media/left/x"):
        system.write(path, "")
    system.write(
        "proc/self/mounts",
        "/dev/sdc2 / ext4 rw 0 0\n/dev/sda1 /media/LAB\\040DATA vfat rw 0 0\n"
        "/dev/sdb1 /media/pulled vfat rw 0 0\n/dev/sda1 /media/LAB\\040DATA vfat rw 0 0\n",
    )
    (drive,) = device.usb_drives()
    assert (drive.name, drive.path) == ("LAB DATA", system.root / "media/LAB DATA") and drive.free_bytes > 0


def test_only_a_pi_is_shut_down(system):
    system.command("systemctl")
    with pytest.raises(InstrumentError, match="not a Raspberry Pi"):
        device.shut_down()
    assert system.calls() == []
    system.write("proc/device-tree/model", "Raspberry Pi 5 Model B Rev 1.0\0")
    device.shut_down()
    assert system.calls() == ["systemctl --no-ask-password poweroff"]
    system.command("systemctl", "exit 1")
    with pytest.raises(InstrumentError, match="refused"):
        device.shut_down()


@pytest.mark.parametrize("abstract", [False, True])
def test_the_watchdog_hears_us(monkeypatch, abstract):
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("\0" * abstract + f"{folder}/notify")
        systemd.settimeout(5)
        monkeypatch.setenv("NOTIFY_SOCKET", "@" * abstract + f"{folder}/notify")
        watchdog.notify("READY=1")
        assert systemd.recv(64) == b"READY=1"
