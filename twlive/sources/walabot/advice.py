"""The SDK's errors, put as a cause and a fix. 1.0 tells them apart by code, and 1.2 by text."""

import re

from twlive.sources.walabot.replies import Failed
from twlive.sources.walabot.worker import BINDING, EXECUTABLE_STACK

GET_THE_SDK = (
    "Install Vayyar's Walabot SDK package, the .deb from walabot.com, with "
    "`sudo tools/install.sh --sdk FILE.deb`."
)
USE_32_BITS = (
    "On a 64-bit Pi, `sudo tools/install.sh` sets up a 32-bit Python: "
    "name it as `python` under [walabot] in the config."
)
USE_4K_PAGES = "Add `kernel=kernel8.img` to /boot/firmware/config.txt and reboot."
LIST_THE_LIBRARY = (
    "Run `echo /usr/lib/walabot | sudo tee /etc/ld.so.conf.d/walabot.conf && sudo ldconfig`."
)
CHECK_THE_POWER = "Check the cable; the board draws up to 0.9 A, so try a powered USB hub."

_BAD_PAIR = (0x7, 0x8)
_UNPLUGGED = (0xC, 0x11)
_NOT_FOUND = 0x13
_SETTINGS = (0x30000, 0xE0000)
_LOG = 0xF0000


def explain(failure: Failed) -> str:
    """One line, whose first sentence is the cause and the rest the fix."""
    said = one_line(failure.text).replace(". ", "; ")
    for name, code in (("code", failure.code), ("extended", failure.extended or None)):
        if code is not None:
            said += f", {name} 0x{code & 0xFFFFFFFF:X}"  # in hex, to be found in the SDK's header
    if failure.step == "import":
        if BINDING in failure.text and "No such file" in failure.text:
            return f"the Walabot SDK is not installed: there is no {BINDING}. {GET_THE_SDK}"
        return f"cannot import the WalabotAPI binding ({said}). {GET_THE_SDK}"
    if failure.step == "profile":
        return f'this SDK lacks that profile ({said}). Set profile = "sensor" under [walabot].'
    cause, fix = _library_fault(failure.text) if failure.step == "Init" else _call_fault(failure)
    step = f"{one_line(failure.step)}: "  # 1.2's text starts with it already
    return f"{cause} ({step}{said.removeprefix(step)}). {fix}"


def one_line(text: str) -> str:
    """The SDK's text, safe for a terminal and the journal."""
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def _library_fault(text: str) -> tuple[str, str]:
    if "ELFCLASS" in text:
        return "the SDK's library and its Python differ in word size", USE_32_BITS
    if "page-aligned" in text:
        return "the SDK's library cannot load under this kernel's page size", USE_4K_PAGES
    if "executable stack" in text:
        return (
            f"the SDK's library needs an executable stack, and {EXECUTABLE_STACK} gave none",
            "Upgrade the package libc6, since the first builds of glibc 2.41 lack that setting.",
        )
    if "cannot open shared object" in text:
        return (
            "the loader cannot find the SDK's library or one that it needs",
            f"{LIST_THE_LIBRARY} Install whatever is still missing.",
        )
    return "cannot load the SDK's library", GET_THE_SDK


def _call_fault(failure: Failed) -> tuple[str, str]:
    if failure.code == _NOT_FOUND or "No available devices" in failure.text:
        return (
            "no Walabot found",
            "Plug it in, close any program that holds it (even a suspended one), "
            "and be in the plugdev group. `twlive doctor` tells which.",
        )
    if "Internal error: Type 1" in failure.text:
        return "the SDK failed internally", "SDK 1.0.35 has worked where 1.2.2 does this."
    if failure.code == _LOG or re.search(r"\blog(s|ger|ging|file)?\b", failure.text, re.I):
        return (
            "the SDK cannot write its log, which is outside its settings folder",
            "Stop the service and run `sudo twlive doctor`, which names the folder to allow.",
        )
    if failure.code in _BAD_PAIR or re.search(r"\bpair\b", failure.text, re.I):
        return (
            "the SDK refuses an antenna pair that it listed",
            'Set profile = "sensor" under [walabot], and use the 18-antenna Walabot Pro.',
        )
    if failure.code in _SETTINGS or failure.step in ("Initialize", "SetSettingsFolder"):
        return "the SDK cannot use its settings", "Make /var/lib/walabot writable for this user."
    if failure.code in _UNPLUGGED or failure.step in ("Trigger", "GetSignal"):
        return "the Walabot stopped answering, or was unplugged", CHECK_THE_POWER
    return "the Walabot did not start", "Unplug it, plug it in again, and run `twlive doctor`."
