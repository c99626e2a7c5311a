#!/bin/bash
# Make a Raspberry Pi into the lidhm instrument. Run it again to update; records are never touched.
set -euo pipefail
umask 022

usage="Usage: sudo ./install.sh [--dry-run] [--no-kiosk]
  --dry-run   Print each change, and make none
  --no-kiosk  Leave the screen alone, for a Pi that is used from another computer"

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
root=${LIDHM_INSTALL_ROOT:-} # the tests install into a scratch folder
boot=$root/boot/firmware
prefix=$root/opt/lidhm
python=$prefix/venv/bin/python
dry_run=false
kiosk=true

fail() {
    echo "install.sh: $1" >&2
    exit 2
}

run() {
    echo "+ $*"
    $dry_run || "$@" || fail "That step failed. Fix the cause shown above, and run install.sh again."
}

# put PATH MODE CONTENT: replace a file in one step, unless it is right already.
put() {
    [[ -f $1 && $(<"$1") == "$3" ]] && return
    echo "+ write $1"
    $dry_run && return
    mkdir -p "$(dirname "$1")"
    printf '%s\n' "$3" >"$1.new"
    [[ $1 == "$boot"/* ]] || chmod "$2" "$1.new" # FAT has no modes
    sync "$1.new"
    mv "$1.new" "$1"
    sync "$(dirname "$1")"
}

check_system() {
    [[ -f $boot/config.txt && -f $boot/cmdline.txt ]] ||
        fail "This is not Raspberry Pi OS: /boot/firmware is missing. On a laptop, use 'make demo'."
    [[ $(head -n 1 "$boot/cmdline.txt") == *root=* ]] ||
        fail "The first line of $boot/cmdline.txt has no root=. Repair it first."
    release=$(sed -n 's/^VERSION_CODENAME=//p' "$root/etc/os-release")
    [[ $release == bookworm || $release == trixie ]] ||
        fail "Raspberry Pi OS Bookworm or Trixie is needed, and this is ${release:-another system}."
    [[ $(dpkg --print-architecture) == arm64 ]] || fail "The 64-bit edition of Raspberry Pi OS is needed."
    $dry_run || [[ $(id -u) == 0 ]] || fail "Run it with sudo."
}

install_packages() {
    local packages=(python3-venv python3-picamera2 python3-rpi-lgpio raspi-utils polkitd tzdata)
    # Debian's FFTW has NEON code and the wheel's has not. Trixie has no such package.
    [[ $release == bookworm ]] && packages+=(python3-pyfftw)
    if $kiosk; then
        # Cage on Bookworm ends at once without Xwayland, but does not depend on it.
        packages+=(cage xwayland curl fonts-dejavu-core)
        command -v chromium >/dev/null || command -v chromium-browser >/dev/null || packages+=(chromium)
    fi
    run apt-get update
    run apt-get install --yes --no-install-recommends "${packages[@]}"
}

install_lidhm() {
    # apt's picamera2 is built against apt's NumPy, so the environment must use that one and no other.
    local version='import numpy; print(numpy.__version__)' numpy
    numpy=$("$root/usr/bin/python3" -I -c "$version" 2>/dev/null) ||
        $dry_run || fail "The system's Python cannot import NumPy. Try 'sudo apt reinstall python3-numpy'."
    put "$prefix/constraints.txt" 644 "numpy==$numpy"
    run "$root/usr/bin/python3" -m venv --system-site-packages "$prefix/venv"
    run "$python" -m pip install --prefer-binary --constraint "$prefix/constraints.txt" "$here"
    run "$python" -I -c 'import picamera2, cv2, pyfftw, rawpy, skimage, lidhm'
    run mkdir -p "$root/usr/local/bin"
    run ln -sfn /opt/lidhm/venv/bin/lidhm "$root/usr/local/bin/lidhm"
}

add_user() {
    id "$1" >/dev/null 2>&1 ||
        run useradd --system --user-group --home-dir "/var/lib/$1" --shell /usr/sbin/nologin "$1"
    run usermod --append --groups "$2" "$1"
    run install -d -m 750 -o "$1" -g "$1" "$root/var/lib/$1"
}

set_boot_files() {
    local name begin='# lidhm: begin' end='# lidhm: end' others
    for name in config.txt cmdline.txt; do
        [[ -e $boot/$name.before-lidhm ]] || run cp "$boot/$name" "$boot/$name.before-lidhm"
    done
    # Our block is rewritten where it stands, so the owner's lines after it still override it.
    put "$boot/config.txt" 644 "$(
        block="$begin"$'\n'"$(<"$here/firmware_config/config.txt")"$'\n'"$end" awk -v begin="$begin" -v end="$end" '
            { sub(/\r$/, "") }
            $0 == begin { if (inside) printf "%s", held; inside = 1; held = ""; next }
            inside && $0 == end { print ENVIRON["block"]; inside = 0; done = 1; next }
            inside { held = held $0 "\n"; next }
            { print }
            END { if (inside) printf "%s", held; if (!done) print ENVIRON["block"] }' "$boot/config.txt"
    )"
    # The firmware reads only the first line.
    others=$(head -n 1 "$boot/cmdline.txt" | sed -E 's/ *imx477\.dpc_enable=[^ ]*//g; s/[[:space:]]+$//')
    put "$boot/cmdline.txt" 644 "$others $(<"$here/firmware_config/cmdline.txt")"
}

put_from_systemd() {
    put "$2/$1" "${3:-644}" "$(<"$here/systemd/$1")"
}

install_services() {
    put_from_systemd lidhm.service "$root/etc/systemd/system"
    put_from_systemd 90-lidhm-usb.rules "$root/etc/udev/rules.d"
    put_from_systemd 50-lidhm-power.rules "$root/etc/polkit-1/rules.d"
    put_from_systemd 50-lidhm-clock.rules "$root/etc/polkit-1/rules.d"
    local units=(lidhm.service)
    if $kiosk; then
        add_user lidhm-kiosk video,render
        put_from_systemd lidhm-kiosk.service "$root/etc/systemd/system"
        put_from_systemd kiosk.sh "$prefix" 755
        run systemctl set-default multi-user.target # a desktop would compete for the screen
        units+=(lidhm-kiosk.service)
    fi
    run systemctl daemon-reload
    run systemctl enable "${units[@]}"
    run systemctl try-restart "${units[@]}" # an update; the first start comes with the reboot
}

for option in "$@"; do
    case $option in
    --dry-run) dry_run=true ;;
    --no-kiosk) kiosk=false ;;
    -h | --help) echo "$usage" && exit ;;
    *) fail "There is no option $option. See ./install.sh --help." ;;
    esac
done

check_system
install_packages
install_lidhm
add_user lidhm video,gpio
set_boot_files
run runuser -u lidhm -- "$python" -I -c 'from lidhm.optics import fft; fft.choose_fastest()'
install_services

if $dry_run; then
    echo "This was a dry run: nothing was changed."
else
    echo "Installed. Restart with 'sudo reboot', then check with 'sudo -u lidhm lidhm doctor'."
fi
