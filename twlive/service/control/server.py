"""The daemon's side of the control socket. Each client has a thread, so none delays another."""

import contextlib
import io
import socket
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

from twlive.errors import UserError, trying_to
from twlive.service.control import wire
from twlive.stream.endpoints import listen_privately
from twlive.support.closing import Closing

Answer: TypeAlias = Callable[[wire.Header, io.BufferedIOBase], wire.Replies]

MAX_CLIENTS = 64
REQUEST_TIMEOUT_S = 5.0
REPLY_TIMEOUT_S = 60.0


class ControlServer(Closing):
    """Listens at once, for the daemon's user and group. Clients wait until `start`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._slots = threading.Semaphore(MAX_CLIENTS)
        fix = "Give --control a path that no other daemon has, in a folder that you can write to."
        with trying_to(f"open the control socket {path}", fix):
            self._listener = listen_privately(path)
        self._listener.setblocking(True)

    def close(self) -> None:
        self.path.unlink(missing_ok=True)
        self._listener.shutdown(socket.SHUT_RDWR)  # wakes accept()
        self._listener.close()

    def start(self, answer: Answer) -> None:
        threading.Thread(target=self._accept, args=(answer,), name="control", daemon=True).start()

    def _accept(self, answer: Answer) -> None:
        with contextlib.suppress(OSError):  # the listener has been closed
            while True:
                self._slots.acquire()
                link, _ = self._listener.accept()
                threading.Thread(target=self._attend, args=(link, answer), daemon=True).start()

    def _attend(self, link: socket.socket, answer: Answer) -> None:
        try:
            # A client that leaves or falls silent is no concern of the daemon's.
            with link, link.makefile("rb") as stream, contextlib.suppress(OSError, EOFError):
                link.settimeout(REQUEST_TIMEOUT_S)
                try:
                    request = wire.read_header(stream)
                    # Hanging up on a suspended recorder would lose the frames that wait for it.
                    patience_s = None if request.get("purpose") == "record" else REPLY_TIMEOUT_S
                    with contextlib.closing(answer(request, stream)) as replies:
                        for header, body in replies:
                            link.settimeout(patience_s)
                            link.sendall(wire.encode(header, body))
                except UserError as error:
                    link.sendall(wire.encode({"error": str(error)}))
        finally:
            self._slots.release()
