"""A sensor as a Home Assistant device: its topics, its entities and their payloads."""

import hashlib
import json
import re
import socket
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from twlive.errors import UserError
from twlive.mqtt.presence import Reading
from twlive.stream.endpoints import DEFAULT_ENDPOINT, USUAL_TCP

ONLINE, OFFLINE = "online", "offline"
UNKNOWN = "None"
"""The state that Home Assistant shows as unknown."""
EXPIRE_S = 30
"""With no state for this long an entity is unavailable, even if the broker lost our last will."""

_MACHINE_ID = Path("/etc/machine-id")
_OCCUPANCY = {"device_class": "occupancy", "payload_on": "ON", "payload_off": "OFF"}
_COUNT = {"state_class": "measurement", "icon": "mdi:account-multiple"}
_BREATHING = {
    "state_class": "measurement",
    "unit_of_measurement": "breaths/min",
    "icon": "mdi:lungs",
}


class Entity(NamedTuple):
    """One value that Home Assistant shows."""

    component: str
    key: str
    """Its part of each topic."""
    name: str
    traits: dict[str, str]
    state: str


def entities(reading: Reading, zone: str | None = None) -> Iterator[Entity]:
    """Those of the whole room, or of one zone."""
    prefix = "" if zone is None else f"zone_{topic_level(zone)}_"

    def name(measure: str) -> str:
        return measure.capitalize() if zone is None else f"{zone} {measure}"

    occupied = {True: "ON", False: "OFF", None: UNKNOWN}[reading.occupied]
    people, rate = _whole(reading.people), _whole(reading.breaths_per_minute)
    yield Entity("binary_sensor", f"{prefix}occupancy", name("occupancy"), _OCCUPANCY, occupied)
    yield Entity("sensor", f"{prefix}count", name("people count"), _COUNT, people)
    yield Entity("sensor", f"{prefix}breathing_rate", name("breathing rate"), _BREATHING, rate)


@dataclass(frozen=True)
class Device:
    """Its id does not depend on the sensor's name, which may be shared or changed."""

    id: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", self.id):
            raise UserError(
                f"{self.id!r} cannot be an id. Use up to 64 letters, digits, _ and -, as in hall."
            )

    @property
    def availability_topic(self) -> str:
        return self.state_topic("availability")

    def state_topic(self, key: str) -> str:
        return f"twlive/{self.id}/{key}"

    def config_topic(self, component: str, key: str) -> str:
        return f"homeassistant/{component}/twlive_{self.id}/{key}/config"

    def config(self, entity: Entity, name: str) -> str:
        """The discovery message of one entity, in a device called `name`."""
        return json.dumps(
            {
                "name": entity.name,
                "unique_id": self.state_topic(entity.key),
                "state_topic": self.state_topic(entity.key),
                "availability_topic": self.availability_topic,
                "expire_after": EXPIRE_S,
                "device": {"identifiers": [f"twlive_{self.id}"], "name": name, "model": "twlive"},
                "origin": {"name": "twlive"},
                **entity.traits,
            }
        )


def default_id(endpoint: str) -> str:
    """The same at every start, and different for two Pis that each bridge their own loopback."""
    # Home Assistant keeps a history by id, and this machine's sensor was first known by its port.
    endpoint = USUAL_TCP if endpoint == DEFAULT_ENDPOINT else endpoint
    machine = _MACHINE_ID.read_text() if _MACHINE_ID.is_file() else ""
    return _digest(f"twlive {machine.strip() or socket.gethostname()} {endpoint}")


def topic_level(name: str) -> str:
    """`name` in the few letters that a discovery topic allows. No two names give the same."""
    plain = re.sub(r"[^a-z0-9]+", "_", name.lower())[:40]
    return name if name == plain else f"{plain}-{_digest(name)}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:10]


def _whole(number: float | None) -> str:
    return UNKNOWN if number is None else str(round(number))
