"""`lidhm doctor` on a sound instrument, and with each thing broken in turn."""

import shutil
import sys
from pathlib import Path
from threading import Timer
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from lidhm.calibration import store as calibrations
from lidhm.cells.table import new_table
from lidhm.cli import main
from lidhm.core.home import cache_folder, config_folder
from lidhm.instrument import blank, doctor
from lidhm.instrument.microscope import open_microscope
from lidhm.instrument.pi_panel import BUTTON_PIN
from lidhm.instrument.settings import InstrumentSettings

REPOSITORY = Path(__file__).parents[2]


def systemctl(system, active, enabled="enabled"):
    system.command("systemctl", f'case "$*" in *UnitFileState*) echo {enabled};; *) echo {active};; esac')


def home_file(name, text):
    (config_folder() / name).parent.mkdir(parents=True, exist_ok=True)
    (config_folder() / name).write_text(text)


@pytest.fixture
def pi(system, sensor, monkeypatch):
    system.write("proc/device-tree/model", "Raspberry Pi 4 Model B Rev 1.4\0")
    system.write("proc/meminfo", "MemTotal:        3884332 kB\n")
    system.write("sys/class/thermal/thermal_zone0/temp", "48200\n")
    system.write("sys/module/imx477/parameters/dpc_enable", "0\n")
    system.write("boot/firmware/config.txt", (REPOSITORY / "firmware_config/config.txt").read_text())
    system.command("vcgencmd", "echo throttled=0x0")
    system.command("id", "echo lidhm video gpio")
    system.command("timedatectl", "echo yes")
    systemctl(system, "inactive")
    donor = SimpleNamespace(name="donor", refusals=(), simulated=False, cell_count=7000, created="2026-03-01")
    disk = SimpleNamespace(free=20e9)
    monkeypatch.setattr(calibrations, "active", lambda: donor)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: disk)
    monkeypatch.setattr(blank, "measure", lambda *_: SimpleNamespace(cells=new_table(0)))  # to save time
    scope = open_microscope(InstrumentSettings(), simulate=False)
    scope.capture_blank()
    scope.close()
    return SimpleNamespace(**vars(system), sensor=sensor, donor=donor, disk=disk, patch=monkeypatch)


def findings(state, **options):
    return {found.name: found for found in doctor.examine(simulate=False, **options) if found.state == state}


def test_a_sound_instrument(pi):
    outcome = CliRunner().invoke(main, ["doctor"])
    assert outcome.exit_code == 0, outcome.output
    assert (
        "SBGGR12" in outcome.output and "ms exposure" in outcome.output and "Nothing to fix" in outcome.output
    )


BREAKAGES = [
    ("Libraries", "rawpy", lambda pi: pi.patch.setitem(sys.modules, "rawpy", None)),
    ("Capture settings", "delete it", lambda pi: home_file("instrument.toml", "frames = 0")),
    ("Rig profile", "wavelength", lambda pi: home_file("rig.toml", "wavelength_nm = 0.525")),
    ("Storage", "USB drive", lambda pi: setattr(pi.disk, "free", 3e8)),
    ("Calibration", "None is active", lambda pi: pi.patch.setattr(calibrations, "active", lambda: None)),
    ("Calibration", "simulated blood", lambda pi: setattr(pi.donor, "simulated", True)),
    ("Calibration", "Too few", lambda pi: setattr(pi.donor, "refusals", ("Too few cells.",))),
    ("Calibration", "old.json", lambda pi: home_file("calibrations/old.json", "{")),
    ("Computer", "2 GB", lambda pi: pi.write("proc/meminfo", "MemTotal: 930000 kB")),
    ("Heat and power", "power supply", lambda pi: pi.command("vcgencmd", "echo throttled=0x50005")),
    ("Heat and power", "vcgencmd", lambda pi: pi.command("vcgencmd", "exit 1")),
    ("Boot settings", "gpio=17", lambda pi: pi.write("boot/firmware/config.txt", "#gpio=17=op,dl")),
    ("Sensor retouching", "install.sh", lambda pi: pi.write("sys/module/imx477/parameters/dpc_enable", "1")),
    ("Permissions", "gpio", lambda pi: pi.command("id", "echo pi video")),
    ("Service", "journalctl", lambda pi: systemctl(pi, "failed")),
    ("Service", "install.sh", lambda pi: systemctl(pi, "inactive", "disabled")),
    ("Camera", "ribbon", lambda pi: setattr(pi.sensor, "models", [])),
    ("Camera", "another program", lambda pi: setattr(pi.sensor, "busy", True)),
    ("Camera", "GPIO busy", lambda pi: pi.sensor.pins.busy.add(17)),
    ("Button", "GPIO busy", lambda pi: pi.sensor.pins.busy.add(27)),
    ("Capture", "LED", lambda pi: setattr(pi.sensor, "counts_per_ms", 0)),
    ("Capture", "Close the lid", lambda pi: setattr(pi.sensor, "stray_per_ms", 10)),
    ("Capture", "no blank frame", lambda pi: (config_folder() / "blank.npz").unlink()),
]


@pytest.mark.parametrize(("name", "words", "damage"), BREAKAGES, ids=[words for _, words, _ in BREAKAGES])
def test_each_fault_is_found_and_no_other(pi, name, words, damage):
    damage(pi)
    faults = findings("fix")
    assert list(faults) == [name] and words in faults[name].found + faults[name].remedy


def test_the_camera_is_left_to_a_running_service(pi):
    systemctl(pi, "active")
    pi.sensor.Picamera2.reset_mock()
    assert "systemctl stop" in findings("skip")["Camera"].remedy
    pi.sensor.Picamera2.assert_not_called()


def test_a_clock_with_no_network_is_shown(pi):
    pi.command("timedatectl", "echo no")
    assert "Device page" in findings("skip")["Clock"].remedy


def test_the_button(pi, pins):
    def press():
        pins.levels[BUTTON_PIN] = 0
        Timer(0, pins.alerts[BUTTON_PIN], (0, BUTTON_PIN, 0, 0)).start()

    assert "Button" in findings("ok", ask_for_press=press)
    pi.patch.setattr(doctor, "BUTTON_WAIT_S", 0)
    assert "Button" in findings("fix", ask_for_press=lambda: None)


def test_off_a_pi_it_says_what_it_skipped_and_can_choose_the_fft():
    outcome = CliRunner().invoke(main, ["doctor", "--time"])
    assert outcome.exit_code == 1 and "not a Raspberry Pi" in outcome.output
    assert f"{(cache_folder() / 'fft-library').read_text()} will be used" in outcome.output
    assert "1024 × 1024" in outcome.output and "1 to fix, 1 not checked." in outcome.output
