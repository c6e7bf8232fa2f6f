"""Following one sensor or many, from Python."""

import logging
import math
import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Generic, Self, TypeVar, cast

import zmq

from twlive.errors import UserError
from twlive.stream.endpoints import DEFAULT_ENDPOINT, silence_advice
from twlive.stream.keys import ClientKeys
from twlive.stream.link import Link
from twlive.stream.reader import (
    TOPICS,
    FrameMessage,
    MessageError,
    ResultMessage,
    StagesMessage,
    StatusMessage,
    unpack,
)
from twlive.support.closing import Closing

if TYPE_CHECKING:
    import typing_extensions  # a default for a type variable needs Python 3.13

    M = typing_extensions.TypeVar("M", bound=ResultMessage, default=FrameMessage)
else:
    M = TypeVar("M")

log = logging.getLogger(__name__)

LOST_S = 4.0
"""A daemon sends a status each second, so one that is silent for this long is gone."""
_POLL_S = 0.1
_STALL_S = 1.0
_CATCH_UP_S = 0.1


@dataclass
class Sensor:
    """What has been heard from one endpoint."""

    endpoint: str
    name: str | None = None
    """As its config gives it, and so perhaps shared. None until its first message."""
    status: StatusMessage | None = None
    """The latest, of its present stream."""
    missed: int = 0
    """The triggers that fell between two messages of one topic and stream."""
    heard_s: float = field(default_factory=time.monotonic)
    """When it last spoke, or else when we began to listen, by `time.monotonic`."""


class Subscriber(Closing, Generic[M]):
    """Iterate over it for frames, with `for` or `async for`. It connects and reconnects by itself.

    With no endpoint it follows this machine's sensor, or without one a simulation or a replay.
    `topics` are any of the protocol's, such as "frame" and "tracks". The status always comes too.
    With `newest`, each message is the latest of its sensor and topic, however long the caller took
    over the last. With `timeout_s`, iterating raises `TimeoutError` after that long with no frame.
    `keys` are for all the endpoints, or a mapping from endpoint to keys. It belongs to one thread.
    """

    def __init__(
        self,
        *endpoints: str,
        topics: str | Iterable[str] = "frame",
        newest: bool = False,
        timeout_s: float | None = None,
        keys: ClientKeys | Mapping[str, ClientKeys] | None = None,
    ) -> None:
        wanted = {"status", topics} if isinstance(topics, str) else {"status", *topics}
        if unknown := wanted - TOPICS.keys():
            raise UserError(f"there is no topic {min(unknown)!r}. Choose from {', '.join(TOPICS)}.")
        self.endpoints = tuple(dict.fromkeys(endpoints)) or (DEFAULT_ENDPOINT,)
        self.sensors = {endpoint: Sensor(endpoint) for endpoint in self.endpoints}
        """By endpoint, which tells them apart even if they share a name."""
        self.status: dict[str, StatusMessage] = {}
        """For each name, the latest status of a sensor that has it."""
        self.missed: Counter[str] = Counter()
        """For each name, the triggers that the sensors which have it missed."""
        self.unreadable: Counter[str] = Counter()
        """For each endpoint, the messages that were skipped as malformed."""
        self._newest = newest
        self._timeout_s = timeout_s
        self._context = zmq.Context()
        self._ready: deque[tuple[Link, zmq.Socket[bytes]]] = deque()
        self._last: dict[str, ResultMessage] = {}
        self._awake_s = self._checked_s = time.monotonic()
        self._links: list[Link] = []
        try:
            for endpoint in self.endpoints:
                own_keys = keys.get(endpoint) if isinstance(keys, Mapping) else keys
                self._links.append(Link(self._context, endpoint, sorted(wanted), newest, own_keys))
        except UserError:
            self.close()
            raise

    def __iter__(self) -> Iterator[M]:
        while True:
            deadline_s = _deadline_s(self._timeout_s)
            while not isinstance(message := self.receive(_POLL_S), ResultMessage):
                if time.monotonic() >= deadline_s:
                    raise TimeoutError(self._silence())
            yield message

    async def __aiter__(self) -> AsyncIterator[M]:
        """It waits in the event loop and reads only afterwards, so cancelling it loses nothing."""
        import asyncio  # which slows a start

        from zmq.asyncio import Poller

        deadline_s = _deadline_s(self._timeout_s)
        while True:
            poller = Poller()
            for sock in self._sockets():
                poller.register(sock, zmq.POLLIN)
            await poller.poll(1000 * _POLL_S)
            await asyncio.sleep(self._catch_up_s())
            if isinstance(message := self.receive(0), ResultMessage):
                yield message
                deadline_s = _deadline_s(self._timeout_s)
            elif time.monotonic() >= deadline_s:
                raise TimeoutError(self._silence())

    def receive(self, timeout_s: float | None = None) -> M | StatusMessage | None:
        """The next message or status, or None after `timeout_s`. Sensors take turns."""
        deadline_s = _deadline_s(timeout_s)
        while True:
            if not self._ready:
                self._renew_links()
                self._ready += self._unread(min(max(deadline_s - time.monotonic(), 0), _POLL_S))
            if pause_s := self._catch_up_s():
                time.sleep(pause_s)
            if self._ready and (message := self._read(*self._ready.popleft())):
                return message
            if time.monotonic() >= deadline_s:
                return None

    def lost(self) -> set[str]:
        """The endpoints from which nothing, not even a status, has come for `LOST_S`."""
        since_s = time.monotonic() - LOST_S
        silent = {sensor.endpoint for sensor in self.sensors.values() if sensor.heard_s < since_s}
        if silent:  # unless it is only we who have not been reading
            silent -= {link.endpoint for link, _ in self._unread()}
        return silent

    def label(self, endpoint: str) -> str:
        """What to call a sensor: its name, and its endpoint too if the name is not enough."""
        name = self.sensors[endpoint].name
        if name is None:
            return endpoint
        shared = sum(sensor.name == name for sensor in self.sensors.values()) > 1
        return f"{name} at {endpoint}" if shared else name

    def close(self) -> None:
        self._context.destroy(linger=0)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def _sockets(self) -> dict[zmq.Socket[bytes], Link]:
        return {sock: link for link in self._links for sock in link.sockets}

    def _unread(self, wait_s: float = 0) -> list[tuple[Link, zmq.Socket[bytes]]]:
        links = self._sockets()
        ready = dict(zmq.zmq_poll([(sock, zmq.POLLIN) for sock in links], math.ceil(1000 * wait_s)))
        return [(link, sock) for sock, link in links.items() if sock in ready]

    def _renew_links(self) -> None:
        """Time in which the caller was not reading does not count as a publisher's silence."""
        now_s = time.monotonic()
        if now_s - self._checked_s < _POLL_S:
            return
        listened_s, self._checked_s = min(now_s - self._checked_s, _STALL_S), now_s
        unread = dict(self._unread())
        for link in self._links:
            link.silent_s = 0.0 if link in unread else link.silent_s + listened_s
            link.renew()

    def _catch_up_s(self) -> float:
        """If the whole process was stopped, old frames are still arriving. Let them pass."""
        before_s, self._awake_s = self._awake_s, time.monotonic()
        return _CATCH_UP_S if self._newest and self._awake_s - before_s > _STALL_S else 0

    def _read(self, link: Link, sock: zmq.Socket[bytes]) -> M | StatusMessage | None:
        data, endpoint, link.silent_s = sock.recv(), link.endpoint, 0.0
        if self._newest:
            # Polling sets one message aside, out of CONFLATE's reach, and that may be long ago.
            with suppress(zmq.Again):
                data = sock.recv(zmq.NOBLOCK)
        try:
            message = unpack(data, endpoint)
        except MessageError as error:
            if not self.unreadable[endpoint]:
                log.warning("skipping what cannot be read from %s: %s.", endpoint, error)
            self.unreadable[endpoint] += 1
            return None
        sensor = self.sensors[endpoint]
        sensor.heard_s = time.monotonic()
        if (name := message.sensor) != sensor.name:
            sensor.name = name
            if self.label(endpoint) != name:
                log.warning("two sensors are called %r. Give each a `name` in its config.", name)
        if isinstance(message, StatusMessage):
            sensor.status = self.status[message.sensor] = message
            return message
        if sensor.status and sensor.status.stream != message.stream:
            sensor.status = None
        if not isinstance(message, StagesMessage):  # which need not come for each trigger
            self._note_gap(sensor, message)
        return cast(M, message)

    def _note_gap(self, sensor: Sensor, message: ResultMessage) -> None:
        """Count along the first topic heard, so that a missed trigger counts once."""
        last = self._last.get(sensor.endpoint)
        if last and last.stream == message.stream:
            if type(last) is not type(message):
                return
            if (gap := message.seq - last.seq - 1) > 0:
                sensor.missed += gap
                self.missed[message.sensor] += gap
        self._last[sensor.endpoint] = message

    def _silence(self) -> str:
        states = "; ".join(
            f"{self.label(endpoint)} last said {sensor.status.state}"
            for endpoint, sensor in self.sensors.items()
            if sensor.status
        )
        hint = states or silence_advice(self.endpoints[0])
        return f"no frame from {', '.join(self.endpoints)} in {self._timeout_s:g} s: {hint}"


def _deadline_s(timeout_s: float | None) -> float:
    return math.inf if timeout_s is None else time.monotonic() + timeout_s
