"""The installer, in a scratch root with stand-ins for every command that changes the system."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from lidhm.instrument.pi_panel import BUTTON_PIN, LED_PIN

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the instrument runs on Linux")

REPOSITORY = Path(__file__).parents[2]
CONFIG = "dtparam=audio=on\n[cm4]\notg_mode=1\n"
CMDLINE = "console=tty1 root=PARTUUID=4e639091-02 rootwait"
CHANGERS = ("apt-get", "useradd", "usermod", "install", "runuser", "systemctl")


def need(program):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")


@pytest.fixture
def pi(system):
    system.write("boot/firmware/config.txt", CONFIG)
    system.write("boot/firmware/cmdline.txt", CMDLINE)
    system.write("etc/os-release", "ID=debian\nVERSION_CODENAME=bookworm\n")
    for name in (*CHANGERS, "sync"):
        system.command(name)
    system.command("dpkg", "echo arm64")
    system.command("id", f'[ "$1" = -u ] && echo 0 || grep -q "^useradd.* $1$" "{system.root}/../calls"')
    make_venv = 'mkdir -p "$4/bin" && cp "$0" "$4/bin/python"'
    system.command(
        system.root / "usr/bin/python3",
        f'case "$*" in *numpy.*) echo 1.24.2;; "-m venv"*) {make_venv};; esac',
    )
    return system


def install(pi, *options):
    environment = os.environ | {"LIDHM_INSTALL_ROOT": str(pi.root)}
    return subprocess.run(
        [REPOSITORY / "install.sh", *options], env=environment, capture_output=True, text=True
    )


def files(pi):
    return {path: path.read_text() for path in pi.root.rglob("*") if path.is_file() and not path.is_symlink()}


def called(pi, *commands):
    return [call for call in pi.calls() if call.split()[0] in commands]


def test_a_dry_run_changes_nothing(pi):
    before = set(pi.root.rglob("*")), files(pi)
    outcome = install(pi, "--dry-run")
    assert outcome.returncode == 0, outcome.stderr
    assert (set(pi.root.rglob("*")), files(pi)) == before and not called(pi, *CHANGERS)
    assert "+ apt-get install" in outcome.stdout and "cmdline.txt" in outcome.stdout


def test_a_second_run_changes_nothing(pi):
    assert install(pi).returncode == 0
    with (pi.root / "boot/firmware/config.txt").open("a") as config:
        config.write("camera_auto_detect=0\n")
    before = files(pi)
    outcome = install(pi)
    assert outcome.returncode == 0 and "+ write" not in outcome.stdout
    assert files(pi) == before and len(called(pi, "useradd")) == 2


@pytest.mark.parametrize(
    "cmdline", [CMDLINE, f"{CMDLINE}\r\n", CMDLINE.replace(" ", " imx477.dpc_enable=1 ", 1)]
)
def test_boot_files_keep_what_they_had(pi, cmdline):
    pi.write("boot/firmware/cmdline.txt", cmdline)
    install(pi)
    boot = pi.root / "boot/firmware"
    assert (boot / "cmdline.txt").read_bytes() == f"{CMDLINE} imx477.dpc_enable=0\n".encode()
    ours = (REPOSITORY / "firmware_config/config.txt").read_text()
    assert (boot / "config.txt").read_text() == f"{CONFIG}# lidhm: begin\n{ours}# lidhm: end\n"
    assert (boot / "config.txt.before-lidhm").read_text() == CONFIG


def test_a_block_that_lost_its_end_loses_none_of_the_owners_lines(pi):
    config = pi.write("boot/firmware/config.txt", "# lidhm: begin\ndtoverlay=vc4-kms-v3d\n")
    install(pi)
    install(pi)
    assert "dtoverlay=vc4-kms-v3d" in config.read_text() and config.read_text().count("gpio=") == 1


@pytest.mark.parametrize("release", ["bookworm", "trixie"])
def test_numpy_is_left_alone(pi, release):
    pi.write("etc/os-release", f"VERSION_CODENAME={release}\n")
    install(pi)
    constraints = pi.root / "opt/lidhm/constraints.txt"
    pip, imports = called(pi, "python")
    assert constraints.read_text() == "numpy==1.24.2\n" and f"--constraint {constraints}" in pip
    assert "import picamera2" in imports and "--system-site-packages" in called(pi, "python3")[-1]
    packages = called(pi, "apt-get")[-1].split()
    assert "python3-numpy" not in packages and ("python3-pyfftw" in packages) == (release == "bookworm")


def test_no_kiosk_leaves_the_screen_alone(pi):
    assert install(pi, "--no-kiosk").returncode == 0
    assert not [
        call for call in pi.calls() if "lidhm-kiosk" in call or "set-default" in call or " cage" in call
    ]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda pi: (pi.root / "boot/firmware/config.txt").unlink(), "not Raspberry Pi OS"),
        (lambda pi: pi.write("etc/os-release", "VERSION_CODENAME=bullseye\n"), "this is bullseye"),
        (lambda pi: pi.write("boot/firmware/cmdline.txt", f"\n{CMDLINE}"), "no root="),
        (lambda pi: pi.command("dpkg", "echo armhf"), "64-bit"),
        (lambda pi: pi.command("id", "echo 1000"), "sudo"),
        (lambda pi: pi.command("apt-get", "exit 100"), "run install.sh again"),
    ],
)
def test_it_stops_before_harm(pi, damage, message):
    damage(pi)
    before = files(pi)
    outcome = install(pi)
    assert outcome.returncode == 2 and message in outcome.stderr and files(pi) == before


def test_the_installed_units_verify(pi):
    need("systemd-analyze")
    install(pi)
    for program in ("opt/lidhm/venv/bin/lidhm", "usr/bin/pinctrl"):
        pi.command(pi.root / program)
    pi.write("etc/systemd/system/sysinit.target", "[Unit]\nDescription=Stands in for the system\n")
    units = [pi.root / "etc/systemd/system" / unit.name for unit in REPOSITORY.glob("systemd/*.service")]
    outcome = subprocess.run(
        ["systemd-analyze", "verify", f"--root={pi.root}", *units], capture_output=True, text=True
    )
    # An unknown key is only a warning, so the output must be empty too.
    assert len(units) == 2 and (outcome.returncode, outcome.stdout + outcome.stderr) == (0, "")


def test_shellcheck():
    need("shellcheck")
    subprocess.run(
        ["shellcheck", "install.sh", "systemd/kiosk.sh", "tests/pi/run.sh"], cwd=REPOSITORY, check=True
    )


def test_the_kiosk_waits_for_the_service(system):
    system.command("curl", f'[ "$(grep -c ^curl "{system.root}/../calls")" = 3 ]')
    for name in ("sleep", "chromium", "cage"):
        system.command(name)
    subprocess.run([REPOSITORY / "systemd/kiosk.sh"], check=True, timeout=30)
    assert [call.split()[0] for call in system.calls()] == ["curl", "sleep", "curl", "sleep", "curl", "cage"]
    assert "chromium --kiosk" in system.calls()[-1] and system.calls()[-1].endswith(
        "http://127.0.0.1:8080/?kiosk"
    )


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("systemd/lidhm.service", f"pinctrl set {LED_PIN} op dl"),
        ("firmware_config/config.txt", f"gpio={LED_PIN}=op,dl"),
        ("firmware_config/README.md", f"GPIO {LED_PIN}, output"),
        ("firmware_config/README.md", f"GPIO {BUTTON_PIN}, input"),
    ],
)
def test_the_pins_agree(path, text):
    assert text in (REPOSITORY / path).read_text()
