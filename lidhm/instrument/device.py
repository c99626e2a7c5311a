"""The computer itself: heat, power, USB drives and shutting down. Off a Pi, facts are None."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from msgspec import Struct

from lidhm.instrument.parts import InstrumentError

ROOT = Path("/")
_HOT_C = 80  # the processor slows from here
_SINCE_BOOT = 16  # get_throttled repeats its four flags this many bits higher
_LOW_VOLTAGE, _SLOWED = 0b0001, 0b1110


class Health(Struct, frozen=True):
    temperature_c: float | None
    throttled: int | None  # the flags of `vcgencmd get_throttled`
    warnings: tuple[str, ...]  # in plain words, each with its remedy


class Drive(Struct, frozen=True):
    name: str
    path: Path
    free_bytes: int


def health() -> Health:
    millidegrees = read("sys/class/thermal/thermal_zone0/temp")
    temperature_c = int(millidegrees) / 1000 if millidegrees else None
    answer = re.search(r"throttled=(0x[0-9a-fA-F]+)", ask("vcgencmd", "get_throttled") or "")
    throttled = int(answer[1], 16) if answer else None
    now = throttled or 0
    earlier = now >> _SINCE_BOOT

    warnings = []
    if (now | earlier) & _LOW_VOLTAGE:
        when = "is too low" if now & _LOW_VOLTAGE else "has been too low since the start"
        warnings.append(f"The supply voltage {when}. Use the official power supply.")
    # Low voltage slows the processor too, and a fan does not cure that.
    if (temperature_c or 0) >= _HOT_C or (now & _SLOWED and not now & _LOW_VOLTAGE):
        warnings.append("The processor is hot and has slowed down. Check the fan and the vents.")
    elif earlier & _SLOWED and not earlier & _LOW_VOLTAGE:
        warnings.append("The processor has been too hot since the start. Check the fan and the vents.")
    return Health(temperature_c, throttled, tuple(warnings))


def sensor_retouching() -> bool | None:
    """Whether the sensor alters pixels that it takes for defects, which it does even in raw frames."""
    value = read("sys/module/imx477/parameters/dpc_enable")
    return None if value is None else value != "0"


def usb_drives() -> list[Drive]:
    """Writable drives mounted under /media. The folder that a pulled drive leaves is not one."""
    drives = {}  # by path: inside the service's sandbox, each is mounted twice
    for line in (read("proc/self/mounts") or "").splitlines():
        source, escaped = line.split(" ")[:2]
        mount = re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), escaped)
        path = ROOT / mount.lstrip("/")
        plugged_in = source.startswith("/dev/sd") and (ROOT / source.lstrip("/")).exists()
        if plugged_in and mount.startswith("/media/") and os.access(path, os.W_OK):
            drives[path] = Drive(path.name, path, shutil.disk_usage(path).free)
    return list(drives.values())


def shut_down() -> None:
    """Power off. Refused off a Raspberry Pi, so that trying the interface cannot switch a laptop off."""
    if not pi_model():
        raise InstrumentError("This computer is not a Raspberry Pi, so lidhm will not shut it down.")
    if ask("systemctl", "--no-ask-password", "poweroff") is None:
        raise InstrumentError("The system refused to shut down. Run install.sh again to permit it.")


def pi_model() -> str | None:
    model = (read("proc/device-tree/model") or "").rstrip("\0")
    return model if model.startswith("Raspberry Pi") else None


def read(path: str) -> str | None:
    """A system file's text, or None if this computer has none."""
    try:
        return (ROOT / path).read_text("utf-8", "surrogateescape").strip()
    except OSError:
        return None


def ask(*command: str) -> str | None:
    """What a system command prints, or None if it is missing, fails or takes too long."""
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=5, check=True).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return None
