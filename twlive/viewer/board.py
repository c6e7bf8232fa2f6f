"""Everything that the page shows, for every sensor, as JSON."""

import base64
import json
import time
from collections.abc import Sequence

from twlive.arrays import Reals
from twlive.stream import FrameMessage, StatusMessage
from twlive.viewer.watch import Watch

MAX_SENSORS = 64
"""Past this, the one that has been silent longest is forgotten."""


class _Panel:
    def __init__(self) -> None:
        self.watch = Watch()
        self.changes = 0

    def add(self, message: FrameMessage | StatusMessage) -> None:
        self.changes += 1
        self.watch.add(message, time.monotonic())

    def picture(self) -> dict[str, object] | None:
        if not (frame := self.watch.frame):
            return None
        return {
            "seq": str(frame.seq),
            "flags": frame.flags,
            "model": frame.model,
            "raw": _base64(frame.raw),
            "clean": _base64(frame.clean),
            "targets": [target._asdict() for target in frame.targets],
            "tracks": [],
        }


class Board:
    def __init__(self, endpoints: Sequence[str]) -> None:
        self._endpoints = ", ".join(endpoints)
        self._panels: dict[str, _Panel] = {}

    def add(self, message: FrameMessage | StatusMessage) -> None:
        panel = self._panels.pop(message.sensor, None) or _Panel()
        self._panels[message.sensor] = panel
        panel.add(message)
        if len(self._panels) > MAX_SENSORS:
            del self._panels[next(iter(self._panels))]

    def changes(self, sensor: str) -> int:
        """Grows whenever there is something new to show of `sensor`."""
        return self._choose(sensor)[1].changes

    def snapshot(self, sensor: str) -> str:
        """Of `sensor` or, if there is none of that name, the first."""
        name, panel = self._choose(sensor)
        watch, now_s = panel.watch, time.monotonic()
        return json.dumps(
            {
                "sensors": sorted(self._panels),
                "sensor": name,
                "source": watch.source,
                "state": watch.state(now_s),
                "notice": watch.notice(now_s, self._endpoints)._asdict(),
                "scale": watch.scale,
                "frame": panel.picture(),
                **{key: watch.figure(key, now_s) for key in ("rate_hz", "latency_ms", "drops")},
            }
        )

    def _choose(self, sensor: str) -> tuple[str, _Panel]:
        name = sensor if sensor in self._panels else min(self._panels, default="")
        return name, self._panels.get(name) or _Panel()


def _base64(image: Reals) -> str:
    return base64.b64encode(image.tobytes()).decode()
