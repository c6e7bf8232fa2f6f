"""Lays out the stand-in as the vendor's 1.2 package is laid out: python -m ... FOLDER ARCH."""

import sys
from pathlib import Path

from tests.hardware.standin.sdk import (
    build_library,
    install_binding,
    simulate_loop,
    write_signals,
)

TEXT_FILES = {
    "DEBIAN/control": (
        "Package: walabot-standin\nVersion: 1.2\nArchitecture: {arch}\nDepends: libusb-1.0-0\n"
        "Maintainer: twlive\nDescription: a stand-in for the Walabot SDK\n"
    ),
    "etc/walabotsdk.conf": "/var/lib/walabot\n",
    # QEMU's USB tablet plays the sensor, as far as permissions go.
    "etc/udev/rules.d/50-walabot.rules": (
        'SUBSYSTEM=="usb", ATTR{manufacturer}=="QEMU", GROUP="plugdev", MODE="0660", '
        'SYMLINK+="walabot"\n'
    ),
}


def lay_out(root: Path, arch: str) -> None:
    def place(name: str) -> Path:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        return root / name

    for name, text in TEXT_FILES.items():
        place(name).write_text(text.replace("{arch}", arch))
    build_library(place("usr/lib/walabot/libWalabotAPI.so"), "1.2")
    install_binding(
        place("usr/share/walabot/python/WalabotAPI.py"),
        "1.2",
        library=Path("libWalabotAPI.so"),
        settings=Path("/var/lib/walabot"),
        config=Path("/etc/walabotsdk.conf"),
    )
    empty_room = simulate_loop(24, occupied=False)
    write_signals(place("var/lib/walabot/signals"), empty_room, sweep_s=0.05, loop_s=1)
    # Where the real SDK keeps its log is not known, only that the sandbox may not allow it.
    place("var/log/walabot-standin/README").write_text("The stand-in's log goes here.\n")
    place("var/lib/walabot/device").symlink_to("/dev/walabot")


if __name__ == "__main__":
    lay_out(Path(sys.argv[1]), sys.argv[2])
