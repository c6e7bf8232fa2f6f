"""One stream onto the wire: who may listen, who does, and what happens when they fall behind."""

import fcntl
import logging
import termios
import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack
from typing import cast

import zmq

from twlive.errors import UserError
from twlive.result import Result
from twlive.stream.endpoints import USUAL_TCP, bind, is_local, private_endpoint
from twlive.stream.keys import ServerKeys
from twlive.stream.messages import IMAGE_TOPICS, RESULT_TOPICS, Origin, pack, pack_result, tag
from twlive.support.closing import Closing
from twlive.support.sockets import ipc_path, refuse_sensors_socket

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


class Publisher(Closing):
    """An XPUB socket: a PUB socket to its subscribers, which also tells us what they want.

    With no `endpoint` it opens a private socket, which twlive's subscribers find by themselves.
    With `also_private` it opens that beside a named one. `keys` are never for the private socket.
    When `lossless`, publishing waits for a subscriber and keeps to its pace, and closing waits
    until it has everything. Setting `stop` ends those waits. It belongs to one thread.
    """

    def __init__(
        self,
        endpoint: str | None,
        *,
        sensor: str,
        source: str,
        keys: ServerKeys | None = None,
        also_private: bool = False,
        lossless: bool = False,
        stop: threading.Event | None = None,
    ) -> None:
        self.origin = Origin(sensor, source)
        self.endpoints: list[str] = []
        """Where to subscribe, with a port of `*` filled in."""
        self.lossless = lossless
        self._stop = stop or threading.Event()
        self._prefixes: set[bytes] = set()
        self._topics: set[str] = set()
        self._connections: set[int] = set()
        self._chosen: list[str] | None = None
        self._settled = self._frames_flow = False
        self._mono_ns = 0
        self._context, self._undo = zmq.Context(), ExitStack()
        self._undo.callback(self._context.destroy)
        self._socket = sock = self._context.socket(zmq.XPUB)
        sock.sndhwm = LOSSLESS_QUEUE_MESSAGES if lossless else QUEUE_MESSAGES
        sock.sndtimeo = _STOP_CHECK_MS
        sock.linger = LINGER_MS
        sock.maxmsgsize = 4096  # subscribers send only handshakes and topics
        sock.setsockopt(zmq.XPUB_NODROP, lossless)
        sock.setsockopt(zmq.XPUB_VERBOSE, True)
        try:
            if endpoint is not None:
                self._listen(endpoint, keys)
            if endpoint is None or also_private:
                self._listen(private_endpoint(source))
            if endpoint is None and source == "sim":
                self._listen(USUAL_TCP)
        except UserError as error:
            if not self.endpoints:
                self.close()
                raise
            log.info("publishing at one endpoint only: %s.", str(error).partition(". ")[0])
        self.endpoint = self.endpoints[0]
        """The named one, or else the private one."""

    def _listen(self, endpoint: str, keys: ServerKeys | None = None) -> None:
        """ZeroMQ keeps for each endpoint the options that the socket had when it was bound."""
        if self.origin.source != "walabot":
            refuse_sensors_socket(endpoint)
        if not is_local(endpoint) and keys is None:
            raise UserError(
                f"{endpoint} would show the people in this room to the network. Use 127.0.0.1, or "
                "make CURVE keys with `twlive keygen` and set the secret key and allowed clients."
            )
        sock = self._socket
        sock.curve_server = keys is not None
        if keys:
            self._authenticate(keys)
            sock.zap_domain, sock.curve_secretkey = _ZAP_DOMAIN.encode(), keys.secret
        # TCP's keepalive never fires while there is something to send.
        sock.heartbeat_ivl = 0 if self.lossless or is_local(endpoint) else HEARTBEAT_MS
        sock.heartbeat_timeout = SILENCE_MS
        self.endpoints.append(bind(sock, endpoint))
        if path := ipc_path(endpoint):
            self._undo.callback(path.absolute().unlink, missing_ok=True)

    def _authenticate(self, keys: ServerKeys) -> None:
        """Without an authenticator CURVE lets any client in, so it outlives the socket."""
        from zmq.auth.thread import ThreadAuthenticator  # brings asyncio, which slows a start

        authenticator = ThreadAuthenticator(self._context)
        authenticator.configure_curve_callback(_ZAP_DOMAIN, keys)
        authenticator.start()
        self._undo.callback(authenticator.stop)
        self._undo.callback(self._socket.close)

    def wants_images(self) -> bool:
        """What the subscribers want now also holds for the next `publish`."""
        self._chosen = None if self.lossless else self.wanted()
        return self._chosen is None or not IMAGE_TOPICS.isdisjoint(self._chosen)

    def publish(self, result: Result, stages: Mapping[str, object] | None = None) -> None:
        """`stages` has the maps of users' stages, by name."""
        self._mono_ns, self._frames_flow = result.mono_ns, True
        if self.lossless:
            self._wait_until_wanted()
        topics = self.wanted() if self._chosen is None else self._chosen
        self._chosen = None
        if topics:
            for message in pack_result(result, self.origin, topics, stages):
                self.send(message)

    def publish_status(self, fields: Mapping[str, object]) -> None:
        # The next frame may have been triggered already, and a replay has a clock of its own. So
        # that `mono_ns` never goes back, it is the last frame's unless a live source is idle.
        if not self._frames_flow and self.origin.source != "replay":
            self._mono_ns = max(self._mono_ns, time.monotonic_ns())
        self._frames_flow = False
        envelope = self.origin.envelope(time.time_ns(), self._mono_ns)
        self.send(pack("status", {**fields, **envelope}))

    def wanted(self, topics: tuple[str, ...] = RESULT_TOPICS) -> list[str]:
        """Those of `topics` that somebody subscribes to now."""
        while cast(int, self._socket.get(zmq.EVENTS)) & _POLLIN:
            self._note_subscription()
        return [topic for topic in topics if topic in self._topics]

    def _wait_until_wanted(self) -> None:
        """Wait until a result has a subscriber, and it has named all that it wants."""
        if self._settled and self.wanted():
            return
        log.info("waiting for a subscriber at %s", self.endpoint)
        quiet_ms = 0
        while quiet_ms < SETTLE_MS and not self._stop.is_set():
            news = self._socket.poll(_STOP_CHECK_MS)
            quiet_ms = quiet_ms + _STOP_CHECK_MS if self.wanted() and not news else 0
        self._settled = True

    def send(self, message: bytes) -> None:
        """Returns at once, unless lossless: then it waits until every subscriber has room."""
        while True:
            try:
                self._socket.send(message)
                return
            except zmq.Again:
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
