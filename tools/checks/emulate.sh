#!/usr/bin/env bash
# What can be tried of a Raspberry Pi without one. Run as root on Debian, from `make emulate`.
#
#   tools/checks/emulate.sh [armhf] [wheels] [aarch64] [systemd] [x86]     the default is all five
#
# WORK is where the Debian trees are kept between runs. MIRROR defaults to this machine's own.
set -euo pipefail
cd "$(dirname "$0")/../.."

work=${WORK:-/var/tmp/twlive-emulate}
python=$PWD/.venv/bin/python
suite=bookworm
needed=(arch-test binfmt-support dpkg-dev e2fsprogs gcc-arm-linux-gnueabihf libc6-dev-armhf-cross
    mmdebstrap qemu-system-arm qemu-system-x86 qemu-user-static)
aarch64=(--only-binary :all: --platform=manylinux{2014,_2_{24,26,27,28,31,34}}_aarch64)
armhf_cc=arm-linux-gnueabihf-gcc
package=".[train,mqtt]"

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

# system_tree ARCH: one that can boot.
system_tree() {
    [[ -d $work/$1 ]] || arch-test "$1" >/dev/null ||
        die "$1 programs do not run here. Run: update-binfmts --enable qemu-aarch64"
    # shellcheck disable=SC2016
    bootstrap "$1" --variant=apt \
        --include="acl,dbus,libusb-1.0-0,linux-image-$1,mosquitto,mosquitto-clients,procps" \
        --include=python3,python3-venv,systemd-sysv,udev \
        --essential-hook='mkdir -p "$1/etc/initramfs-tools/conf.d" "$1/usr/share/initramfs-tools/modules.d"' \
        --essential-hook='printf "MODULES=list\nCOMPRESS=gzip\n" >"$1/etc/initramfs-tools/conf.d/small"' \
        --essential-hook='printf "%s\n" virtio_pci virtio_blk ext4 crc32c_generic \
            >"$1/usr/share/initramfs-tools/modules.d/virt"'
}

# unpack_site ARCH OPTION...: the package and what it needs. Byte code is quicker to make here.
unpack_site() {
    rm -rf "$work/site-$1"
    "$python" -m pip install --quiet --only-binary :all: "${@:2}" --python-version 3.11 \
        --target "$work/site-$1" "$package" hatchling
}

check_armhf() {
    say "The daemon's fault tests, with the SDK and its worker on 32-bit ARM"
    armhf_tree
    local -x STANDIN_CC=$armhf_cc STANDIN_PYTHON=$work/python-armhf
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
        "$python" -m pip download --quiet "${aarch64[@]}" --python-version $version --dest "$work/wheels" "$package"
        echo "$(find "$work/wheels" -name '*.whl' | wc -l) wheels, and nothing to compile"
    done
}

check_aarch64() {
    say "The same capture through the package on aarch64 and on this machine"
    local site=$work/site-arm64
    system_tree arm64
    unpack_site arm64 "${aarch64[@]}"
    "$python" -m tools.checks.compare_builds env PYTHONPATH="$site" \
        qemu-aarch64-static -cpu cortex-a72 -L "$work/arm64" "$work/arm64/usr/bin/python3" \
        "$site/bin/twlive-replay"
}

# boot ARCH SDK_ARCH CONSOLE QEMU...: run emulate_guest.sh in a virtual machine that has no network.
boot() {
    local root=$work/guest-$1
    rm -rf "$root" "$root".{sdk,img}
    cp -al "$work/$1" "$root"
    mkdir "$root/srv/twlive" "$root/srv/debs"
    git ls-files -z --cached --others --exclude-standard |
        tar --create --null --files-from=- --ignore-failed-read | tar --extract -C "$root/srv/twlive"
    git archive --prefix=release-0.2/ 5cda7e9 | tar --extract -C "$root/srv"
    cp -al "$work/site-$1" "$root/srv/site"
    rm -r "$root"/srv/site/twlive*
    if [[ $2 == armhf ]]; then cp "$work"/armhf/debs/* "$root/srv/debs"; fi
    (cd "$root/srv/debs" && dpkg-scanpackages . >Packages)
    "$python" -m tests.hardware.standin.package "$root.sdk" "$2"
    dpkg-deb --root-owner-group -Znone --build "$root.sdk" "$root/srv/sdk.deb"
    mke2fs -q -t ext4 -d "$root" "$root.img" 4G
    # The guest's clock counts its instructions, so a busy host does not trip the watchdog.
    timeout --foreground 6h "${@:4}" -icount shift=2,sleep=off \
        -smp 1 -m 2G -display none -serial stdio -no-reboot -nic none \
        -device qemu-xhci -device usb-tablet \
        -drive file="$root.img",format=raw,if=virtio,cache=unsafe \
        -kernel "$root"/boot/vmlinuz-* -initrd "$root"/boot/initrd.img-* \
        -append "root=/dev/vda rw quiet panic=-1 mitigations=off console=$3
            systemd.run=/srv/twlive/tools/checks/emulate_guest.sh
            systemd.run_success_action=poweroff-force systemd.run_failure_action=poweroff-force" \
        </dev/null | tee "$root.log"
    grep -q '^every check passed' "$root.log" || die "see $root.log"
}

# A Pi 4's CPU, which runs 32-bit programs as well, under Debian's arm64 kernel.
check_systemd() {
    say "The install script and the units, under systemd in an arm64 virtual machine"
    armhf_tree
    system_tree arm64
    unpack_site arm64 "${aarch64[@]}"
    STANDIN_CC=$armhf_cc boot arm64 armhf ttyAMA0 qemu-system-aarch64 -machine virt -cpu cortex-a72
}

check_x86() {
    say "The install script and the units, under systemd in an x86-64 virtual machine"
    system_tree amd64
    unpack_site amd64
    boot amd64 amd64 ttyS0 qemu-system-x86_64 -cpu Nehalem
}

((EUID == 0)) || die "this needs root. Run: sudo make emulate"
dpkg --status "${needed[@]}" &>/dev/null || die "first run: apt-get install ${needed[*]}"
(($#)) || set -- armhf wheels aarch64 systemd x86
mkdir -p "$work"
[[ -O $work ]] || die "$work belongs to another user. Set WORK to a folder of root's."
for check; do
    declare -F "check_$check" >/dev/null || die "no check is called $check"
    SECONDS=0
    "check_$check"
    say "$check took $SECONDS s"
done
say "Passed: $*"
