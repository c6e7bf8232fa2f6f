"""One stream's results and status, onto the wire."""

import logging
import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing

from twlive.errors import UserError
from twlive.result import Result
from twlive.stream.endpoints import USUAL_TCP, private_endpoint
from twlive.stream.keys import ServerKeys
from twlive.stream.messages import IMAGE_TOPICS, RESULT_TOPICS, Origin, pack, pack_result
from twlive.stream.outlet import Outlet
from twlive.support.closing import Closing
from twlive.support.sockets import refuse_sensors_socket

log = logging.getLogger(__name__)


class Publisher(Closing):
    """Never waits for a subscriber, unless `lossless`. It belongs to one thread.

    With no `endpoint` it opens a private socket, which twlive's subscribers find by themselves.
    With `also_private` it opens that beside a named one. `keys` are never for the private socket.

    When `lossless`, publishing waits for a subscriber and keeps to its pace, and closing waits
    until it has everything. Setting `stop` ends those waits.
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
        self._mono_ns = 0
        self._frames_flow = False
        self._outlets: list[Outlet] = []
        self._wanted: dict[Outlet, list[str]] = {}
        with ExitStack() as undo:

            def listen(endpoint: str | None) -> None:
                if endpoint is not None and source != "walabot":
                    refuse_sensors_socket(endpoint)
                outlet = (
                    Outlet(private_endpoint(source), lossless=lossless, stop=stop)
                    if endpoint is None
                    else Outlet(endpoint, keys=keys, lossless=lossless, stop=stop)
                )
                self._outlets.append(undo.enter_context(closing(outlet)))

            listen(endpoint)
            try:
                if endpoint is None and source == "sim":
                    listen(USUAL_TCP)
                elif endpoint is not None and also_private:
                    listen(None)
            except UserError as error:
                log.info("publishing at one endpoint only: %s.", str(error).partition(". ")[0])
            self._undo = undo.pop_all()

    @property
    def endpoints(self) -> list[str]:
        """Where to subscribe, with a port of `*` filled in."""
        return [outlet.endpoint for outlet in self._outlets]

    @property
    def endpoint(self) -> str:
        """The named one, or else the private one."""
        return self._outlets[0].endpoint

    def wants_images(self) -> bool:
        """What the subscribers want now also holds for the next `publish`."""
        self._wanted = {o: o.wanted(RESULT_TOPICS) for o in self._outlets if not o.lossless}
        wanted = (self._wanted.get(outlet, RESULT_TOPICS) for outlet in self._outlets)
        return not all(map(IMAGE_TOPICS.isdisjoint, wanted))

    def publish(self, result: Result, stages: Mapping[str, object] | None = None) -> None:
        """`stages` has the maps of users' stages, by name."""
        self._mono_ns, self._frames_flow = result.mono_ns, True
        for outlet in self._outlets:
            if outlet.lossless:
                outlet.wait_until_wanted(RESULT_TOPICS)
            if (topics := self._wanted.pop(outlet, None)) is None:
                topics = outlet.wanted(RESULT_TOPICS)
            if topics:
                for message in pack_result(result, self.origin, topics, stages):
                    outlet.send(message)

    def publish_status(self, fields: Mapping[str, object]) -> None:
        # The next frame may have been triggered already, and a replay has a clock of its own. So
        # that `mono_ns` never goes back, it is the last frame's unless a live source is idle.
        if not self._frames_flow and self.origin.source != "replay":
            self._mono_ns = max(self._mono_ns, time.monotonic_ns())
        self._frames_flow = False
        envelope = self.origin.envelope(time.time_ns(), self._mono_ns)
        for outlet in self._outlets:
            if outlet.wanted(("status",)):
                outlet.send(pack("status", {**fields, **envelope}))

    def close(self) -> None:
        self._undo.close()
