#!/usr/bin/env bash
# Runs inside the virtual machine of tools/checks/emulate.sh, and follows docs/pi.md as a user would.
set -Eeuo pipefail
systemd-detect-virt --quiet --vm && [[ -f /srv/sdk.deb ]] || exit 1
exec &>/dev/console
trap 'echo "FAILED at line $LINENO: $BASH_COMMAND"; journalctl --no-pager -n 40 -u twlive -u twlive-mqtt' ERR

if [[ $(uname -m) == aarch64 ]]; then elf_class=1 pause_s=10; else elf_class=2 pause_s=2; fi

step() { printf '\n--- %s (%d s)\n' "$*" $SECONDS; }
as_user() { setpriv --reuid pi --regid pi --init-groups "$@"; }
status_has() { twlive status --json 2>/dev/null | grep -E "$1" >/dev/null; }
unit() { systemctl show --value --property "$1" twlive; }
restarted() { (($(unit NRestarts) == $1)) && [[ $(unit ActiveState) == active ]]; }
broker_says() { [[ $(mosquitto_sub -h 127.0.0.1 -t twlive/pi/availability -C 1 -W 20) == "$1" ]]; }
eventually() {
    local end=$((SECONDS + 600))
    until "$@"; do ((SECONDS < end)) && sleep "$pause_s" || return; done
}

echo 'deb [trusted=yes] file:/srv/debs ./' >/etc/apt/sources.list
useradd --create-home pi
systemctl start dbus  # systemd-run needs it, and this boot starts only what is asked for
cd /srv/twlive
system_python=$(sha256sum /usr/bin/python3)
export DEBIAN_FRONTEND=noninteractive SUDO_USER=pi
# Emulation is tens of times slower than the host. So the dependencies come ready unpacked, and
# pip installs twlive alone (it reads the 0 as "no isolation"). The units keep their time limits.
export PYTHONPATH=/srv/site PIP_NO_INDEX=1 PIP_NO_BUILD_ISOLATION=0
emulated=/etc/systemd/system/twlive.service.d/emulated.conf
mkdir -p "$(dirname $emulated)"
printf '[Service]\nEnvironment=PYTHONPATH=/srv/site\n' >$emulated
install -D $emulated /etc/systemd/system/twlive-mqtt.service.d/emulated.conf --mode 644

step "Install, with no sensor: the service is ready, and says what it lacks"
mkdir /var/lib/walabot
echo absent >/var/lib/walabot/fault
tools/install.sh --sdk /srv/sdk.deb
[[ $(unit ActiveState) == active && $(sha256sum /usr/bin/python3) == "$system_python" ]]
eventually status_has "no Walabot found"
sed -i 's/^#rate_hz.*/rate_hz = 3/' /etc/twlive/config.toml  # leaves time for the commands
systemctl restart twlive
rm /var/lib/walabot/fault

step "Frames come from the worker, 32-bit on ARM, through USB permissions and the sandbox"
eventually status_has '"state": ?"no_background"'
worker=$(pgrep -f walabot/worker.py)
[[ $(od -An -j4 -N1 -tu1 "/proc/$worker/exe") -eq $elf_class ]]
grep -E '^(Seccomp|NoNewPrivs):' "/proc/$worker/status"
readlink "/proc/$worker/fd/"* | grep /dev/bus/usb
[[ $(find /var/cache/twlive -name '*.nbi') ]]

step "The control socket admits the user, and nobody else"
as_user twlive calibrate --countdown 0 --duration 10
eventually status_has '"state": ?"running"'
as_user twlive status
setpriv --reuid nobody --regid nogroup --clear-groups twlive status && false

step "So does the stream, which the user's subscriber finds by itself"
as_user timeout 600 twlive track --frames 1
setpriv --reuid nobody --regid nogroup --clear-groups timeout 60 twlive track --frames 1 && false

step "The manual's examples of keys and of recording work as the service's user"
(cd /tmp && twlive keygen laptop)
twlive keygen /etc/twlive/pi
chown twlive /etc/twlive/pi.key_secret
install -D -m 644 /tmp/laptop.key /etc/twlive/clients/laptop.key
sed -i -E 's/^#(endpoint|\[curve|secret_key|clients)/\1/; 1i record = "takes/"' /etc/twlive/config.toml
systemctl restart twlive
timeout 600 twlive track --frames 1 --endpoint tcp://127.0.0.1:5556 \
    --key /tmp/laptop.key_secret --server-key /etc/twlive/pi.key
eventually compgen -G '/var/lib/twlive/takes/*.mcap'
sed -i 1d /etc/twlive/config.toml
systemctl restart twlive

step "A user's stage caches its kernel, and a container's mount outlasts a stop"
printf '%s\n' 'import numba' 'double = numba.njit(cache=True)(lambda x: 2 * x)' \
    'class Mine:' '  def reset(self): double(1)' '  def process(self, result): return result' >/srv/site/mine.py
cp /etc/twlive/config.toml /tmp/config.toml
printf '[[stages]]\nclass = "mine:Mine"\non = "result"\n' >>/etc/twlive/config.toml
mkdir /tmp/mounted
mount --bind /run/twlive /tmp/mounted
systemctl stop twlive
systemctl start twlive
eventually compgen -G '/var/cache/twlive/numba/*/mine*.nbi'
[[ -S /tmp/mounted/stream.sock ]]
umount /tmp/mounted
cp /tmp/config.toml /etc/twlive/config.toml
systemctl restart twlive

step "The bridge logs in to a broker from its own sandbox"
[[ $(stat --format %a /etc/twlive/mqtt.env) == 600 ]]
password="a \$b \\c"
mosquitto_passwd -b -c /etc/mosquitto/users twlive "$password"
chown mosquitto /etc/mosquitto/users
printf 'allow_anonymous true\npassword_file /etc/mosquitto/users\n' >/etc/mosquitto/conf.d/users.conf
systemctl restart mosquitto
printf "OPTIONS='--broker 127.0.0.1 --username twlive --id pi'\nTWLIVE_MQTT_PASSWORD='%s'\n" \
    "$password" >/etc/twlive/mqtt.env
systemctl enable --now twlive-mqtt
eventually broker_says online

step "A hung SDK costs the worker alone"
echo hung >/var/lib/walabot/fault
eventually status_has '"state": ?"no_sensor"'
eventually broker_says offline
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
twlive doctor | tee /tmp/doctor
grep -q '^ok  *as the service' /tmp/doctor

step "The doctor finds a log that the sandbox forbids, and its fix works"
ln -s /var/log/walabot-standin /var/lib/walabot/logs
twlive doctor >/tmp/doctor && false
grep -A 1 'as the service' /tmp/doctor
eval "$(grep -o 'setfacl [^`]*' /tmp/doctor)"
grep -o 'ReadWritePaths=[^`]*' /tmp/doctor >>$emulated
systemctl daemon-reload
systemctl start twlive
eventually status_has '"state": ?"running"'
systemctl stop twlive

step "An upgrade from release 0.2 keeps its bridge connected, though the broker has no TLS"
echo '127.0.0.1 broker' >>/etc/hosts
sed -i 's/--broker 127.0.0.1/--broker broker:1883/' /etc/twlive/mqtt.env
/opt/twlive/venv/bin/pip install --quiet --no-deps /srv/release-0.2
tools/install.sh
eventually broker_says online
systemctl stop twlive

step "Install again: the config and the data are untouched, and a bridge that fails is reported"
sed -i 's/--no-tls //' /etc/twlive/mqtt.env
sed -i 's/^#name = .*/name = "hall"/' /etc/twlive/config.toml
# The daemon notes the new name in its owner file.
kept=$(find /etc/twlive /var/lib/twlive -type f ! -name "owner-*.json" -exec sha256sum {} +)
tools/install.sh 2>/tmp/install && false
grep 'does not answer in TLS' /tmp/install
sha256sum --check <<<"$kept"

step "Uninstall, twice: the data stays"
tools/install.sh --uninstall
tools/install.sh --uninstall
sha256sum --check <<<"$kept"
[[ ! -e /opt/twlive && ! -e /run/twlive && ! -L /usr/local/bin/twlive && $(unit LoadState) == not-found ]]
systemctl is-active --quiet twlive-mqtt && false

step "Done"
echo "every check passed"
