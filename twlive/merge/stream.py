"""The merged room as one sensor's `tracks` and `status`, paced by this machine's clock."""

import logging
import time
from collections.abc import Iterator
from dataclasses import asdict, replace
from threading import Event

from twlive.merge.room import MergedRoom
from twlive.result import Occupancy, ZoneCount
from twlive.sensor.frame import SIMULATED
from twlive.stream import StatusMessage, Subscriber, TracksMessage
from twlive.stream.messages import MERGED, ROOM_UNREADABLE, SENSOR_LOST, Origin, people
from twlive.stream.outages import Outages, troubles
from twlive.stream.reader import Fields
from twlive.stream.relay import rounded
from twlive.support.text import printable

log = logging.getLogger(__name__)

LINE_S, STATUS_S = 0.2, 1.0
FIRST_LINE_S = 1.5
"""By then each daemon that runs has sent its pose, so that the first line is of the whole room."""
NO_POSE = "its config has no [room], so its people have no place. Set sensor_m and heading_deg."
_PASSED_ON = SIMULATED, ROOM_UNREADABLE


class Merger:
    def __init__(self, subscriber: Subscriber[TracksMessage]) -> None:
        self._subscriber, self._outages = subscriber, Outages(subscriber)
        self._room, self._origin = MergedRoom(subscriber.endpoints), Origin("merged", "")
        self._sources: dict[str, str] = {}
        self._occupancy: Occupancy = "unknown"
        self._lost: set[str] = set()

    def messages(self, stop: Event) -> Iterator[tuple[str, Fields]]:
        """Until `stop`. A line needs news: a frame, or a sensor's loss."""
        line_s = status_s = time.monotonic() + FIRST_LINE_S
        has_frame, seq, status_seq = False, 0, 0
        for message in self._outages.listen(stop):
            now_s, lost = time.monotonic(), self._outages.causes.keys()
            if message:
                self._note(message, now_s)
                has_frame |= isinstance(message, TracksMessage)
            if now_s >= line_s and (has_frame or (seq and lost != self._lost)):
                line_s, has_frame, seq = max(line_s, now_s - LINE_S / 2) + LINE_S, False, seq + 1
                self._lost = set(lost)
                yield "tracks", self._tracks(seq - 1, now_s)
            if now_s >= status_s and self._sources:
                yield "status", self._status((seq - status_seq) / STATUS_S)
                status_s, status_seq = now_s + STATUS_S, seq
        if self._sources:
            yield "status", self._status(0) | {"state": "stopped", "occupancy": "unknown"}

    def _note(self, message: TracksMessage | StatusMessage, now_s: float) -> None:
        view = self._room.views[message.endpoint]
        self._sources[message.endpoint], was_reported = message.source, view.has_no_pose
        view.note(message, now_s)
        if view.has_no_pose and not was_reported:
            log.warning("%s: %s", printable(self._subscriber.label(message.endpoint)), NO_POSE)

    def _is_blind(self) -> bool:
        return all(e in self._outages.causes or not v.message for e, v in self._room.views.items())

    def _head(self) -> Fields:
        """It counts as real only if every input does, so that no replay sets off an automation."""
        source = min(set(self._sources.values()) - {"walabot"}, default="walabot")
        latest = [view.message for view in self._room.views.values() if view.message]
        flags = [MERGED, *(flag for flag in _PASSED_ON if any(flag in m.flags for m in latest))]
        lost = [self._subscriber.label(endpoint) for endpoint in self._outages.causes]
        flags += [SENSOR_LOST] * bool(lost or len(latest) < len(self._room.views))
        head = replace(self._origin, source=source).envelope(time.time_ns(), time.monotonic_ns())
        return head | {"flags": flags, "model": "none", "lost": lost}

    def _tracks(self, seq: int, now_s: float) -> Fields:
        tracks, zones, self._occupancy = self._room.process(self._lost, now_s)
        if self._is_blind():  # This is the last line for now, so no hold would end.
            self._occupancy = "unknown"
            zones = [ZoneCount(zone.name, 0, False) for zone in zones]
        label, seen_by = self._subscriber.label, self._room.seen_by
        maps = [rounded(t)._asdict() | {"sensors": [*map(label, seen_by[t.id])]} for t in tracks]
        body = people((), zones, self._occupancy, self._room.events)
        return self._head() | {"seq": seq} | body | {"tracks": maps}

    def _status(self, rate_hz: float) -> Fields:
        label, sensors = self._subscriber.label, self._subscriber.sensors
        causes, views, plan = self._outages.causes, self._room.views, self._room.plan()
        faults = [
            f"{label(endpoint)}: {trouble.rstrip('.')}."
            for endpoint, sensor in sensors.items()
            for trouble in troubles(causes.get(endpoint), sensor.status)
            + [NO_POSE] * views[endpoint].has_no_pose
        ]
        is_blind = self._is_blind()
        has_ended = all(each.status and each.status.state == "stopped" for each in sensors.values())
        return self._head() | {
            "state": "stopped" if has_ended else "no_sensor" if is_blind else "running",
            "cause": " ".join(faults) if is_blind and not has_ended else None,
            "faults": [] if is_blind else faults,
            "occupancy": "unknown" if is_blind else self._occupancy,
            "rate_hz": rate_hz,
            "room": plan.describe(),
            "plan": asdict(plan),
            "poses": [
                asdict(view.plan.sensor) | {"name": label(endpoint), "lost": endpoint in causes}
                for endpoint, view in views.items()
                if view.plan
            ],
        }
