"""Keeps what the broker holds about each sensor equal to what is known of it."""

import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from threading import Event

from twlive.mqtt.broker import Announced, Broker, Connection
from twlive.mqtt.discovery import OFFLINE, ONLINE, UNKNOWN, Device, Entity, entities
from twlive.mqtt.presence import Presence
from twlive.stream import StatusMessage, Subscriber, TracksMessage
from twlive.stream.outages import Outages

REPEAT_S = 2.0
"""States are not retained, so that none outlives its truth. A new listener waits this long."""
_REVIEW_S = 0.1
"""However fast the frames come, the broker hears of a change at most this often."""


def bridge(
    subscriber: Subscriber[TracksMessage],
    devices: Mapping[str, Device],
    broker: Broker,
    stop: Event,
) -> None:
    """Run until `stop`. `devices` are by endpoint."""
    outages, due_s = Outages(subscriber), 0.0
    presences = {endpoint: Presence() for endpoint in devices}
    streaming: set[str] = set()
    with ExitStack() as stack:
        mirrors = {
            endpoint: Mirror(device, stack.enter_context(closing(Connection(broker, device))))
            for endpoint, device in devices.items()
        }
        for message in outages.listen(stop):
            if isinstance(message, TracksMessage):
                presences[message.endpoint].update(message)
                streaming.add(message.endpoint)
            elif isinstance(message, StatusMessage) and message.state == "calibrating":
                presences[message.endpoint].search_again()
            streaming -= outages.causes.keys()
            if time.monotonic() < due_s:
                continue
            due_s = time.monotonic() + _REVIEW_S
            for endpoint, mirror in mirrors.items():
                has_spoken = subscriber.sensors[endpoint].name is not None
                name = subscriber.label(endpoint) if has_spoken else None
                mirror.show(name, presences[endpoint], available=endpoint in streaming)


class Mirror:
    """One sensor's topics at the broker. It sends only what has changed, or is due again."""

    def __init__(self, device: Device, connection: Connection) -> None:
        self._device, self._connection = device, connection
        self._sent: dict[str, str] = {}
        self._announced: set[str] = set()
        """The discovery topics that the broker holds for this device."""
        self._repeat_s = 0.0

    def show(self, name: str | None, presence: Presence, available: bool) -> None:
        """`name` is None until the sensor has spoken."""
        self._catch_up()
        shown = list(entities(presence.room))
        for zone, reading in (presence.zones or {}).items():
            shown += entities(reading, zone)
        if name is not None:
            self._announce(shown, name, is_complete=available and presence.zones is not None)
        if available:  # states first, or Home Assistant would show the old ones for a moment
            self._send_states(shown)
        self._send(self._device.availability_topic, ONLINE if available else OFFLINE, retain=True)

    def _catch_up(self) -> None:
        while (news := self._connection.news()) is not None:
            if isinstance(news, Announced):
                self._announced.add(news.topic)
            else:
                self._sent.clear()

    def _announce(self, shown: list[Entity], name: str, is_complete: bool) -> None:
        configs = {
            self._device.config_topic(entity.component, entity.key): entity for entity in shown
        }
        for topic, entity in configs.items():
            self._send(topic, self._device.config(entity, name), retain=True)
        self._announced |= configs.keys()
        if is_complete:  # the rest are zones that have left the config
            for topic in self._announced - configs.keys():
                self._send(topic, "", retain=True)
            self._announced = set(configs)

    def _send_states(self, shown: list[Entity]) -> None:
        states = {topic.split("/")[-2]: UNKNOWN for topic in self._announced}
        states |= {entity.key: entity.state for entity in shown}
        if repeat := time.monotonic() >= self._repeat_s:
            self._repeat_s = time.monotonic() + REPEAT_S
        for key, state in states.items():
            self._send(self._device.state_topic(key), state, repeat=repeat)

    def _send(self, topic: str, payload: str, retain: bool = False, repeat: bool = False) -> None:
        if repeat or self._sent.get(topic) != payload:
            self._sent[topic] = payload
            self._connection.publish(topic, payload, retain)
