#!/usr/bin/env bash
# Installs, upgrades or removes the twlive service on Raspberry Pi OS, Debian or Ubuntu.
set -euo pipefail
umask 022

usage="usage: sudo tools/install.sh [--sdk FILE.deb]   install, or upgrade to this checkout
       sudo tools/install.sh --uninstall        remove all but the config and the data

FILE.deb is Vayyar's Walabot SDK, from walabot.com. A Pi needs the Raspberry Pi build."

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
prefix=/opt/twlive
units=(twlive.service twlive-mqtt.service)
config=/etc/twlive/config.toml
bridge_config=/etc/twlive/mqtt.env
commands=(twlive twlive-replay twlive-train)

say() { printf '==> %s\n' "$*" >&2; }
die() { printf 'error: %s\n' "$*" >&2; exit 1; }
needs_python32() { [[ $(dpkg --print-architecture) == arm64 ]]; }

check_machine() {
    command -v apt-get >/dev/null || die "this script needs apt. docs/pi.md lists what it sets up."
    [[ $(getconf LONG_BIT) == 64 ]] ||
        die "this is a 32-bit system, for which numba has no build. Use the 64-bit Raspberry Pi OS."
    if needs_python32 && [[ $(getconf PAGESIZE) != 4096 ]]; then
        die "this kernel's pages are too large for the 32-bit SDK." \
            "Add kernel=kernel8.img to /boot/firmware/config.txt, reboot, and run this again."
    fi
    /usr/bin/python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
        die "twlive needs Python 3.11 or later. Use Raspberry Pi OS or Debian 12, or a later one."
}

check_sdk_package() {
    local built_for wanted
    built_for=$(dpkg-deb --field "$1" Architecture 2>/dev/null) ||
        die "$1 is not a Debian package. Name the SDK's .deb, from walabot.com."
    if needs_python32; then wanted=armhf; else wanted=$(dpkg --print-architecture); fi
    [[ $built_for == "$wanted" || $built_for == all ]] ||
        die "$1 is built for $built_for. Get the SDK's $wanted build from walabot.com."
}

# With --no-remove, apt stops rather than swap the system's python3 for a 32-bit one.
apt_install() { apt-get install --yes --quiet --no-remove --no-install-recommends "$@"; }

install_packages() {
    local packages=(python3-venv acl)
    if needs_python32; then
        dpkg --add-architecture armhf
        packages+=({libc6,libexpat1,libffi8,zlib1g,libstdc++6,libusb-1.0-0}:armhf)
    fi
    say "Installing system packages"
    apt-get update --quiet
    apt_install "${packages[@]}"
}

# Debian's armhf python3 conflicts with the system's, so it is unpacked here and not installed.
install_python32() {
    local python draft=$prefix/python32.new
    python=$(basename "$(realpath /usr/bin/python3)")
    say "Unpacking a 32-bit $python for the SDK"
    rm -rf "$draft"
    install -d -o _apt "$draft/debs"
    (cd "$draft/debs" && apt-get download --quiet {"$python"-minimal,lib"$python"-{minimal,stdlib}}:armhf)
    for deb in "$draft"/debs/*.deb; do dpkg-deb --extract "$deb" "$draft"; done
    rm -r "$draft/debs"
    ln -s "usr/bin/$python" "$draft/python"
    # Running the worker's imports proves the interpreter, and caches their byte code.
    "$draft/python" -I -c 'import runpy, sys; runpy.run_path(sys.argv[1])' \
        "$checkout/twlive/sources/walabot/worker.py" ||
        die "32-bit programs do not run here. Use a kernel that runs them, as Raspberry Pi OS's does."
    rm -rf "$prefix/python32"
    mv "$draft" "$prefix/python32"
}

# Release 0.2's bridge spoke in clear unless it was asked for TLS, and it had no --no-tls.
bridge_runs_in_clear_by_default() {
    local help
    systemctl is-enabled --quiet twlive-mqtt 2>/dev/null &&
        help=$("$prefix/venv/bin/twlive" mqtt --help 2>/dev/null) && [[ $help != *--no-tls* ]] &&
        ! grep -qE '^[^#]*--(tls|no-tls|ca-file|client-cert)' "$bridge_config"
}

keep_bridge_in_clear() {
    sed -i -E 's/^(OPTIONS=.*)--broker/\1--no-tls --broker/' "$bridge_config"
    say "The bridge ran without TLS, so $bridge_config now says --no-tls." \
        "To encrypt it, remove that and name the broker's port 8883."
}

install_twlive() {
    local was_in_clear=false
    if bridge_runs_in_clear_by_default; then was_in_clear=true; fi
    say "Installing twlive in $prefix/venv"
    # This also renews an environment that an upgrade of the system's Python has broken.
    "$prefix/venv/bin/python" -m pip --version &>/dev/null ||
        /usr/bin/python3 -m venv --clear "$prefix/venv"
    "$prefix/venv/bin/python" -m pip install --no-cache-dir --only-binary :all: "${checkout}[train,mqtt]"
    if $was_in_clear; then keep_bridge_in_clear; fi
    rm -rf /var/cache/twlive/kernels-*  # where release 0.3 kept the service's copy
    for name in "${commands[@]}"; do ln -sfn "$prefix/venv/bin/$name" "/usr/local/bin/$name"; done
    say "Compiling its kernels, once for every user. On a Pi that takes some minutes"
    env --unset NUMBA_CACHE_DIR "$prefix/venv/bin/python" -P -m twlive.api.precompile
}

create_user() {
    groupadd --system --force plugdev
    id twlive &>/dev/null ||
        useradd --system --user-group --home-dir /var/lib/twlive --shell /usr/sbin/nologin twlive
    usermod --append --groups plugdev twlive
    if [[ ${SUDO_USER:-root} != root ]]; then
        usermod --append --groups twlive,plugdev "$SUDO_USER"
        say "$SUDO_USER is in the groups twlive and plugdev, from the next login"
    fi
}

create_config() {
    [[ -e $bridge_config ]] || install -D --mode 600 "$checkout/systemd/mqtt.env" "$bridge_config"
    [[ -e $config ]] && return
    install -D --mode 644 "$checkout/systemd/config.toml" "$config.new"
    if needs_python32; then sed -i 's/^#python =/python =/' "$config.new"; fi
    mv "$config.new" "$config"
}

prepare_sdk() {
    if [[ -d /usr/lib/walabot ]]; then
        echo /usr/lib/walabot >/etc/ld.so.conf.d/twlive-walabot.conf
        ldconfig
    fi
    # The SDK writes to its database. Whoever may open the sensor must be able to, too.
    if [[ -d /var/lib/walabot ]]; then
        setfacl --recursive --modify group:plugdev:rwX,default:group:plugdev:rwX /var/lib/walabot
    fi
    # The vendor's udev rule must reach a sensor that is already plugged in.
    if udevadm control --reload 2>/dev/null; then udevadm trigger --action=add --subsystem-match=usb; fi
}

start_service() {
    for unit in "${units[@]}"; do install --mode 644 "$checkout/systemd/$unit" /etc/systemd/system; done
    systemctl daemon-reload
    systemctl enable --quiet twlive
    say "Starting the service"
    systemctl restart twlive || die "the service did not start. \`journalctl -u twlive\` says why."
}

# A bridge with a wrong setting starts well, and exits only when the broker answers.
restart_bridge() {
    local run said end=$((SECONDS + 120))
    systemctl is-enabled --quiet twlive-mqtt || systemctl is-active --quiet twlive-mqtt || return 0
    say "Restarting the bridge"
    systemctl restart twlive-mqtt
    run=$(systemctl show --value --property InvocationID twlive-mqtt)
    while ((SECONDS < end)) && sleep 1; do
        said=$(journalctl --quiet --output cat "_SYSTEMD_INVOCATION_ID=$run")
        case $said in
            *"connected to"*) return ;;
            *"Trying again"*) say "$said" && return ;;
            *error:* | *Error:*) break ;;
        esac
    done
    die "twlive is installed, but its bridge does not run. Fix $bridge_config, and run:" \
        "sudo systemctl restart twlive-mqtt"$'\n'"$said"
}

install_all() {
    local sdk=${1:+$(realpath --canonicalize-missing -- "$1")}
    check_machine
    if [[ $sdk ]]; then check_sdk_package "$sdk"; fi
    install_packages
    if [[ $sdk ]]; then
        say "Installing the Walabot SDK, which asks you to accept its licence"
        apt_install "$sdk"
    fi
    mkdir -p "$prefix"
    if needs_python32; then install_python32; fi
    install_twlive
    create_user
    create_config
    prepare_sdk
    start_service
    restart_bridge
    if [[ -e /usr/share/walabot/python/WalabotAPI.py ]]; then
        say "Done. Plug in the Walabot, and run: sudo twlive status"
    else
        say "twlive is waiting for Vayyar's Walabot SDK, which it may not ship. Download the .deb" \
            "from walabot.com (on a Pi, the Raspberry Pi build), and run: sudo $0 --sdk FILE.deb"
    fi
}

uninstall() {
    for unit in "${units[@]}"; do
        if [[ -e /etc/systemd/system/$unit ]]; then systemctl disable --quiet --now "$unit"; fi
        rm -f "/etc/systemd/system/$unit"
    done
    rm -rf "$prefix" /run/twlive /var/cache/twlive /etc/ld.so.conf.d/twlive-walabot.conf
    for name in "${commands[@]}"; do
        if [[ $(readlink "/usr/local/bin/$name") == "$prefix"/* ]]; then rm "/usr/local/bin/$name"; fi
    done
    ldconfig
    systemctl daemon-reload
    say "Removed. Kept: /etc/twlive, /var/lib/twlive and the user twlive that owns it, and the SDK."
}

case "$#:${1-}" in
    0: | 2:--sdk) action=(install_all "${2-}") ;;
    1:--uninstall) action=(uninstall) ;;
    1:--help | 1:-h) echo "$usage" && exit ;;
    *) echo "$usage" >&2 && exit 2 ;;
esac
((EUID == 0)) || die "this needs root. Run: sudo $0 $*"
[[ -d /run/systemd/system ]] ||
    die "systemd is not running here. Without it, use \`pip install .\` and \`twlive run\`."
"${action[@]}"
