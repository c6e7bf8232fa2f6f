"""A sensor as a Home Assistant device: its identity, its topics and its discovery messages."""

import hashlib
import json
import re
import socket
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from twlive.errors import UserError
from twlive.stream.endpoints import DEFAULT_ENDPOINT, USUAL_TCP

ONLINE, OFFLINE = "online", "offline"
UNKNOWN = "None"
"""The state that Home Assistant shows as unknown."""
EXPIRE_S = 30
"""With no state for this long an entity is unavailable, even if the broker lost our last will."""

_MACHINE_ID = Path("/etc/machine-id")


class Entity(NamedTuple):
    """One value that Home Assistant shows."""

    component: str
    key: str
    """Its part of each topic."""
    name: str
    traits: Mapping[str, object]
    state: str
    needs_frames: bool = True
    """Whether it is unavailable while the sensor is. What tells the cause of that must not be."""


@dataclass(frozen=True)
class Device:
    """Its id does not depend on the sensor's name, which may be shared or changed."""

    id: str
    remark: str = ""
    """Follows its name."""

    @classmethod
    def of(cls, sensor_id: str, source: str) -> Self:
        """What is no real sensor is a device of its own, so that it sets off no automation."""
        if source == "walabot":
            return cls(sensor_id)
        if source == "sim":
            return cls(f"{sensor_id}_sim", " (simulated)")
        return cls(f"{sensor_id}_replay", " (replay)")

    @property
    def claim_topic(self) -> str:
        return self.state_topic("bridge")

    @property
    def availability_topic(self) -> str:
        return self.state_topic("availability")

    def state_topic(self, key: str) -> str:
        return f"twlive/{self.id}/{key}"

    def config_topic(self, component: str, key: str) -> str:
        return f"homeassistant/{component}/twlive_{self.id}/{key}/config"

    def config(self, entity: Entity, name: str) -> str:
        """The discovery message of one entity, in a device called `name`."""
        availability = {"availability_topic": self.availability_topic}
        device = {"identifiers": [f"twlive_{self.id}"], "name": name + self.remark}
        return json.dumps(
            {
                "name": entity.name,
                "unique_id": self.state_topic(entity.key),
                "state_topic": self.state_topic(entity.key),
                **(availability if entity.needs_frames else {}),
                "expire_after": EXPIRE_S,
                "device": device | {"model": "twlive"},
                "origin": {"name": "twlive"},
                **entity.traits,
            }
        )


def checked_id(text: str) -> str:
    if not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", text):
        raise UserError(
            f"{text!r} cannot be an id. Use up to 64 letters, digits, _ and -, as in hall."
        )
    return text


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
