"""Where the page is served: a port on loopback, or a Unix socket for a reverse proxy."""

import os
import socket
from pathlib import Path

from twlive.errors import UserError
from twlive.stream.endpoints import listen_privately


def listen(port: int) -> socket.socket:
    """A port of 0 takes a free one."""
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise UserError(
            f"cannot serve the page on port {port}: {os.strerror(error.errno or 0)}. "
            "Choose another with --port, or 0 for a free one."
        ) from error


def listen_at(path: Path) -> socket.socket:
    """Anyone may connect, as to a port. But no other user can take its place while it is down."""
    advice = "Give --socket a short path in a folder that only you can write to."
    try:
        folder = path.parent.stat()
        if folder.st_uid != os.getuid() or folder.st_mode & 0o022:
            raise UserError(f"another user could take the place of {path}. {advice}")
        listener = listen_privately(path.absolute())
        path.chmod(0o666)
    except OSError as error:
        raise UserError(f"cannot serve at {path}: {error.strerror or error}. {advice}") from error
    return listener
