"""What can be checked without the sensor: word sizes, the loader, permissions and power."""

import grp
import os
import platform
import re
import stat
import struct
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from twlive.service.doctor.finding import Finding, judge
from twlive.sources.walabot import advice, worker
from twlive.sources.walabot.launch import Launch

_ELF_BITS = {b"\x7fELF\x01": 32, b"\x7fELF\x02": 64}
_UDEV_FOLDERS = ("etc/udev/rules.d", "lib/udev/rules.d")


def _own_groups() -> frozenset[str]:
    own = {os.getegid(), *os.getgroups()}
    return frozenset(group.gr_name for group in grp.getgrall() if group.gr_gid in own)


@dataclass(frozen=True)
class Host:
    """This machine, or a mock of one under `root`."""

    root: Path = Path("/")
    machine: str = field(default_factory=platform.machine)
    page_bytes: int = os.sysconf("SC_PAGESIZE")
    groups: frozenset[str] = field(default_factory=_own_groups)


def _text(*paths: Path) -> str:
    """What these files hold. One that is missing or closed to us counts as empty."""
    text = ""
    for path in paths:
        with suppress(OSError):
            text += path.read_text(errors="replace")
    return text


def check_host(host: Host, launch: Launch) -> Iterator[Finding]:
    board = _text(host.root / "proc/device-tree/model").strip("\0") or host.machine
    yield Finding("note", "machine", f"{board}, Python {platform.python_version()}")
    fits = host.page_bytes == 4096 or host.machine != "aarch64"
    yield judge(fits, "page size", f"{host.page_bytes // 1024} kB", advice.USE_4K_PAGES)
    yield _word_sizes(host, launch)
    yield from _package(host)
    yield from _access(host)
    yield _power(host)


def _word_sizes(host: Host, launch: Launch) -> Finding:
    ask = [launch.interpreter, "-c", "import struct; print(8 * struct.calcsize('P'))"]
    try:
        answer = subprocess.run(ask, env=launch.environment(), capture_output=True, timeout=30)
        python_bits = int(answer.stdout.split()[-1])
    except (OSError, ValueError, IndexError, subprocess.TimeoutExpired):
        detail = f"{launch.interpreter} does not run Python on this machine"
        return Finding("fail", "word sizes", detail, advice.USE_32_BITS)
    usual = [host.root / path.lstrip("/") for path in worker.LIBRARIES.values()]
    sizes = {}
    for library in [launch.library] if launch.library else usual:
        with suppress(OSError, KeyError), library.open("rb") as file:
            sizes[library] = _ELF_BITS[file.read(5)]
    detail = f"twlive {8 * struct.calcsize('P')}-bit, the SDK's Python {python_bits}-bit"
    detail += "".join(f", {library} {bits}-bit" for library, bits in sizes.items())
    # The vendor has no 64-bit ARM build.
    wanted = set(sizes.values()) or {32 if host.machine == "aarch64" else python_bits}
    return judge(python_bits in wanted, "word sizes", detail, advice.USE_32_BITS)


def _package(host: Host) -> Iterator[Finding]:
    for record in _text(host.root / "var/lib/dpkg/status").split("\n\n"):
        if found := re.match(r"Package: (.*walabot.*)\n(?:.*\n)*?Status: install (.*)", record):
            yield judge(
                found[2] == "ok installed",
                "SDK package",
                f"{found[1]} is {found[2].split()[-1]}",
                "Its installer stops to ask for the licence. Install it again, in a terminal.",
                "fail",
            )
    if (host.root / "usr/lib/walabot").is_dir():
        listed = "/usr/lib/walabot" in _text(*host.root.glob("etc/ld.so.conf.d/*.conf"))
        detail = f"/usr/lib/walabot is {'' if listed else 'not '}in ld.so.conf.d"
        yield judge(listed, "loader path", detail, advice.LIST_THE_LIBRARY)
    if (settings := host.root / "var/lib/walabot").is_dir():
        writable = all(os.access(path, os.W_OK) for path in (settings, *settings.glob("*")))
        detail = f"/var/lib/walabot is {'' if writable else 'not '}writable"
        fix = "Run `sudo tools/install.sh` again, which opens it to the plugdev group."
        yield judge(writable, "SDK database", detail, fix)


def _access(host: Host) -> Iterator[Finding]:
    admitted = sorted(host.groups & {"plugdev", "root"})
    yield judge(
        bool(admitted),
        "USB access",
        f"in the group {admitted[0]}" if admitted else "not in the group plugdev",
        "Run `sudo usermod -aG plugdev $USER`, and log in again.",
    )
    rules = [
        path.name
        for folder in _UDEV_FOLDERS
        for path in sorted(host.root.glob(f"{folder}/*.rules"))
        if re.search("walabot|vayyar", path.name + _text(path), re.IGNORECASE)
    ]
    yield judge(
        bool(rules),
        "udev rule",
        rules[0] if rules else "none names the Walabot",
        "The SDK's package installs one. Then run `sudo udevadm control --reload` and replug.",
    )


def _power(host: Host) -> Finding:
    for monitor in host.root.glob("sys/class/hwmon/*"):
        if _text(monitor / "name").strip() == "rpi_volt":
            good = "1" not in _text(monitor / "in0_lcrit_alarm")
            detail = f"the Pi reports {'no ' if good else ''}under-voltage now"
            return judge(good, "power", detail, advice.CHECK_THE_POWER)
    return Finding("note", "power", "not monitored here; the board draws up to 0.9 A from USB")


def check_holders(host: Host) -> Finding:
    """The SDK gives one error for an absent sensor and a busy one. This tells them apart."""
    holders = []
    for process in sorted(host.root.glob("proc/[0-9]*")):
        pid, command = process.name, _text(process / "cmdline")
        if "walabot/worker.py\0" in command:
            holders.append(f"a twlive daemon's worker (process {pid})")
        elif "libWalabotAPI" in _text(process / "maps"):
            stopped = "\nState:\tT" in _text(process / "status")
            name = advice.one_line(command)[:60]
            holders.append(f"{name} (process {pid}{', suspended' if stopped else ''})")
    return judge(
        not holders,
        "other programs",
        f"the SDK is in use by {', '.join(holders)}"
        if holders
        else "none that this user can see has the SDK loaded",
        "End it, and try again. For the service: `sudo systemctl stop twlive`.",
    )


def written_folders(host: Host, pid: int) -> list[Path]:
    """The folders of the files that a process has open for writing."""
    folders = set()
    for descriptor in host.root.glob(f"proc/{pid}/fd/*"):
        with suppress(OSError):
            # The link's own permissions show how the file was opened.
            if descriptor.lstat().st_mode & stat.S_IWUSR and descriptor.readlink().is_file():
                folders.add(descriptor.readlink().parent)
    return sorted(folders)
