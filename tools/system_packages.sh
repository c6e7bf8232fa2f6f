#!/usr/bin/env bash
# Installs those of the named Debian packages that are missing. The Makefile calls it.
set -euo pipefail

if ! command -v apt-get >/dev/null; then
    echo "There is no apt here, so see to it yourself that you have: $*" >&2
    exit 0
fi

missing=()
for package; do
    [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
        missing+=("$package")
done
((${#missing[@]})) || exit 0

as_root=(env DEBIAN_FRONTEND=noninteractive)
if ((EUID != 0)); then
    command -v sudo >/dev/null ||
        { echo "error: there is no sudo. As root, run: apt-get install ${missing[*]}" >&2 && exit 1; }
    as_root=(sudo "${as_root[@]}")
fi
echo "Installing ${missing[*]}" >&2
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" apt-get install -qq --no-install-recommends "${missing[@]}"

# The tests start servers of their own. Debian has just started these for good, nginx on port 80.
for package in "${missing[@]}"; do
    if [[ $package =~ ^(mosquitto|nginx)$ && -d /run/systemd/system ]]; then
        "${as_root[@]}" systemctl disable --quiet --now "$package"
    fi
done
