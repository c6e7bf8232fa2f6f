"""Drives the vendor's SDK for the daemon. Run by path, under any Python from 3.7.

On ARM the SDK is 32-bit and numba is 64-bit, so this file uses the standard library alone.
The daemon passes a packet socket and a block of shared memory. Each packet is one JSON object:
a request names where in the block the next frame goes, or which antennas to locate, and
`replies.py` describes the answers.
Any failure ends the worker, because the SDK is not known to survive one.
"""

from __future__ import annotations

import ctypes
import faulthandler
import importlib.util
import json
import mmap
import os
import select
import signal
import sys
import threading
import time
from array import array
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

BINDING = "/usr/share/walabot/python/WalabotAPI.py"
LIBRARIES = {"1.0": "/usr/lib/libWalabotAPI.so", "1.2": "/usr/lib/walabot/libWalabotAPI.so"}
RELEASE_S = 2.0
"""How long the SDK gets to finish a trigger and disconnect, once the daemon is gone."""
EXECUTABLE_STACK = "glibc.rtld.execstack=2"
"""Without this tunable, glibc from 2.41 refuses a library that asks for an executable stack."""
_STALL_S = 5.0


class SdkError(Exception):
    """The step that failed, the SDK's text, and its two codes if it gave them."""

    def __init__(self, step: str, text: str, code: object, extended: object) -> None:
        super().__init__(text)
        self.fields = {
            "step": step,
            "text": text[:500],
            "code": code if isinstance(code, int) else None,
            "extended": extended if isinstance(extended, int) else None,
        }


def attempt(step: str, function: Any, *arguments: object) -> Any:
    try:
        return function(*arguments)
    except Exception as error:
        # For a code that it has no name for, the 1.0 binding raises KeyError(code).
        unlisted = isinstance(error, KeyError) and error.args
        code = error.args[0] if unlisted else getattr(error, "code", None)
        text = "unlisted error" if unlisted else str(error) or type(error).__name__
        raise SdkError(step, text, code, getattr(error, "extended", None)) from error


def load_binding(path: str | None) -> Any:
    spec = None if path else importlib.util.find_spec("WalabotAPI")
    spec = spec or importlib.util.spec_from_file_location("WalabotAPI", path or BINDING)
    if spec is None or spec.loader is None:
        raise ImportError(f"{path} is not a Python file")
    binding = sys.modules["WalabotAPI"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(binding)
    return binding


def loaded_libraries() -> dict[int | None, tuple[str, Any]]:
    """Each copy of the SDK that is mapped in this process: its path and its Walabot_GetSignal."""
    found: dict[int | None, tuple[str, Any]] = {}
    for line in os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines():
        _, permissions, _, _, _, *path = line.split(maxsplit=5)
        if path and "x" in permissions:
            with suppress(OSError, AttributeError):
                function = ctypes.CDLL(path[0], os.RTLD_NOLOAD).Walabot_GetSignal
                found.setdefault(ctypes.cast(function, ctypes.c_void_p).value, (path[0], function))
    return found


class Sdk:
    """The binding's public names, with GetSignal's slow lists bypassed where that is possible."""

    def __init__(self, binding: str | None, library: str | None) -> None:
        self.api = attempt("import", load_binding, binding)
        # 1.2 kept SetSettingsFolder, so only Initialize tells the two apart.
        self.generation = "1.2" if hasattr(self.api, "Initialize") else "1.0"
        before = loaded_libraries()
        self._load_library(library)
        after = loaded_libraries()
        # Some users install both SDKs, and only the copy that the binding drives has signals.
        own = [after[address] for address in after if address not in before] or [*after.values()]
        self.library: str | None = None
        self._get_signal: Any = None
        if len(own) == 1:
            self.library, self._get_signal = own[0]

    def _load_library(self, library: str | None) -> None:
        try:
            self.call("Init", *([library] if library else []))
        except SdkError as error:
            usual = LIBRARIES[self.generation]
            if library or needs_executable_stack(error) or not Path(usual).exists():
                raise
            self.call("Init", usual)

    def call(self, name: str, *arguments: object) -> Any:
        return attempt(name, lambda: getattr(self.api, name)(*arguments))

    def start(self, profile: str, release: ExitStack) -> None:
        """Leaves out StartCalibration, which alters the raw signals in an undocumented way."""
        if self.generation == "1.2":
            self.call("Initialize")
            release.callback(self.try_call, "Clean")
        else:
            self.call("SetSettingsFolder")
        self.call("ConnectAny")
        release.callback(self.try_call, "Disconnect")
        self.call("SetProfile", attempt("profile", getattr, self.api, f"PROF_{profile.upper()}"))
        # The SDK's own filters erase a person who stands still.
        self.call("SetDynamicImageFilter", self.api.FILTER_TYPE_NONE)
        self.call("Start")
        release.callback(self.try_call, "Stop")

    def try_call(self, name: str) -> Any:
        """For calls whose failure changes nothing."""
        try:
            return self.call(name)
        except SdkError:
            return None

    def try_text(self, name: str) -> str:
        answer = self.try_call(name) or ""
        return answer.decode(errors="replace") if isinstance(answer, bytes) else str(answer)

    def locate(self, antennas: list[int]) -> list[list[float]]:
        """Each antenna's x, y and z, in units that the vendor does not state. Or none of them.

        The function is in the C header, but undocumented and in no binding that we have seen.
        """
        library = self.library and ctypes.CDLL(self.library, os.RTLD_NOLOAD)
        function = getattr(library, "Walabot_GetAntennaLocation", None)
        places = []
        for antenna in antennas:
            place = [ctypes.c_double() for _ in "xyz"]
            if function is None or function(antenna, *map(ctypes.byref, place)):
                return []
            places.append([axis.value for axis in place])
        return places

    def copy_frame(self, pairs: list[Any], address: int, capacity: int) -> list[int]:
        """Write the time axis and then a row for each pair, as doubles. Gives each row's length."""
        lengths: list[int] = []
        for row, pair in enumerate(pairs, 1):
            amplitudes, times, length = self._signal(pair)
            lengths.append(length)
            size = 8 * length
            # The library reuses its buffers, so each is copied before the next call.
            if length == lengths[0] and 0 < size * (len(pairs) + 1) <= capacity:
                ctypes.memmove(address + row * size, amplitudes, size)
                if row == 1:
                    ctypes.memmove(address, times, size)
        return lengths

    def _signal(self, pair: Any) -> tuple[Any, Any, int]:
        if self._get_signal is None:
            amplitudes, times = (array("d", row).tobytes() for row in self.call("GetSignal", pair))
            return amplitudes, times, min(len(amplitudes), len(times)) // 8
        signal_at, time_at, length = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_int()
        outputs = map(ctypes.byref, (signal_at, time_at, length))
        code = self._get_signal(pair.txAntenna, pair.rxAntenna, *outputs)
        if code:
            text, extended = self.try_text("GetErrorString"), self.try_call("GetExtendedError")
            raise SdkError("GetSignal", text, code, extended)
        return signal_at, time_at, max(length.value, 0) if signal_at and time_at else 0


def needs_executable_stack(error: SdkError) -> bool:
    return "cannot enable executable stack" in str(error)


def has_executable_stack() -> bool:
    return EXECUTABLE_STACK in os.environ.get("GLIBC_TUNABLES", "")


def load_sdk(binding: str | None, library: str | None) -> Sdk:
    """glibc reads its tunables as a process starts, so the worker may have to start again.

    It keeps its process id and its descriptors, and the daemon's own stack stays protected.
    """
    try:
        return Sdk(binding, library)
    except SdkError as error:
        if has_executable_stack() or not needs_executable_stack(error):
            raise
    tunables = ":".join(filter(None, (os.environ.get("GLIBC_TUNABLES"), EXECUTABLE_STACK)))
    command = [sys.executable, "-B", *sys.argv]
    os.execve(sys.executable, command, {**os.environ, "GLIBC_TUNABLES": tunables})


def hung_up(channel: int, timeout_s: float) -> bool:
    poller = select.poll()
    poller.register(channel, select.POLLHUP)
    return bool(poller.poll(max(timeout_s, 0) * 1000))


def follow_daemon(channel: int) -> None:
    """End this process soon after the daemon, wherever the SDK is stuck. The kernel frees the USB.

    faulthandler's timer is a C thread that needs neither the GIL nor a signal. This loop keeps
    putting it off, so it also fires if the SDK hangs with the GIL held.
    """
    faulthandler.dump_traceback_later(_STALL_S, exit=True)
    while not hung_up(channel, 1.0):
        faulthandler.dump_traceback_later(_STALL_S, exit=True)
    faulthandler.dump_traceback_later(RELEASE_S, exit=True)


def send(channel: int, kind: str, **fields: object) -> None:
    os.write(channel, json.dumps({"kind": kind, **fields}).encode())


def serve(settings: dict[str, Any], release: ExitStack) -> None:
    channel = settings["channel"]
    memory = mmap.mmap(settings["memory"], 0)
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    sdk = load_sdk(settings["binding"], settings["library"])
    binding = str(getattr(sdk.api, "__file__", ""))
    send(
        channel,
        "loaded",
        generation=sdk.generation,
        binding=binding,
        library=sdk.library,
        executable_stack=has_executable_stack(),
    )
    sdk.start(settings["profile"], release)
    pairs = list(sdk.call("GetAntennaPairs"))
    listed = [(int(pair.txAntenna), int(pair.rxAntenna)) for pair in pairs]
    send(channel, "started", version=sdk.try_text("GetVersion")[:100], pairs=listed)
    for packet in iter(lambda: os.read(channel, 4096), b""):
        request = json.loads(packet)
        if "antennas" in request:
            send(channel, "located", places=sdk.locate(request["antennas"]))
            continue
        if hung_up(channel, (request["not_before_ns"] - time.monotonic_ns()) / 1e9):
            return
        begun_ns = time.monotonic_ns()
        sdk.call("Trigger")
        ended_ns = time.monotonic_ns()
        lengths = sdk.copy_frame(pairs, address + request["offset"], request["capacity"])
        times = {"begun_ns": begun_ns, "ended_ns": ended_ns, "read_ns": time.monotonic_ns()}
        send(channel, "captured", lengths=lengths, **times)


def main() -> None:
    settings = json.loads(sys.argv[1])
    channel = settings["channel"]
    threading.Thread(target=follow_daemon, args=(channel,), daemon=True).start()
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with suppress(ConnectionError, KeyboardInterrupt), ExitStack() as release:
        try:
            serve(settings, release)
        except SdkError as error:
            send(channel, "failed", **error.fields)
    # The library's destructors might hang, and by then faulthandler's timer would be gone.
    os._exit(0)


if __name__ == "__main__":
    main()
