"""Live sensors as the subject of the page or the terminal, whether they speak or not."""

import time
from collections.abc import Hashable, Mapping, Sequence

from twlive.stream import ClientKeys, ResultMessage, Subscriber
from twlive.stream.endpoints import DEFAULT_ENDPOINT, is_local
from twlive.viewer.control import Daemon, stored_history
from twlive.viewer.snapshot import Ask, History, Json, frame_fields
from twlive.viewer.watch import Watch

TOPICS = ("frame", "tracks", "profile")
_PASSED_ON = {"plan", "plan_revision", "reach_m", "poses", "flags"}


class LiveSensors(Subscriber[ResultMessage]):
    """A `Subject`, with a `Watch` for each endpoint. `expected` is as for those."""

    def __init__(
        self,
        endpoints: Sequence[str],
        keys: Mapping[str, ClientKeys] | None = None,
        expected: bool = False,
    ) -> None:
        super().__init__(*endpoints, topics=TOPICS, newest=True, keys=keys)
        self.query: dict[str, str] = {}
        self.watches = {each: Watch(each, time.monotonic(), expected) for each in self.endpoints}

    def poll(self) -> None:
        """It reads one round of what is waiting, so that a fast replay cannot stop the drawing."""
        for _ in range((len(TOPICS) + 1) * len(self.endpoints)):
            if not (message := self.receive(0)):
                return
            self.watches[message.endpoint].add(message, time.monotonic())

    def version(self, ask: Ask) -> Hashable:
        return self._chosen(ask).latest

    def view(self, ask: Ask) -> tuple[Json, History]:
        watch, now_s = self._chosen(ask), time.monotonic()
        calibration = watch.calibration(now_s)
        fields = {
            "title": self.label(watch.endpoint),
            "endpoint": watch.endpoint,
            "sensors": [self._tab(each, now_s) for each in self.watches.values()],
            "source": watch.source,
            **watch.condition(now_s)._asdict(),
            "faults": watch.faults(now_s),
            "figures": watch.figures(now_s),
            "calibration": calibration and calibration.model_dump(),
            **watch.status.model_dump(include=_PASSED_ON),
            "history": watch.has_history,
            "frame": watch.frame and frame_fields(watch.frame, watch.scale.top),
        }
        return fields, watch.history()

    def daemon(self, endpoint: str) -> Daemon | None:
        watch = self.watches.get(endpoint)
        if not (watch and (endpoint == DEFAULT_ENDPOINT or is_local(endpoint))):
            return None
        history = stored_history(endpoint, watch.status.history_file)
        return Daemon(watch.status.control, watch.running_stream(time.monotonic()), history)

    def _chosen(self, ask: Ask) -> Watch:
        return self.watches.get(ask.endpoint) or self.watches[self.endpoints[0]]

    def _tab(self, watch: Watch, now_s: float) -> Json:
        return {
            "endpoint": watch.endpoint,
            "label": self.label(watch.endpoint),
            "level": watch.condition(now_s).level,
            "people": len(watch.people.tracks) if watch.people else 0,
            "occupancy": watch.people.occupancy if watch.people else "unknown",
        }
