"""Where the broker is, and one connection to it that mends itself."""

import logging
import os
import re
import ssl
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from twlive.errors import UserError
from twlive.mqtt.discovery import OFFLINE, Device

log = logging.getLogger(__name__)

PASSWORD_VARIABLE = "TWLIVE_MQTT_PASSWORD"
KEEPALIVE_S = 10
"""After one and a half times this in silence, the broker publishes our last will."""
LONGEST_RETRY_S = 8
_PORT, _TLS_PORT = 1883, 8883
_ADDRESS = re.compile(
    r"(?:\[(?P<ipv6>[0-9a-fA-F:.]+)\]|(?P<host>[\w-]{1,63}(?:\.[\w-]{1,63})*\.?))(?::(\d{1,5}))?"
)
_WRONG_LOGIN = ("Bad user name or password", "Not authorized")


@dataclass(frozen=True)
class Broker:
    host: str
    port: int
    username: str | None = None
    password: bytes | None = field(default=None, repr=False)
    tls: ssl.SSLContext | None = None

    def __str__(self) -> str:
        return f"the broker at {self.host}:{self.port}"


def parse_address(address: str, tls: bool) -> tuple[str, int]:
    match = _ADDRESS.fullmatch(address)
    port = int(match[3] or (_TLS_PORT if tls else _PORT)) if match else 0
    if not match or not 0 < port < 65536:
        # The address is not repeated, since a URL may hold a password.
        raise UserError("--broker needs HOST:PORT alone, as in homeassistant.local:1883.")
    return match["ipv6"] or match["host"], port


def read_password(file: Path | None) -> bytes | None:
    """Never from an argument, which every user of the machine can see."""
    if file:
        return file.read_bytes().rstrip(b"\r\n")
    return os.environb.get(PASSWORD_VARIABLE.encode()) or None


def tls_context(ca_file: Path | None, client_file: Path | None) -> ssl.SSLContext:
    """It checks the broker's certificate and name, against `ca_file` or else the system's list."""
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise UserError(
            f"cannot use {ca_file}: {error.strerror}. Name the authority's certificate, as PEM."
        ) from error
    try:
        if client_file:
            context.load_cert_chain(client_file, password="")
    except OSError as error:
        raise UserError(
            f"cannot use {client_file}: {error.strerror}. "
            "Name one PEM file that holds a certificate and its key, with no passphrase."
        ) from error
    return context


class Connected(NamedTuple):
    """A new session has begun, and the broker may have forgotten everything."""


class Announced(NamedTuple):
    """The broker holds this discovery topic of ours, perhaps from an earlier run."""

    topic: str


class Connection:
    """One for each device, since a connection has only one last will.

    paho's thread connects and reconnects. What it learns waits in a queue for `news`.
    """

    def __init__(self, broker: Broker, device: Device) -> None:
        self._broker, self._device = broker, device
        self._news: SimpleQueue[Connected | Announced | UserError] = SimpleQueue()
        self._was_admitted = self._is_admitted = self._closing = False
        self._complaint = ""
        self._client = client = Client(CallbackAPIVersion.VERSION2, f"twlive-{device.id}")
        client.will_set(device.availability_topic, OFFLINE, qos=1, retain=True)
        client.username_pw_set(broker.username, broker.password)  # type: ignore[arg-type]
        if broker.tls:
            client.tls_set_context(broker.tls)
        client.reconnect_delay_set(1, LONGEST_RETRY_S)
        client.on_connect, client.on_connect_fail = self._on_answer, self._on_failure
        client.on_disconnect, client.on_message = self._on_loss, self._on_message
        client.connect_async(broker.host, broker.port, KEEPALIVE_S)
        client.loop_start()

    def news(self) -> Connected | Announced | None:
        """Raises `UserError` if the broker has never let us in, and waiting will not help."""
        event = None if self._news.empty() else self._news.get()
        if isinstance(event, UserError):
            raise event
        return event

    def publish(self, topic: str, payload: str, retain: bool = False) -> None:
        """Dropped while the broker is away. A queue would deliver old states as new ones."""
        if self._is_admitted:
            self._client.publish(topic, payload, retain=retain)

    def close(self) -> None:
        self._closing = True
        # A broker discards the last will of a client that leaves in good order.
        with suppress(RuntimeError):  # not connected
            topic = self._device.availability_topic
            self._client.publish(topic, OFFLINE, qos=1, retain=True).wait_for_publish(2)
        self._client.disconnect()

    def _on_answer(self, client: Client, _: Any, __: Any, reason: ReasonCode, ___: Any) -> None:
        if reason.is_failure:
            self._complain(
                f"{self._broker} refuses us: {reason}. Check --username, and the password in "
                f"--password-file or {PASSWORD_VARIABLE}.",
                is_mistake=str(reason) in _WRONG_LOGIN,
            )
            return
        log.info("connected to %s as %s", self._broker, self._device.id)
        self._was_admitted = self._is_admitted = True
        self._complaint = ""
        client.subscribe(self._device.config_topic("+", "+"))
        self._news.put(Connected())

    def _on_failure(self, *_: Any) -> None:
        error = sys.exception()  # paho calls this while it handles the error, but does not pass it
        if isinstance(error, ssl.SSLCertVerificationError):
            self._complain(
                f"cannot trust {self._broker}: {error.verify_message.rstrip('.')}. Name its "
                "authority with --ca-file, and the host as its certificate does.",
                is_mistake=True,
            )
        else:
            cause = getattr(error, "strerror", None) or error
            self._complain(f"cannot reach {self._broker}: {cause}. Trying again.")

    def _on_loss(self, *_: Any) -> None:
        if self._is_admitted:
            self._complain(f"lost {self._broker}. Trying again.")
        elif not self._complaint:
            self._complain(
                f"{self._broker} hung up without an answer. Check whether it wants --tls or "
                "--client-cert. Trying again."
            )
        self._is_admitted = False

    def _on_message(self, _: Client, __: Any, message: MQTTMessage) -> None:
        if message.retain and message.payload:
            self._news.put(Announced(message.topic))

    def _complain(self, complaint: str, is_mistake: bool = False) -> None:
        if is_mistake and not self._was_admitted:
            self._news.put(UserError(complaint))
        elif complaint != self._complaint and not self._closing:
            log.warning("%s", complaint)
        self._complaint = complaint
