"""Live sensors as the page's subject: one for each endpoint, whether it speaks or not."""

import time
from collections import deque
from collections.abc import Hashable
from itertools import islice

from twlive.stream import FrameMessage, ProfileMessage, ResultMessage, Subscriber, TracksMessage
from twlive.stream.endpoints import DEFAULT_ENDPOINT, is_local
from twlive.viewer import snapshot
from twlive.viewer.control import Daemon, stored_history
from twlive.viewer.snapshot import HISTORY_S, MAX_MOMENTS, NO_HISTORY, Ask, History, Json
from twlive.viewer.watch import Message, Watch, news

_PASSED_ON = {"plan", "plan_revision", "reach_m", "poses", "flags"}


class _Moments:
    """The last `HISTORY_S` of one stream. Each topic's message makes a moment of its own."""

    def __init__(self, first: ResultMessage) -> None:
        self.stream = first.stream
        self._first_ns = first.mono_ns
        self._moments: deque[Json] = deque(maxlen=MAX_MOMENTS)
        self._count = 0

    def add(self, message: ResultMessage) -> None:
        moment: Json = {"t_s": (message.mono_ns - self._first_ns) / 1e9}
        match message:
            case FrameMessage():
                moment |= snapshot.echo_fields(message.targets)
            case ProfileMessage():
                moment |= snapshot.profile_fields(message.profile, message.range_m)
            case TracksMessage():
                moment |= snapshot.people_fields(message)
        self._moments.append(moment)
        self._count += 1
        while self._moments[0]["t_s"] < moment["t_s"] - HISTORY_S:
            self._moments.popleft()

    def history(self) -> History:
        return History(self, range(self._count - len(self._moments), self._count), self._newest)

    def _newest(self, numbers: range) -> list[Json]:
        return list(islice(reversed(self._moments), len(numbers)))[::-1]


class _PageWatch(Watch):
    """With what only the page shows."""

    def __init__(self, endpoint: str, expected: bool) -> None:
        super().__init__(endpoint, time.monotonic(), expected)
        self.has_history = stored_history(endpoint, None) is not None
        self.moments: _Moments | None = None

    def add(self, message: Message, now_s: float) -> None:
        super().add(message, now_s)
        if self.status.state:
            self.has_history = bool(self.status.history)
        if self.moments and self.moments.stream != message.stream:
            self.moments = None
        if isinstance(message, ResultMessage):
            self.moments = self.moments or _Moments(message)
            self.moments.add(message)


class LiveSensors:
    """A `Subject`. `expected` is as for a `Watch`."""

    def __init__(self, subscriber: Subscriber[ResultMessage], expected: bool = False) -> None:
        self.query: dict[str, str] = {}
        self._subscriber = subscriber
        self._sensors = {each: _PageWatch(each, expected) for each in subscriber.endpoints}

    def poll(self) -> None:
        for message in news(self._subscriber):
            self._sensors[message.endpoint].add(message, time.monotonic())

    def version(self, ask: Ask) -> Hashable:
        return self._chosen(ask).latest

    def view(self, ask: Ask) -> tuple[Json, History]:
        watch, now_s = self._chosen(ask), time.monotonic()
        calibration = watch.calibration(now_s)
        fields = {
            "title": self._subscriber.label(watch.endpoint),
            "endpoint": watch.endpoint,
            "sensors": [self._entry(each, now_s) for each in self._sensors.values()],
            "source": watch.source,
            **watch.condition(now_s)._asdict(),
            "faults": watch.faults(now_s),
            "figures": watch.figures(now_s),
            "calibration": calibration and calibration.model_dump(),
            **watch.status.model_dump(include=_PASSED_ON),
            "history": watch.has_history,
            "frame": watch.frame and snapshot.frame_fields(watch.frame, watch.scale.top),
        }
        return fields, watch.moments.history() if watch.moments else NO_HISTORY

    def daemon(self, endpoint: str) -> Daemon | None:
        watch = self._sensors.get(endpoint)
        if not (watch and (endpoint == DEFAULT_ENDPOINT or is_local(endpoint))):
            return None
        history = stored_history(endpoint, watch.status.history_file)
        return Daemon(watch.status.control, watch.running_stream(time.monotonic()), history)

    def _chosen(self, ask: Ask) -> _PageWatch:
        return self._sensors.get(ask.endpoint) or next(iter(self._sensors.values()))

    def _entry(self, watch: Watch, now_s: float) -> Json:
        return {
            "endpoint": watch.endpoint,
            "label": self._subscriber.label(watch.endpoint),
            "level": watch.condition(now_s).level,
            "people": len(watch.people.tracks) if watch.people else 0,
            "occupancy": watch.people.occupancy if watch.people else "unknown",
        }
