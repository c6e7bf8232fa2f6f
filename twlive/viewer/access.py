"""Who may see the frames. Any user of the machine can connect to a port on loopback.

The page's address holds a token. While the viewer is down, anyone can take its port and be sent
that address, so the token is new at each start unless the owner wants it to last. No cookie is
used, because a browser sends cookies to every port of a host.

Whoever held the port may also have left a service worker or a cached script in the browser, which
would read the next token. A browser keeps those by the host's name, so a run can have a name of its
own. Browsers take every name under `localhost` for loopback.
"""

import hmac
import logging
import os
import re
import secrets
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from twlive.config.settings import user_state_dir
from twlive.config.state import store
from twlive.errors import UserError

log = logging.getLogger(__name__)

RUNS_HOST = re.compile(r"twlive-[0-9a-f]{16}\.localhost")
TcpEnd: TypeAlias = tuple[str, int]
"""Of a TCP connection: an IPv4 address and a port."""

_SECRET_BYTES = 32
_TOKEN_DIGITS = 40
"""Hexadecimal, so 160 bits."""


class Access:
    """The credentials of one run of the viewer."""

    def __init__(self, place: int | str, is_lasting: bool = False) -> None:
        """`place` is the port, or the Unix socket's path. Nothing here is good for another."""
        secret = _lasting_secret()
        signer = secret if is_lasting else secrets.token_bytes(_SECRET_BYTES)
        self.token = _sign(signer, str(place))[:_TOKEN_DIGITS]
        self.host = f"twlive-{secrets.token_hex(8)}.localhost"
        self.page_key = _sign(secret, f"a page at {place}")
        """An open page holds it in memory, to get in again after a restart. It is in no address."""
        self.challenge = secrets.token_hex(_SECRET_BYTES)
        """Public. A page signs it with the token or its key, and sends only that proof.

        While the viewer is down, anyone can take its port and hear an open page reconnect. What
        they hear is of no use with the next run.
        """
        self.ticket = secrets.token_hex(_TOKEN_DIGITS // 2)
        """Good for the token, once. It goes on a browser's command line, which others can read."""
        self._ticket_is_spent = False

    def is_token(self, offered: str) -> bool:
        return _same(offered, self.token)

    def is_proof(self, offered: str) -> bool:
        keys = self.token, self.page_key
        return any(_same(offered, _sign(key.encode(), self.challenge)) for key in keys)

    def redeem(self, offered: str, client: TcpEnd, server: TcpEnd) -> bool:
        """Another user who reads the ticket and is quicker than the browser gains nothing."""
        if self._ticket_is_spent or not _same(offered, self.ticket):
            return False
        self._ticket_is_spent = _owners(client, server) == {os.getuid()}
        return self._ticket_is_spent


def secret_path() -> Path:
    return user_state_dir() / "viewer-secret"


def _lasting_secret() -> bytes:
    """A secret that is damaged, or that others could have read, is replaced."""
    path = secret_path()
    with suppress(OSError):
        secret, about = path.read_bytes(), path.stat()
        is_private = about.st_uid == os.getuid() and not about.st_mode & 0o077
        if is_private and len(secret) == _SECRET_BYTES:
            return secret
    secret = secrets.token_bytes(_SECRET_BYTES)
    try:
        store(path, secret)
    except UserError:
        log.warning("cannot write %s, so no page or address will outlast this run.", path)
    return secret


def _owners(client: TcpEnd, server: TcpEnd) -> set[int]:
    """Whose socket the client's is, by the kernel's tables. It is empty if they do not tell.

    An IPv6 socket can connect over IPv4 too. Its addresses then end in the IPv4 ones.
    """
    local, remote = (
        f"{int.from_bytes(socket.inet_aton(host), sys.byteorder):08X}:{port:04X}"
        for host, port in (client, server)
    )
    established = "01"  # a closed socket is listed as root's
    tables = (table.read_text().splitlines()[1:] for table in Path("/proc/net").glob("tcp*"))
    return {
        int(row[7])
        for table in tables
        for row in map(str.split, table)
        if row[1].endswith(local) and row[2].endswith(remote) and row[3] == established
    }


def _sign(key: bytes, words: str) -> str:
    return hmac.new(key, words.encode(), "sha256").hexdigest()


def _same(offered: str, expected: str) -> bool:
    return offered.isascii() and hmac.compare_digest(offered, expected)
