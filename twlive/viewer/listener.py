"""Where the page is served: a port on loopback, or a Unix socket and the address of a proxy."""

import errno
import os
import re
import socket
from pathlib import Path
from typing import NamedTuple, Self

from twlive.errors import UserError, trying_to
from twlive.stream.endpoints import listen_privately


def listen(port: int) -> socket.socket:
    """A port of 0 takes a free one."""
    fix = "Choose another with --port, or 0 for a free one."
    with trying_to(f"serve the page on port {port}", fix):
        return socket.create_server(("127.0.0.1", port))


def listen_on_ipv6(port: int) -> socket.socket | None:
    """A browser tries ::1 first for a name under `localhost`, so nobody else may have it."""
    with trying_to(f"serve the page on [::1]:{port}", "Choose another port with --port."):
        try:
            return socket.create_server(("::1", port), family=socket.AF_INET6)
        except OSError as error:
            if error.errno not in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):
                raise
    return None


def listen_at(path: Path) -> socket.socket:
    """Anyone may connect, as to a port. But no other user can take its place while it is down."""
    advice = "Give --socket a short path in a folder that only you can write to."
    with trying_to(f"serve at {path}", advice):
        folder = path.parent.stat()
        if folder.st_uid != os.getuid() or folder.st_mode & 0o022:
            raise UserError(f"another user could take the place of {path}. {advice}")
        listener = listen_privately(path.absolute())
        path.chmod(0o666)
    return listener


LOOPBACK = ("127.0.0.1", "localhost", "[::1]")

_URL = re.compile(
    r"(https?)://([a-z\d._-]+|\[[a-f\d:]+\])(:[1-9]\d{0,4})?((?:/[\w~-][\w.~-]*)*)/?",
    re.ASCII | re.IGNORECASE,
)
_USUAL_PORTS = {"http": ":80", "https": ":443"}


class Proxy(NamedTuple):
    origin: str
    """As a browser writes it: in lower case, and without the usual port."""
    host: str
    prefix: str
    """The page's path, without the last slash."""

    @classmethod
    def at(cls, url: str, option: str = "--url") -> Self:
        if not (found := _URL.fullmatch(url)):
            raise UserError(
                f"{option} {url!r} is not an address for a page. Give a host and any path, in "
                "ASCII and with no query, as in https://pi.example/radar/."
            )
        scheme, host, port, prefix = found[1].lower(), found[2].lower(), *found.groups("")[2:]
        if scheme == "http" and host not in LOOPBACK:
            raise UserError(
                f"{url} would carry the token and the frames in clear. Serve it over https, "
                f"and give {option} that address."
            )
        return cls(f"{scheme}://{host}{port.removesuffix(_USUAL_PORTS[scheme])}", host, prefix)
