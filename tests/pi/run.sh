#!/bin/bash
# Install lidhm into fresh Debian systems as on a Raspberry Pi, and use it. See docs/building.md.
# Usage, as root on Debian: tests/pi/run.sh [bookworm] [trixie]
# The systems stay in ROOTS, so a second run only updates them. STEPS picks some of the steps.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
roots=${ROOTS:-/var/tmp/lidhm-pi}
python=${PYTHON:-python3} # with Playwright
native=$(dpkg --print-architecture)
# The screen runs in a twin of this computer's own kind, because Chromium's sandbox cannot be emulated.
steps=${STEPS:-arm64:install arm64:capture $native:install $native:kiosk}
declare -A picamera2=([bookworm]=0.3.31 [trixie]=0.3.38) python_version=([bookworm]=3.11 [trixie]=3.13)
declare -A numpy=([bookworm]=1.24.2 [trixie]=2.2.4) machine=([arm64]=aarch64 [amd64]=x86_64)
export QEMU_CPU=cortex-a72 DEBIAN_FRONTEND=noninteractive

fail() {
    echo "make test-pi: $1" >&2
    exit 1
}

prepare_computer() {
    [[ $(id -u) == 0 ]] || fail "It needs root, to mount and to enter other systems."
    local program formats=/proc/sys/fs/binfmt_misc
    for program in mmdebstrap qemu-aarch64-static mount.exfat-fuse mkfs.exfat pdftotext ip; do
        command -v "$program" >/dev/null || apt-get install --yes --no-install-recommends mmdebstrap arch-test \
            debian-archive-keyring qemu-user-static exfat-fuse exfatprogs poppler-utils iproute2
    done
    [[ $native == arm64 ]] && return
    # Where systemd runs, it has done this already.
    [[ -e $formats/register ]] || mount -t binfmt_misc binfmt_misc $formats
    [[ -e $formats/qemu-aarch64 ]] || cat /usr/lib/binfmt.d/qemu-aarch64.conf >$formats/register
}

# This computer's pip fetches the system's wheels, which is many times faster than an emulated one.
pip_for_system() {
    local tag platforms=()
    for tag in manylinux2014 manylinux_2_{24,26,27,28,31,34}; do platforms+=(--platform "${tag}_${machine[$arch]}"); done
    "$python" -m pip "$@" --quiet --only-binary :all: --python-version "${python_version[$release]}" "${platforms[@]}"
}

# stand_in NAME DEPENDS [PyPI packages]: Debian lacks three packages of Raspberry Pi's own archive.
stand_in() {
    local tree=$work/stand-ins/$1
    mkdir -p "$tree/DEBIAN"
    printf 'Package: %s\nVersion: 0\nArchitecture: all\nMaintainer: lidhm\nDepends: %s\nDescription: Stand-in\n' \
        "$1" "$2" >"$tree/DEBIAN/control"
    (($# == 2)) || pip_for_system install --no-deps --no-compile --target "$tree/usr/lib/python3/dist-packages" "${@:3}"
    dpkg-deb -Znone --build "$tree" "$tree.deb" >/dev/null
}

make_system() {
    local module modules=$work/stand-ins/python3-picamera2/usr/lib/python3/dist-packages
    rm -rf "$work"
    mkdir -p "$modules"
    cp "$here/absent.py" "$modules"
    for module in libcamera pykms prctl pidng av libarchive OpenEXR Imath jsonschema v4l2; do
        echo "import absent; absent.stand_in(__name__)" >"$modules/$module.py"
    done
    stand_in python3-picamera2 python3-numpy,python3-pil,python3-piexif \
        "picamera2==${picamera2[$release]}" simplejpeg==1.9.0 videodev2==0.0.4
    stand_in python3-rpi-lgpio python3 rpi-lgpio==0.6
    stand_in raspi-utils libc6
    # shellcheck disable=SC2016 # mmdebstrap gives its hooks the root as $1
    mmdebstrap --variant=apt --architectures="$arch" --dpkgopt=force-unsafe-io \
        --include=systemd,udev,dbus,ca-certificates,tzdata,passwd \
        --customize-hook="copy-in $(echo "$work"/stand-ins/*.deb) /root" \
        --customize-hook='chroot "$1" sh -c "apt-get install --yes --no-install-recommends /root/*.deb"' \
        "$release" "$root"
    groupadd --prefix "$root" --system gpio # Raspberry Pi OS has it
    mkdir -p "$root/boot/firmware" "$root/etc/chromium.d"
    echo "dtoverlay=vc4-kms-v3d" >"$root/boot/firmware/config.txt"
    echo "console=tty1 root=PARTUUID=4e639091-02 rootwait" >"$root/boot/firmware/cmdline.txt"
    printf '127.0.0.1 localhost %s\n' "$(hostname)" >"$root/etc/hosts"
    printf '[install]\ncompile = false\n' >"$root/etc/pip.conf"                     # most modules are never imported
    printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$root/usr/sbin/policy-rc.d" # apt starts no service
    # shellcheck disable=SC2016 # a script that tells the installer that this is a 64-bit Pi
    printf '#!/bin/sh\n[ "$1" = --print-architecture ] && echo arm64 || exec /usr/bin/dpkg "$@"\n' |
        install /dev/stdin "$root/usr/local/bin/dpkg"
    touch "$work/made"
}

# The system sees a few devices and its own processes, and nothing else of this computer.
mount_system() {
    local node
    mount --bind "$root" "$root"
    mount -t proc proc "$root/proc"
    mount -t tmpfs -o mode=755 run "$root/run"
    mount -t tmpfs -o mode=755 dev "$root/dev"
    for node in null zero random urandom tty fuse; do cp -a "/dev/$node" "$root/dev"; done
    mkdir -m 1777 "$root/dev/shm" "$root/dev/pts"
    ln -s /proc/self/fd "$root/dev/fd"
}

# inside USER [VARIABLE=VALUE] COMMAND. Not by chroot, in which Chromium's sandbox cannot start.
inside() {
    # shellcheck disable=SC2016
    unshare --mount sh -c 'cd "$0" && pivot_root . mnt && exec "$@"' "$root" \
        /usr/bin/setpriv --reuid "$1" --regid "$1" --init-groups --no-new-privs /usr/bin/env -i -C / \
        QEMU_CPU=$QEMU_CPU LANG=C.UTF-8 PATH=/usr/local/bin:/usr/sbin:/usr/bin HOME="/var/lib/$1" "${@:2}"
}

step_install() {
    rm -rf "$root/usr/src/lidhm"
    mkdir -p "$root/usr/src/lidhm"
    git -C "$here/../.." ls-files -z | tar -C "$here/../.." --null -T - -c | tar -C "$root/usr/src/lidhm" -x
    cp /etc/resolv.conf "$root/etc"
    if ! cmp --quiet "$here/../../pyproject.toml" "$work/fetched.toml"; then
        pip_for_system download --dest "$root/var/cache/wheels" "numpy==${numpy[$release]}" hatchling "$root/usr/src/lidhm"
        cp "$here/../../pyproject.toml" "$work/fetched.toml"
    fi
    inside root HOME=/root PIP_NO_INDEX=1 PIP_FIND_LINKS=/var/cache/wheels SYSTEMD_OFFLINE=1 \
        DEBIAN_FRONTEND=noninteractive /usr/src/lidhm/install.sh
    inside root SYSTEMD_OFFLINE=1 systemctl is-enabled lidhm.service lidhm-kiosk.service
}

empty_instrument() {
    rm -rf "$root/var/lib/lidhm/.local" "$root/var/lib/lidhm/.config"
    inside lidhm mkdir -p /var/lib/lidhm/.config/lidhm
    printf 'simulated_size_px = [768, 768]\nsimulated_seed = 1\ncamera_timeout_s = 60\n' \
        >"$root/var/lib/lidhm/.config/lidhm/instrument.toml"
}

step_capture() {
    empty_instrument
    local said
    said=$(inside lidhm lidhm capture 2>&1) && fail "A capture with no camera succeeded."
    [[ $said == *"No camera was found"* ]] || fail "With no camera, it said: $said"
    inside lidhm lidhm capture --simulate --slide infected --sample-id P-17
    grep -rq --include=report.html "Late-stage parasites detected" "$root/var/lib/lidhm/.local" ||
        fail "The report does not find the parasites."
}

# plug_in DEVICE: as /dev/sda1, mounted where the udev rule would mount it.
plug_in() {
    mkdir -p "$root/media/usb-sda1"
    cp -a "$1" "$root/dev/sda1"
    mount --bind "$root/dev" /dev # in this step's own namespace, so that the mount bears that name
    mount.exfat-fuse -o "uid=$(inside lidhm id -u),allow_other" /dev/sda1 "$root/media/usb-sda1"
    umount --lazy /dev
}

step_kiosk() {
    empty_instrument
    ip link set lo up
    rm -f "$work/drive.img"
    truncate --size 64M "$work/drive.img"
    mkfs.exfat "$work/drive.img" >/dev/null
    local loop
    loop=$(losetup --find --show "$work/drive.img")
    plug_in "$loop"
    losetup --detach "$loop"                  # takes effect once it is unmounted
    mount --rbind "$root/media" "$root/media" # as the unit's ReadWritePaths does
    # Only the kiosk has a Wayland display, so the service's Chromium gets no debugging port.
    # shellcheck disable=SC2016
    echo '[ -z "${WAYLAND_DISPLAY:-}" ] || CHROMIUM_FLAGS="$CHROMIUM_FLAGS --remote-debugging-port=9222"' \
        >"$root/etc/chromium.d/test"
    rm -rf "$root/var/lib/lidhm-kiosk/.config"
    install -d -m 700 -o "$(inside lidhm-kiosk id -u)" "$root/run/kiosk"
    inside lidhm-kiosk XDG_RUNTIME_DIR=/run/kiosk WLR_BACKENDS=headless WLR_RENDERER=pixman \
        /opt/lidhm/kiosk.sh >"$work/kiosk.log" 2>&1 &
    inside lidhm lidhm serve --simulate >"$work/service.log" 2>&1 &
    "$python" "$here/touch_kiosk.py" "$work/screen.png" || fail "See kiosk.log and service.log in $work."

    # As if the drive were pulled at once: read a copy of its image, without unmounting it first.
    cp "$work/drive.img" "$work/pulled.img"
    loop=$(losetup --find --show "$work/pulled.img")
    mount.exfat-fuse "$loop" "$root/srv"
    losetup --detach "$loop"
    pdftotext "$root"/srv/lidhm-exports/*.pdf "$work/report.txt"
    if ! grep -q "P-17" "$work/report.txt" || ! grep -q "Late-stage parasites detected" "$work/report.txt"; then
        fail "The PDF on the drive is not the sample's report."
    fi
}

choose_system() {
    release=$1 arch=${2%:*} work=$roots/$1-${2%:*} root=$roots/$1-${2%:*}/root
}

if [[ ${1:-} == --step ]]; then
    choose_system "$2" "$3"
    mount_system
    "step_${3#*:}"
    exit
fi

prepare_computer
(($#)) || set -- bookworm trixie
for release; do
    for step in $steps; do
        printf '\n== %s %s (%d s)\n' "$release" "$step" "$SECONDS"
        choose_system "$release" "$step"
        [[ -e $work/made ]] || make_system
        # Whatever a step starts or mounts ends with it. Only the installer has a network.
        private=(--mount --pid --fork --kill-child --ipc)
        [[ $step == *:install ]] || private+=(--net)
        unshare "${private[@]}" "$0" --step "$release" "$step"
    done
done
printf '\n== Passed: %s, on %s (%d s)\n' "$steps" "$*" "$SECONDS"
