"""Where the broker is, and one connection to it that reconnects by itself."""

import logging
import os
import re
import secrets
import ssl
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from threading import Event
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from twlive.errors import UserError, trying_to
from twlive.mqtt.discovery import OFFLINE, Device
from twlive.stream.endpoints import is_loopback

log = logging.getLogger(__name__)

PASSWORD_VARIABLE = "TWLIVE_MQTT_PASSWORD"
KEEPALIVE_S = 10
"""After one and a half times this in silence, the broker publishes our last will."""
LONGEST_RETRY_S = 8
_GOODBYE_S = 2
_PORT, _TLS_PORT = 1883, 8883
_ADDRESS = re.compile(
    r"(?:\[(?P<ipv6>[0-9a-fA-F:.]+)\]|(?P<host>[\w-]{1,63}(?:\.[\w-]{1,63})*\.?))(?::(\d{1,5}))?"
)
_WRONG_LOGIN = ("Bad user name or password", "Not authorized")
_WITHOUT_TLS = (
    "If the broker has no TLS, add --no-tls: the password and who is at home then cross your "
    "network in clear."
)


@dataclass(frozen=True)
class Broker:
    host: str
    port: int
    username: str | None = None
    password: bytes | None = field(default=None, repr=False)
    tls: ssl.SSLContext | None = None

    def __str__(self) -> str:
        return f"the broker at {self.host}:{self.port}"


def parse_address(address: str, tls: bool | None) -> tuple[str, int, bool]:
    """The host, the port and whether to use TLS, which unless `tls` says is beyond loopback."""
    match = _ADDRESS.fullmatch(address)
    if not match or not 0 < int(match[3] or _PORT) < 65536:
        # The address is not repeated, since a URL may hold a password.
        raise UserError("--broker needs HOST:PORT alone, as in homeassistant.local:8883.")
    host = match["ipv6"] or match["host"]
    tls = not is_loopback(host) if tls is None else tls
    return host, int(match[3] or (_TLS_PORT if tls else _PORT)), tls


def read_password(file: Path | None) -> bytes | None:
    """Never from an argument, which every user of the machine can see."""
    if file:
        return file.read_bytes().rstrip(b"\r\n")
    return os.environb.get(PASSWORD_VARIABLE.encode()) or None


def tls_context(ca_file: Path | None, client_file: Path | None) -> ssl.SSLContext:
    """It checks the broker's certificate and name, against `ca_file` or else the system's list."""
    with trying_to(f"use {ca_file}", "Name the authority's certificate, as PEM."):
        context = ssl.create_default_context(cafile=ca_file)
    # From Python 3.13 the default refuses an authority that does not state its key's usage, as one
    # made by mosquitto's manual does not. The chain, the dates and the name are still checked.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if client_file:
        fix = "Name one PEM file that holds a certificate and its key, with no passphrase."
        with trying_to(f"use {client_file}", fix):
            context.load_cert_chain(client_file, password="")
    return context


class Connection:
    """One for each device, since a connection has only one last will. With none it just logs in.

    paho's thread connects and reconnects. What it learns waits in a queue for `news`.
    """

    def __init__(self, broker: Broker, device: Device | None = None) -> None:
        self._broker, self._device = broker, device
        self._news: SimpleQueue[MQTTMessage | ReasonCode | UserError] = SimpleQueue()
        self._was_admitted = self._is_admitted = self._closing = False
        self._complaint, self._has_left = "", Event()
        # A broker throws out a client whose name another takes, so no two have the same.
        self._client = client = Client(
            CallbackAPIVersion.VERSION2, f"twlive-{secrets.token_hex(8)}"
        )
        if device:
            client.will_set(device.availability_topic, OFFLINE, qos=1, retain=True)
        client.username_pw_set(broker.username, broker.password)  # type: ignore[arg-type]
        if broker.tls:
            client.tls_set_context(broker.tls)
        client.reconnect_delay_set(1, LONGEST_RETRY_S)
        client.on_connect, client.on_connect_fail = self._on_answer, self._on_failure
        client.on_disconnect = self._on_loss
        client.on_message = lambda _, __, message: self._news.put(message)
        client.connect_async(broker.host, broker.port, KEEPALIVE_S)
        client.loop_start()

    def news(self) -> Iterator[MQTTMessage | ReasonCode]:
        """Messages on the device's topics, and the broker's answer to each new session.

        Raises `UserError` if the broker has never let us in, and waiting will not help.
        """
        while not self._news.empty():
            if isinstance(event := self._news.get(), UserError):
                raise event
            yield event

    def publish(self, topic: str, payload: str, retain: bool = False) -> None:
        """Dropped while the broker is away. A queue would deliver old states as new ones."""
        if self._is_admitted:
            self._client.publish(topic, payload, retain=retain)

    def close(self, say_offline: bool = False) -> None:
        self._closing = True
        if self._device and say_offline:
            with suppress(RuntimeError):  # not connected
                topic = self._device.availability_topic
                sent = self._client.publish(topic, OFFLINE, qos=1, retain=True)
                sent.wait_for_publish(_GOODBYE_S)
        self._has_left.clear()
        self._client.disconnect()
        if self._is_admitted:
            # paho's thread sends the goodbye. If we exit first, the broker sends our last will.
            self._has_left.wait(_GOODBYE_S)

    def _on_answer(self, client: Client, _: Any, __: Any, reason: ReasonCode, ___: Any) -> None:
        if self._closing:  # while it was still connecting
            client.disconnect()
            return
        if reason.is_failure:
            self._complain(
                f"{self._broker} refuses us: {reason}. Check --username, and the password in "
                f"--password-file or {PASSWORD_VARIABLE}.",
                is_mistake=str(reason) in _WRONG_LOGIN,
            )
            return
        self._was_admitted = self._is_admitted = True
        self._complaint = ""
        if device := self._device:
            topics = device.config_topic("+", "+"), device.claim_topic, device.availability_topic
            client.subscribe([(topic, 0) for topic in topics])
        log.info("connected to %s%s", self._broker, f" as {device.id}" if device else "")
        self._news.put(reason)

    def _on_failure(self, *_: Any) -> None:
        error = sys.exception()  # paho calls this while it handles the error, but does not pass it
        if isinstance(error, ssl.SSLCertVerificationError):
            self._complain(
                f"cannot trust {self._broker}: {error.verify_message.rstrip('.')}. Name its "
                "authority with --ca-file, and the host as its certificate does.",
                is_mistake=True,
            )
        elif self._broker.tls and isinstance(error, ssl.SSLError | ConnectionResetError):
            self._complain(
                f"{self._broker} does not answer in TLS. Name its TLS port, which is usually "
                f"{_TLS_PORT}. {_WITHOUT_TLS}",
                is_mistake=True,
            )
        else:
            cause = getattr(error, "strerror", None) or error
            advice = f" {_WITHOUT_TLS}" if self._broker.tls and not self._was_admitted else ""
            self._complain(f"cannot reach {self._broker}: {cause}. Trying again.{advice}")

    def _on_loss(self, *_: Any) -> None:
        if self._is_admitted:
            self._complain(f"lost {self._broker}. Trying again.")
        elif not self._complaint:
            self._complain(
                f"{self._broker} hung up without an answer. Check whether it wants --tls or "
                "--client-cert. Trying again."
            )
        self._is_admitted = False
        self._has_left.set()

    def _complain(self, complaint: str, is_mistake: bool = False) -> None:
        if is_mistake and not self._was_admitted:
            self._news.put(UserError(complaint))
        elif complaint != self._complaint and not self._closing:
            log.warning("%s", complaint)
        self._complaint = complaint
