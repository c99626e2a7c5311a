"""Check each thing that can be wrong with an instrument, and say how to fix it."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from importlib import import_module
from threading import Event
from typing import Literal

from lidhm.calibration import store as calibrations
from lidhm.core.errors import LidhmError
from lidhm.core.home import data_folder
from lidhm.files.output import check_writable
from lidhm.files.settings import resolve
from lidhm.instrument import clock, device, settings
from lidhm.instrument.microscope import Microscope, open_microscope
from lidhm.instrument.pi_panel import BUTTON_PIN, LED_PIN

BUTTON_WAIT_S = 10

_LIBRARIES = ("numpy", "scipy", "cv2", "pyfftw", "skimage", "rawpy", "tifffile", "flask", "waitress")
_LEAST_FREE_GB = 1
_LEAST_MEMORY_GB = 1.5
_INSTALL = "Run 'sudo ./install.sh' again, then restart."


@dataclass(frozen=True)
class Finding:
    name: str
    state: Literal["ok", "fix", "skip"]
    found: str
    remedy: str = ""  # unless `found` says it already


def examine(*, simulate: bool, ask_for_press: Callable[[], None] | None = None) -> Iterator[Finding]:
    """One finding at a time, since the camera's are slow. The button is tried only with `ask_for_press`."""
    yield _libraries()
    instrument, problem = settings.load()
    yield _judged("Capture settings", not problem, problem or "Valid", "Correct the file, or delete it.")
    yield _tried("Rig profile", _rig)
    yield _tried("Storage", _storage)
    yield _tried("Calibration", lambda name: _calibration(name, simulate))
    if model := device.pi_model():
        yield from _raspberry_pi(model)
        if not simulate and _unit("Service", "lidhm.service").state == "ok":
            remedy = "To check it and the LED, run 'sudo systemctl stop lidhm' first."
            yield Finding("Camera", "skip", "The service is using it", remedy)
            return
    elif not simulate:
        yield Finding(
            "Hardware", "skip", "This is not a Raspberry Pi. --simulate checks the simulated parts."
        )
        return

    pressed = Event()
    with closing(open_microscope(instrument, simulate=simulate, on_press=pressed.set)) as microscope:
        camera = _tried("Camera", lambda name: _camera(name, microscope))
        yield camera
        if camera.state != "ok":
            return
        yield _tried("Capture", lambda name: _capture(name, microscope))
        if microscope.notices:
            yield Finding("Button", "fix", microscope.notices[0], f"Free GPIO {BUTTON_PIN} of other uses.")
        elif ask_for_press:
            pressed.clear()
            ask_for_press()
            works = pressed.wait(BUTTON_WAIT_S)
            remedy = f"Check that it joins GPIO {BUTTON_PIN} to ground only while it is pressed."
            yield _judged("Button", works, "Pressed" if works else "No press was seen", remedy)


def _judged(name: str, good: object, found: str, remedy: str) -> Finding:
    return Finding(name, "ok", found) if good else Finding(name, "fix", found, remedy)


def _tried(name: str, check: Callable[[str], Finding]) -> Finding:
    try:
        return check(name)
    except LidhmError as error:
        return Finding(name, "fix", str(error))


def _libraries() -> Finding:
    for library in _LIBRARIES:
        try:
            import_module(library)
        except (ImportError, ValueError) as error:  # ValueError: it was built for another NumPy
            return Finding("Libraries", "fix", f"{library} does not load: {error}", "Install lidhm again.")
    return Finding("Libraries", "ok", f"All load, on NumPy {import_module('numpy').__version__}")


def _rig(name: str) -> Finding:
    rig = resolve({})
    return Finding(name, "ok", f"{rig.wavelength_nm:g} nm, pinhole {rig.source_mm:g} mm from the sensor")


def _storage(name: str) -> Finding:
    folder = data_folder().absolute()
    check_writable(folder)
    free_gb = shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free / 1e9
    found = f"{free_gb:.1f} GB free for {folder}"
    return _judged(
        name, free_gb >= _LEAST_FREE_GB, found, "Move old frames to a USB drive, on the Device page."
    )


def _calibration(name: str, simulate: bool) -> Finding:
    remedy = "Calibrate with a healthy donor's blood."
    if problems := calibrations.survey()[1]:
        return Finding(name, "fix", problems[0], "Restore that file from a backup, or delete it.")
    if (active := calibrations.active()) is None:
        return Finding(name, "fix", "None is active", remedy)
    if active.refusals:
        return Finding(name, "fix", f"{active.name} was refused: {active.refusals[0]}", remedy)
    if active.simulated and not simulate and device.pi_model():
        return Finding(name, "fix", f"{active.name} is of simulated blood", remedy)
    return Finding(name, "ok", f"{active.name}, {active.cell_count:,} cells, made {active.created[:10]}")


def _raspberry_pi(model: str) -> Iterator[Finding]:
    memory_gb = int((device.read("proc/meminfo") or "MemTotal: 0").split()[1]) / 1e6
    found = f"{model}, {memory_gb:.1f} GB of memory"
    yield _judged("Computer", memory_gb >= _LEAST_MEMORY_GB, found, "Use a Pi 4 or 5 with 2 GB or more.")

    health = device.health()
    if health.warnings:
        yield Finding("Heat and power", "fix", " ".join(health.warnings))
    else:
        known = health.throttled is not None
        found = f"{health.temperature_c} °C, never slowed" if known else "vcgencmd does not answer"
        yield _judged("Heat and power", known, found, _INSTALL)

    lines = {line.strip() for line in (device.read("boot/firmware/config.txt") or "").splitlines()}
    missing = [line for line in (f"gpio={LED_PIN}=op,dl", "dtparam=strict_gpiod") if line not in lines]
    found = f"config.txt lacks {' and '.join(missing)}" if missing else "The LED is held off"
    yield _judged("Boot settings", not missing, found, _INSTALL)

    if (retouching := device.sensor_retouching()) is not None:  # else no camera, which has its own finding
        found = "The sensor alters raw frames" if retouching else "Off"
        yield _judged("Sensor retouching", not retouching, found, _INSTALL)

    groups = set((device.ask("id", "--groups", "--name") or "").split())
    missing = [] if "root" in groups else sorted({"video", "gpio"} - groups)
    found = f"This user is not in the group {' or '.join(missing)}" if missing else "Camera and pins"
    yield _judged("Permissions", not missing, found, "Run this as 'sudo -u lidhm lidhm doctor'.")

    time = clock.read()
    found = f"{time.now.astimezone():%Y-%m-%d %H:%M} in {time.zone}"
    if time.trusted:
        yield Finding("Clock", "ok", f"{found}, set {'from the network' if time.from_network else 'by hand'}")
    else:
        yield Finding("Clock", "skip", f"{found}, which nobody has checked", "Set it on the Device page.")

    yield _unit("Service", "lidhm.service")
    if (device.ROOT / "etc/systemd/system/lidhm-kiosk.service").exists():
        yield _unit("Touch screen", "lidhm-kiosk.service")


def _unit(name: str, unit: str) -> Finding:
    def state(what: str) -> str | None:
        return device.ask("systemctl", "show", f"--property={what}", "--value", unit)

    if state("UnitFileState") != "enabled":
        return Finding(name, "fix", f"{unit} does not start with the Pi", _INSTALL)
    if (active := state("ActiveState")) == "inactive":
        return Finding(name, "skip", "Stopped", f"Start it with 'sudo systemctl start {unit}'.")
    found = "Running" if active == "active" else f"{unit} is {active}"
    return _judged(name, active == "active", found, f"'sudo journalctl --unit {unit}' gives the cause.")


def _camera(name: str, microscope: Microscope) -> Finding:
    microscope.preview()
    return Finding(name, "ok", microscope.describe()["Camera"])


def _capture(name: str, microscope: Microscope) -> Finding:
    capture = microscope.capture()
    if notes := [note for note in capture.notes if note != clock.UNTRUSTED]:  # it has its own finding
        return Finding(name, "fix", " ".join(notes))
    if capture.background is None and not microscope.simulated:
        return Finding(name, "fix", "It works, but there is no blank frame", "Take one on the Device page.")
    facts = capture.sidecar["capture"]
    found = (
        f"{facts['exposure_us'] / 1000:.1f} ms exposure, {facts['stray_light_pct']:.1f}% stray light, "
        f"{facts['hot_pixels']} hot and {facts['dead_pixels']} dead pixels"
    )
    return Finding(name, "ok", found)
