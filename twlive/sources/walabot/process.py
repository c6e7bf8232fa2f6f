"""One run of the SDK worker, seen from the daemon. No call here waits longer than it is told to."""

import ctypes
import json
import logging
import mmap
import os
import select
import signal
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np

from twlive.errors import BadFrameError
from twlive.sources.walabot import worker
from twlive.sources.walabot.advice import explain, one_line
from twlive.sources.walabot.launch import Launch
from twlive.sources.walabot.replies import (
    MAX_PACKET_BYTES,
    Captured,
    Failed,
    Loaded,
    Located,
    Reply,
    SensorError,
    Started,
    parse_reply,
)
from twlive.support.arrays import Reals

log = logging.getLogger(__name__)

SLOT_BYTES = 16 << 20
"""Room for one frame. The largest profile needs 5 MB, and untouched pages cost nothing."""


class WorkerProcess:
    """The worker fills one slot of shared memory while the caller reads the other."""

    def __init__(self, launch: Launch) -> None:
        self.pairs: tuple[tuple[int, int], ...] = ()
        self._expected: type[Reply] = Loaded
        self._slot = 0
        self._output_tail = b""
        self._channel, far_channel = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._output, far_output = socket.socketpair()
        with far_channel, far_output, _memory_file() as block:
            block.truncate(2 * SLOT_BYTES)
            self._memory = mmap.mmap(block.fileno(), 0)
            settings = {
                "channel": far_channel.fileno(),
                "memory": block.fileno(),
                "library": launch.library and str(launch.library.resolve()),
                "binding": launch.binding and str(launch.binding.resolve()),
                "profile": launch.profile,
            }
            try:
                self._process = subprocess.Popen(
                    [launch.interpreter, "-B", worker.__file__, json.dumps(settings)],
                    env=launch.environment(),
                    stdin=subprocess.DEVNULL,
                    stdout=far_output.fileno(),
                    stderr=subprocess.STDOUT,
                    pass_fds=(far_channel.fileno(), block.fileno()),
                    process_group=0,  # so that Ctrl-C cannot interrupt the SDK in mid-call
                )
            except OSError as error:
                self._channel.close()
                self._output.close()
                raise SensorError(
                    f"cannot run {launch.interpreter}: {error.strerror}. "
                    "Set walabot.python to an interpreter that runs on this machine."
                ) from error
        self.pid = self._process.pid
        self._poller = select.poll()
        self._poller.register(self._channel, select.POLLIN)
        self._poller.register(self._output, select.POLLIN)

    def request(self, not_before_ns: int = 0) -> None:
        """Ask for a frame, not before this time on the monotonic clock."""
        self._slot = 1 - self._slot
        where = {"offset": self._slot * SLOT_BYTES, "capacity": SLOT_BYTES}
        self._send({"not_before_ns": not_before_ns, **where})

    def locate(self, antennas: list[int]) -> None:
        """Ask where these antennas are. No request for a frame may be unanswered."""
        self._expected = Located
        self._send({"antennas": antennas})

    def processor_s(self) -> float:
        """The processor time that the worker has used, in all its threads."""
        try:
            figures = Path(f"/proc/{self.pid}/stat").read_bytes().rpartition(b")")[2].split()
        except OSError:
            return 0.0
        user_ticks, system_ticks = map(int, figures[11:13])
        return (user_ticks + system_ticks) / os.sysconf("SC_CLK_TCK")

    def receive(self, timeout_s: float) -> Reply | None:
        """A Loaded, a Started, then a Captured for each request. Raises SensorError at the end."""
        end_s = time.monotonic() + timeout_s
        while True:
            ready = dict(self._poller.poll(max(end_s - time.monotonic(), 0) * 1000))
            if self._output.fileno() in ready:
                self._read_output()
            if self._channel.fileno() in ready:
                return self._read_reply()
            if time.monotonic() >= end_s:
                return None

    def take(self, captured: Captured, not_before_ns: int = 0) -> tuple[Reals, Reals]:
        """Request the next frame, and give this one's (pairs, samples) signals and time axis.

        They are views, which last until the next `take`.
        """
        offset = self._slot * SLOT_BYTES
        self.request(not_before_ns)
        shortest, longest = min(captured.lengths, default=0), max(captured.lengths, default=0)
        rows = len(self.pairs) + 1
        if len(captured.lengths) != len(self.pairs) or not 0 < shortest == longest:
            raise BadFrameError(f"the signals are cut short, to {shortest} samples")
        if 8 * rows * longest > SLOT_BYTES:
            raise BadFrameError(f"signals of {longest} samples are longer than any profile's")
        block = np.frombuffer(self._memory, np.float64, rows * longest, offset)
        return block[longest:].reshape(-1, longest), block[:longest]

    def dismiss(self) -> None:
        """Tell the worker to release the sensor and exit."""
        self._channel.close()

    def close(self, grace_s: float = worker.RELEASE_S) -> None:
        """Dismiss the worker, and kill it unless it is gone in `grace_s`."""
        self.dismiss()
        if self._wait(grace_s) is None:
            # The whole group, since the interpreter may be a wrapper script's child.
            os.killpg(self.pid, signal.SIGKILL)
            self._wait(1.0)  # A process stuck in a USB driver outlives even SIGKILL.
        self._output.close()

    def _send(self, request: dict[str, object]) -> None:
        flags = socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL
        with suppress(ConnectionError, BlockingIOError):  # `receive` finds out why
            self._channel.send(json.dumps(request).encode(), flags)

    def _wait(self, timeout_s: float) -> int | None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout_s)
        return self._process.returncode

    def _read_output(self) -> None:
        """Kept out of the journal, where a library's chatter would repeat at every retry."""
        if chunk := self._output.recv(65_536):
            log.debug("SDK: %r", chunk)
            self._output_tail = (self._output_tail + chunk)[-1000:]
        else:
            self._poller.unregister(self._output)

    def _read_reply(self) -> Reply:
        try:
            packet = self._channel.recv(MAX_PACKET_BYTES)
        except ConnectionResetError:
            # The worker left a request unread. Any error that it sent comes next.
            packet = self._channel.recv(MAX_PACKET_BYTES)
        if not packet:
            raise SensorError(self._cause_of_death())
        reply = parse_reply(packet, self._expected)
        if isinstance(reply, Failed):
            raise SensorError(explain(reply))
        self._expected = Started if isinstance(reply, Loaded) else Captured
        if isinstance(reply, Started):
            self.pairs = reply.pairs
        return reply

    def _cause_of_death(self) -> str:
        status = self._wait(0.5)
        if status is not None and status < 0:
            how = f"crashed ({signal.strsignal(-status)})"
        else:
            last_line = self._output_tail.strip().rpartition(b"\n")[2].decode(errors="replace")
            how = f"ended ({one_line(last_line) or f'exit status {status}'})"
        return f"the SDK worker {how}. If that goes on, run `twlive doctor`."


def _memory_file() -> BinaryIO:
    """A file that is never on a disk. conda-forge's Python lacks `os.memfd_create`."""
    close_on_exec = 1
    descriptor = ctypes.CDLL(None, use_errno=True).memfd_create(b"twlive-signals", close_on_exec)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return os.fdopen(descriptor, "r+b")
