#!/usr/bin/env bash
# Runs inside the virtual machine of tools/checks/emulate.sh, and follows docs/pi.md as a user would.
set -Eeuo pipefail
systemd-detect-virt --quiet --vm && [[ -f /srv/sdk.deb ]] || exit 1
exec &>/dev/console
trap 'echo "FAILED at line $LINENO: $BASH_COMMAND"; journalctl --no-pager -n 40 -u twlive' ERR

step() { printf '\n--- %s (%d s)\n' "$*" $SECONDS; }
as_user() { setpriv --reuid pi --regid pi --init-groups "$@"; }
status_has() { twlive status --json 2>/dev/null | grep -E "$1" >/dev/null; }
unit() { systemctl show --value --property "$1" twlive; }
restarted() { (($(unit NRestarts) == $1)) && [[ $(unit ActiveState) == active ]]; }
eventually() {
    local end=$((SECONDS + 600))
    until "$@"; do ((SECONDS < end)) && sleep 10 || return; done
}

echo 'deb [trusted=yes] file:/srv/debs ./' >/etc/apt/sources.list
useradd --create-home pi
cd /srv/twlive
system_python=$(sha256sum /usr/bin/python3)
export DEBIAN_FRONTEND=noninteractive SUDO_USER=pi
# Emulation is tens of times slower than the host. So the dependencies come ready unpacked, and
# pip installs twlive alone (it reads the 0 as "no isolation"). The watchdog keeps its real limit.
export PYTHONPATH=/srv/site PIP_NO_INDEX=1 PIP_NO_BUILD_ISOLATION=0
emulated=/etc/systemd/system/twlive.service.d/emulated.conf
mkdir -p "$(dirname $emulated)"
printf '[Service]\nTimeoutStartSec=2h\nEnvironment=PYTHONPATH=/srv/site\n' >$emulated

step "Install, with no sensor: the service is ready, and says what it lacks"
mkdir /var/lib/walabot
echo absent >/var/lib/walabot/fault
tools/install.sh --sdk /srv/sdk.deb
[[ $(unit ActiveState) == active && $(sha256sum /usr/bin/python3) == "$system_python" ]]
eventually status_has "no Walabot found"
rm /var/lib/walabot/fault

step "Frames come from a 32-bit worker, through USB permissions and the sandbox"
eventually status_has '"state": ?"no_background"'
worker=$(pgrep -f walabot/worker.py)
[[ $(od -An -j4 -N1 -tu1 "/proc/$worker/exe") -eq 1 ]]
grep -E '^(Seccomp|NoNewPrivs):' "/proc/$worker/status"
readlink "/proc/$worker/fd/"* | grep /dev/bus/usb
[[ $(find /var/cache/twlive -name '*.nbi') ]]

step "The control socket admits the user, and nobody else"
as_user twlive calibrate --countdown 0 --duration 10
eventually status_has '"state": ?"running"'
as_user twlive status
setpriv --reuid nobody --regid nogroup --clear-groups twlive status && false

step "A hung SDK costs the worker alone"
echo hung >/var/lib/walabot/fault
eventually status_has '"state": ?"no_sensor"'
rm /var/lib/walabot/fault
eventually status_has '"state": ?"running"'
restarted 0

step "The watchdog ends a stalled daemon, and the next has the background"
kill -STOP "$(unit MainPID)"
eventually restarted 1
eventually status_has '"state": ?"running"'

step "Stopping releases the sensor, and the doctor then finds no failure"
systemctl stop twlive
[[ $(unit Result) == success && $(tail -n 1 /var/lib/walabot/calls) == *Clean ]]
journalctl --no-pager --output cat -u twlive
NUMBA_CACHE_DIR=/var/cache/twlive twlive doctor

step "Install again: the config and the data are untouched"
sed -i 's/^#name = .*/name = "hall"/' /etc/twlive/config.toml
kept=$(find /etc/twlive /var/lib/twlive -type f -exec sha256sum {} +)
# The kernels need not be compiled a second time.
printf 'Type=exec\nExecStart=\nExecStart=sleep infinity\nWatchdogSec=0\n' >>$emulated
tools/install.sh
sha256sum --check <<<"$kept"

step "Uninstall, twice: the data stays"
tools/install.sh --uninstall
tools/install.sh --uninstall
sha256sum --check <<<"$kept"
[[ ! -e /opt/twlive && ! -L /usr/local/bin/twlive && $(unit LoadState) == not-found ]]

step "Done"
echo "every check passed"
