"""A subscriber's sockets to one endpoint, kept connected."""

from collections.abc import Sequence

import zmq

from twlive.errors import UserError
from twlive.stream.endpoints import DEFAULT_ENDPOINT, USUAL_TCP, find_stream, host_and_port
from twlive.stream.keys import ClientKeys
from twlive.stream.messages import tag
from twlive.stream.reader import MAX_MESSAGE_BYTES
from twlive.support.sockets import ipc_path

QUEUE_MESSAGES = 200
"""Held for each sensor and topic while the caller is busy, unless it wants only the newest."""
HEARD_S = 1.5
"""A daemon sends a status each second, so one that has spoken within this time is still there."""
RECONNECT_S = 4.0


class Link:
    """It connects afresh after a silence. libzmq would not: it gives up for good after a wrong key
    or an oversized message, and it never learns that a publisher has lost power.
    """

    def __init__(
        self,
        context: zmq.Context[zmq.Socket[bytes]],
        endpoint: str,
        topics: Sequence[str],
        newest: bool,
        keys: ClientKeys | None,
    ) -> None:
        self.endpoint = endpoint
        self.sockets: list[zmq.Socket[bytes]] = []
        self.silent_s = 0.0
        """For how long we have been reading it with nothing to read."""
        self._context, self._newest = context, newest
        self._keys = None if endpoint == DEFAULT_ENDPOINT else keys
        # CONFLATE keeps one message a socket, so each topic then needs its own.
        self._topic_groups = [[topic] for topic in topics] if newest else [topics]
        self._address: str | None = None
        self.renew()

    def renew(self) -> None:
        """Replace the sockets if the stream is silent or has moved."""
        address: str | None = self.endpoint
        if address == DEFAULT_ENDPOINT:
            address = find_stream(self._address, is_heard=self.silent_s < HEARD_S)
        if self.sockets and address == self._address and self.silent_s < RECONNECT_S:
            return
        for sock in self.sockets:
            sock.close()
        self._address, self.silent_s = address, 0.0
        self.sockets = [self._open(topics) for topics in self._topic_groups]

    def _open(self, topics: Sequence[str]) -> zmq.Socket[bytes]:
        sock = self._context.socket(zmq.SUB)
        sock.linger = 0
        if (address := self._address) is None:
            return sock  # something for the poller to wait on
        sock.conflate = self._newest
        sock.rcvhwm = QUEUE_MESSAGES * max(len(topics) - 1, 1)  # a status is rare
        sock.maxmsgsize = 2 * MAX_MESSAGE_BYTES  # past this ZeroMQ hangs up, without reading it
        if keys := self._keys:
            sock.curve_secretkey = keys.secret
            sock.curve_publickey = zmq.curve_public(keys.secret)
            sock.curve_serverkey = keys.server
        for topic in topics:
            sock.subscribe(tag(topic))
        sock.ipv6 = not ipc_path(address) and host_and_port(address)[0].startswith("[")
        try:
            sock.connect(address)
        except zmq.ZMQError as error:
            raise UserError(
                f"cannot connect to {address}: {zmq.strerror(error.errno or 0)}. Name the "
                f"publisher's host and port, as in {USUAL_TCP}, or its ipc path."
            ) from error
        return sock
