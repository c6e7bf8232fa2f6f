"""Keeps what the broker holds about each sensor equal to what is known of it."""

import logging
import math
import secrets
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from threading import Event

from paho.mqtt.client import MQTTMessage

from twlive.errors import UserError
from twlive.mqtt import entities
from twlive.mqtt.broker import Broker, Connection
from twlive.mqtt.discovery import OFFLINE, ONLINE, UNKNOWN, Device, Entity
from twlive.stream import StatusMessage, Subscriber, TracksMessage
from twlive.stream.messages import ROOM_UNREADABLE, SENSOR_LOST
from twlive.stream.outages import Outages

log = logging.getLogger(__name__)

REPEAT_S = 2.0
"""States are not retained, so that none outlives its truth. A new listener waits this long."""
CLAIM_S = 0.5
"""How long a bridge that has connected waits for an older one to object to its id."""
_REVIEW_S = 0.1
"""However fast the frames come, the broker hears of a change at most this often."""
_ZONES_MISSING = {"range_only", "uncalibrated", ROOM_UNREADABLE, SENSOR_LOST}
"""Under these flags a message may leave out zones that the config still has."""


def bridge(
    subscriber: Subscriber[TracksMessage], ids: Mapping[str, str], broker: Broker, stop: Event
) -> None:
    """Run until `stop`. `ids` are by endpoint."""
    outages, due_s = Outages(subscriber), 0.0
    mirrors: dict[tuple[str, Device], Mirror] = {}
    speaking: dict[str, Device] = {}
    with ExitStack() as stack:
        # Which device this is shows only once a daemon speaks, but a wrong login must show now.
        first_login = stack.enter_context(closing(Connection(broker)))
        for message in outages.listen(stop):
            if message:
                endpoint = message.endpoint
                device = speaking[endpoint] = Device.of(ids[endpoint], message.source)
                if (endpoint, device) not in mirrors:
                    first_login.close()
                    mirrors[endpoint, device] = stack.enter_context(closing(Mirror(device, broker)))
                mirrors[endpoint, device].note(message, subscriber.label(endpoint))
            if time.monotonic() < due_s:
                continue
            due_s = time.monotonic() + _REVIEW_S
            next(first_login.news(), None)
            for (endpoint, device), mirror in mirrors.items():
                if speaking[endpoint] == device:
                    mirror.show(outages.causes.get(endpoint), subscriber.sensors[endpoint].status)
                else:
                    mirror.show(f"another source has taken its place at {endpoint}.")


class Mirror:
    """One device's topics at the broker. It sends only what has changed, or is due again."""

    def __init__(self, device: Device, broker: Broker) -> None:
        self._device, self._connection = device, Connection(broker, device)
        self._name = ""
        self._people: TracksMessage | None = None
        self._is_streaming = False
        self._sent: dict[str, str] = {}
        self._announced: set[str] = set()
        """The discovery topics that the broker holds for this device."""
        self._claim = f"{time.time_ns():020d}-{secrets.token_hex(4)}"
        """Of two bridges with one id, that whose claim sorts first goes on: the older."""
        self._silent_until_s, self._repeat_s = math.inf, 0.0

    def note(self, message: TracksMessage | StatusMessage, name: str) -> None:
        if name != self._name:  # It is in every discovery message.
            self._name, self._sent = name, dict.fromkeys(self._sent, "")
        if isinstance(message, TracksMessage):
            self._people, self._is_streaming = entities.with_floor_held(message, self._people), True

    def show(self, outage: str | None, status: StatusMessage | None = None) -> None:
        """`outage` is why no frames come."""
        if outage:
            self._is_streaming = False
        self._catch_up()
        if time.monotonic() < self._silent_until_s:
            return
        shown = [*entities.people(self._people), *entities.problem(outage, status)]
        self._announce(shown)
        self._send_states(shown)  # first, or Home Assistant would show the old ones for a moment
        availability = ONLINE if self._is_streaming else OFFLINE
        self._send(self._device.availability_topic, availability, retain=True)

    def close(self) -> None:
        # A broker discards the last will of a client that leaves in good order.
        self._connection.close(say_offline=bool(self._sent))

    def _catch_up(self) -> None:
        for news in self._connection.news():
            if not isinstance(news, MQTTMessage):  # The broker may have forgotten everything.
                self._silent_until_s = time.monotonic() + CLAIM_S
                self._stake_claim()
            elif not (payload := news.payload.decode(errors="replace")):
                continue
            elif news.retain:
                if news.topic.endswith("/config"):
                    self._announced.add(news.topic)
            elif news.topic == self._device.claim_topic and payload != self._claim:
                self._meet_twin(payload)
            elif news.topic == self._device.availability_topic and news.topic in self._sent:
                # Our own message, or an earlier bridge's late last will, which must be corrected.
                self._sent[news.topic] = payload

    def _stake_claim(self) -> None:
        self._sent.clear()
        self._connection.publish(self._device.claim_topic, self._claim)

    def _meet_twin(self, claim: str) -> None:
        trouble = (
            f"another bridge at this broker has the id {self._device.id}, as happens when one is "
            "started twice or an SD card is cloned. Stop one, or give each its own --id."
        )
        if claim < self._claim:
            self._sent.clear()  # the device is the other's, and is not ours to call offline
            raise UserError(trouble)
        log.warning("%s", trouble)
        self._stake_claim()

    def _announce(self, shown: list[Entity]) -> None:
        configs = {
            self._device.config_topic(entity.component, entity.key): entity for entity in shown
        }
        for topic, entity in configs.items():
            if not self._sent.get(topic):
                self._send(topic, self._device.config(entity, self._name), retain=True)
        self._announced |= configs.keys()
        if self._is_streaming and self._people and not _ZONES_MISSING & {*self._people.flags}:
            for topic in self._announced - configs.keys():  # zones that have left the config
                self._send(topic, "", retain=True)
            self._announced = set(configs)

    def _send_states(self, shown: list[Entity]) -> None:
        states = {entity.key: entity.state for entity in shown if not entity.needs_frames}
        if self._is_streaming:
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
