"""The bound socket: who may listen, who does, and what happens when they fall behind."""

import fcntl
import logging
import termios
import threading
from contextlib import ExitStack, suppress
from typing import cast

import zmq

from twlive.errors import UserError
from twlive.stream.endpoints import bind, ipc_path, is_local
from twlive.stream.keys import ServerKeys
from twlive.stream.messages import RESULT_TOPICS, tag

log = logging.getLogger(__name__)

QUEUE_MESSAGES = 100 * len(RESULT_TOPICS)
"""Held for a subscriber that has stalled: 100 frames of every topic, and 22 MB at most."""
LOSSLESS_QUEUE_MESSAGES = 4 * len(RESULT_TOPICS)
LINGER_MS = 1000
"""How long closing waits for the last messages to leave, unless lossless."""
SETTLE_MS = 500
"""A lossless stream starts once subscribers have asked for nothing more for this long."""
HEARTBEAT_MS, SILENCE_MS = 5000, 30_000
"""A subscriber on another machine is asked for a sign of life this often, and has this long.

One whose queue is full cannot answer, so the limit is as long as ours lasts at 20 frames a second.
"""
_ZAP_DOMAIN = "twlive"
"""ZeroMQ's specification asks the authenticator only about a socket that has a domain."""
_STOP_CHECK_MS = 50
_POLLIN = int(zmq.POLLIN)  # arithmetic on the enum costs a microsecond a frame


class Outlet:
    """An XPUB socket: a PUB socket to its subscribers, which also tells us what they want.

    It belongs to one thread. Setting `stop` ends any wait of a lossless outlet.
    """

    def __init__(
        self,
        endpoint: str,
        *,
        keys: ServerKeys | None = None,
        lossless: bool = False,
        stop: threading.Event | None = None,
    ) -> None:
        if not is_local(endpoint) and keys is None:
            raise UserError(
                f"{endpoint} would show the people in this room to the network. Use 127.0.0.1, or "
                "make CURVE keys with `twlive keygen` and set the secret key and allowed clients."
            )
        self.lossless = lossless
        self._stop = stop or threading.Event()
        self._prefixes: set[bytes] = set()
        self._topics: set[str] = set()
        self._connections: set[int] = set()
        self._settled = False
        with ExitStack() as undo:
            context = zmq.Context()
            undo.callback(context.term)
            if keys:
                _authenticate(context, keys, undo)
            self._socket = sock = undo.enter_context(context.socket(zmq.XPUB))
            if keys:
                sock.zap_domain = _ZAP_DOMAIN.encode()
                sock.curve_server = True
                sock.curve_secretkey = keys.secret
            sock.sndhwm = LOSSLESS_QUEUE_MESSAGES if lossless else QUEUE_MESSAGES
            sock.sndtimeo = _STOP_CHECK_MS
            sock.linger = LINGER_MS
            sock.maxmsgsize = 4096  # subscribers send only handshakes and topics
            sock.setsockopt(zmq.XPUB_NODROP, lossless)
            sock.setsockopt(zmq.XPUB_VERBOSE, True)
            if not (lossless or is_local(endpoint)):
                # TCP's keepalive never fires while there is something to send.
                sock.heartbeat_ivl, sock.heartbeat_timeout = HEARTBEAT_MS, SILENCE_MS
            self.endpoint = bind(sock, endpoint)
            if path := ipc_path(endpoint):
                undo.callback(path.absolute().unlink, missing_ok=True)
            self._undo = undo.pop_all()

    def wanted(self, topics: tuple[str, ...]) -> list[str]:
        """Those of `topics` that somebody subscribes to now."""
        while cast(int, self._socket.get(zmq.EVENTS)) & _POLLIN:
            self._note_subscription()
        return [topic for topic in topics if topic in self._topics]

    def wait_until_wanted(self, topics: tuple[str, ...]) -> None:
        """Wait until one of `topics` has a subscriber, and it has named all that it wants."""
        if self._settled and self.wanted(topics):
            return
        log.info("waiting for a subscriber at %s", self.endpoint)
        quiet_ms = 0
        while quiet_ms < SETTLE_MS and not self._stop.is_set():
            news = self._socket.poll(_STOP_CHECK_MS)
            quiet_ms = quiet_ms + _STOP_CHECK_MS if self.wanted(topics) and not news else 0
        self._settled = True

    def send(self, message: bytes) -> None:
        """Returns at once, unless lossless: then it waits until every subscriber has room."""
        while True:
            with suppress(zmq.Again):
                self._socket.send(message)
                return
            if self._stop.is_set():
                return

    def close(self) -> None:
        if self.lossless and not self._socket.closed:
            self._wait_until_delivered()
        self._undo.close()

    def _note_subscription(self) -> None:
        message = self._socket.recv(copy=False)
        kind, prefix = message.bytes[:1], message.bytes[1:]
        if kind == b"\x01":
            self._prefixes.add(prefix)
            if self.lossless:
                self._connections.add(message.get(zmq.SRCFD))
        elif kind == b"\x00":  # sent when the last subscriber to a prefix leaves
            self._prefixes.discard(prefix)
        self._topics = {t for t in (*RESULT_TOPICS, "status") if self._has_subscriber(tag(t))}

    def _has_subscriber(self, start: bytes) -> bool:
        return any(start.startswith(p) or p.startswith(start) for p in self._prefixes)

    def _wait_until_delivered(self) -> None:
        """Wait until the kernel has had nothing to send for a while.

        Lingering is not enough. It cannot be interrupted, it ends with the last write half done,
        and a subscriber whose queue is full discards what it has not read when an ipc peer closes.
        """
        idle_checks = 0
        while idle_checks < 3 and not self._stop.wait(_STOP_CHECK_MS / 1000):
            idle_checks = 0 if any(map(_has_unsent_bytes, self._connections)) else idle_checks + 1


def _has_unsent_bytes(descriptor: int) -> bool:
    try:
        return any(fcntl.ioctl(descriptor, termios.TIOCOUTQ, bytes(4)))
    except OSError:  # that subscriber has left
        return False


def _authenticate(
    context: zmq.Context[zmq.Socket[bytes]], keys: ServerKeys, undo: ExitStack
) -> None:
    """Without an authenticator, CURVE encrypts but lets any client in."""
    from zmq.auth.thread import ThreadAuthenticator  # brings asyncio, which slows a start

    authenticator = ThreadAuthenticator(context)
    authenticator.configure_curve_callback(_ZAP_DOMAIN, keys)
    authenticator.start()
    undo.callback(authenticator.stop)
