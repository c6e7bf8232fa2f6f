"""Where the page is served: a port on loopback, or a Unix socket for a reverse proxy."""

import errno
import os
import socket
from pathlib import Path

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
