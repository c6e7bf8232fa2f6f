#!/usr/bin/env bash
# What can be tried of a Raspberry Pi without one. Run as root on Debian, from `make emulate`.
#
#   tools/checks/emulate.sh [armhf] [wheels] [aarch64] [systemd]     the default is all four
#
# WORK is where the Debian trees are kept between runs. MIRROR defaults to this machine's own.
set -euo pipefail
cd "$(dirname "$0")/../.."

work=${WORK:-/var/tmp/twlive-emulate}
python=$PWD/.venv/bin/python
site=$work/site-aarch64
suite=bookworm
needed=(arch-test binfmt-support dpkg-dev e2fsprogs gcc-arm-linux-gnueabihf libc6-dev-armhf-cross
    mmdebstrap qemu-system-arm qemu-user-static)
aarch64=(--only-binary :all: --platform=manylinux{2014,_2_{24,26,27,28,31,34}}_aarch64)
export STANDIN_CC=arm-linux-gnueabihf-gcc

say() { printf '\n==> %s\n' "$*" >&2; }
die() { printf 'error: %s\n' "$*" >&2; exit 1; }

# bootstrap NAME OPTION...: a Debian tree in $work/NAME, unless it is there already.
bootstrap() {
    local tree=$work/$1 mirror
    [[ -d $tree ]] && return
    # shellcheck disable=SC2016  # apt expands it
    mirror=${MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)}
    [[ $mirror ]] || die "apt knows no Debian mirror here. Run apt-get update, or set MIRROR."
    rm -rf "$tree.new"
    mmdebstrap --architectures="$1" "${@:2}" "$suite" "$tree.new" "$mirror"
    mv "$tree.new" "$tree"
}

# Its packages are kept too, for the virtual machine, which has no network.
armhf_tree() {
    # shellcheck disable=SC2016  # mmdebstrap's shell expands it
    bootstrap armhf --variant=extract \
        --include=python3-minimal,libpython3-stdlib,libstdc++6,libusb-1.0-0 \
        --extract-hook='mkdir "$1/debs" && cp "$1"/var/cache/apt/archives/*.deb "$1/debs"'
}

arm64_tree() {
    [[ -d $work/arm64 ]] || arch-test arm64 >/dev/null ||
        die "arm64 programs do not run here. Run: update-binfmts --enable qemu-aarch64"
    # shellcheck disable=SC2016
    bootstrap arm64 --variant=apt \
        --include=acl,dbus,linux-image-arm64,procps,python3,python3-venv,systemd-sysv,udev \
        --essential-hook='mkdir -p "$1/etc/initramfs-tools/conf.d" "$1/usr/share/initramfs-tools/modules.d"' \
        --essential-hook='printf "MODULES=list\nCOMPRESS=gzip\n" >"$1/etc/initramfs-tools/conf.d/small"' \
        --essential-hook='printf "%s\n" virtio_pci virtio_blk ext4 crc32c_generic \
            >"$1/usr/share/initramfs-tools/modules.d/virt"'
}

# The package and what it needs, for aarch64. Byte code is portable, and quicker to make here.
aarch64_site() {
    rm -rf "$site"
    "$python" -m pip install --quiet "${aarch64[@]}" --python-version 3.11 --target "$site" . hatchling
}

check_armhf() {
    say "The daemon's fault tests, with the SDK and its worker on 32-bit ARM"
    armhf_tree
    export STANDIN_PYTHON=$work/python-armhf
    printf '#!/bin/bash\nexec qemu-arm-static -L %q %q "$@"\n' \
        "$work/armhf" "$work/armhf/usr/bin/python3" >"$STANDIN_PYTHON"
    chmod +x "$STANDIN_PYTHON"
    "$STANDIN_PYTHON" -c 'import json, platform, threading; print(platform.machine(), platform.python_version())'
    "$python" -m pytest --quiet tests/hardware/test_daemon.py
}

check_wheels() {
    for version in 3.11 3.13; do
        say "aarch64 wheels for Python $version"
        rm -rf "$work/wheels"
        "$python" -m pip download --quiet "${aarch64[@]}" --python-version $version --dest "$work/wheels" .
        echo "$(find "$work/wheels" -name '*.whl' | wc -l) wheels, and nothing to compile"
    done
}

check_aarch64() {
    say "The same capture through the package on aarch64 and on this machine"
    arm64_tree
    aarch64_site
    "$python" -m tools.checks.compare_builds env PYTHONPATH="$site" \
        qemu-aarch64-static -cpu cortex-a72 -L "$work/arm64" "$work/arm64/usr/bin/python3" \
        "$site/bin/twlive-replay"
}

# A Pi 4's CPU, which runs 32-bit programs as well, under Debian's arm64 kernel.
check_systemd() {
    say "The install script and the unit, under systemd in an arm64 virtual machine"
    armhf_tree
    arm64_tree
    aarch64_site
    local root=$work/guest
    rm -rf "$root" "$work/sdk" "$work/guest.img"
    cp -al "$work/arm64" "$root"
    mkdir "$root/srv/twlive"
    git ls-files -z --cached --others --exclude-standard |
        tar --create --null --files-from=- --ignore-failed-read | tar --extract -C "$root/srv/twlive"
    cp -al "$site" "$root/srv/site"
    rm -r "$root"/srv/site/twlive*
    cp -r "$work/armhf/debs" "$root/srv/debs"
    (cd "$root/srv/debs" && dpkg-scanpackages . >Packages)
    "$python" -m tests.hardware.standin.package "$work/sdk"
    dpkg-deb --root-owner-group -Znone --build "$work/sdk" "$root/srv/sdk.deb"
    mke2fs -q -t ext4 -d "$root" "$work/guest.img" 4G
    timeout --foreground 3h qemu-system-aarch64 -machine virt -cpu cortex-a72 -smp 1 -m 2G \
        -display none -serial stdio -no-reboot -nic none \
        -device qemu-xhci -device usb-tablet \
        -drive file="$work/guest.img",format=raw,if=virtio,cache=unsafe \
        -kernel "$root"/boot/vmlinuz-* -initrd "$root"/boot/initrd.img-* \
        -append 'root=/dev/vda rw quiet panic=-1 mitigations=off
            systemd.run=/srv/twlive/tools/checks/emulate_guest.sh
            systemd.run_success_action=poweroff-force systemd.run_failure_action=poweroff-force' \
        </dev/null | tee "$work/guest.log"
    grep -q '^every check passed' "$work/guest.log" || die "see $work/guest.log"
}

((EUID == 0)) || die "this needs root. Run: sudo make emulate"
dpkg --status "${needed[@]}" &>/dev/null || die "first run: apt-get install ${needed[*]}"
(($#)) || set -- armhf wheels aarch64 systemd
mkdir -p "$work"
[[ -O $work ]] || die "$work belongs to another user. Set WORK to a folder of root's."
for check; do
    declare -F "check_$check" >/dev/null || die "no check is called $check"
    "check_$check"
done
say "Passed: $*"
