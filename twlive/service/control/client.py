"""A command's side of the control socket. It imports nothing heavy."""

import socket
from contextlib import suppress
from pathlib import Path

from twlive.errors import UserError
from twlive.service.control import wire

_MAX_REPLY_BYTES = 32 << 20


class NoDaemonError(UserError):
    pass


def ask(path: Path, request: wire.Header, body: bytes = b"", timeout_s: float = 60) -> wire.Header:
    """The daemon's one reply."""
    reply, _ = next(converse(path, request, body, timeout_s))
    del reply["size"]
    return reply


def converse(
    path: Path, request: wire.Header, body: bytes = b"", timeout_s: float = 60
) -> wire.Replies:
    """The daemon's replies, until this is closed. Its refusal is raised as a UserError."""
    try:
        with socket.socket(socket.AF_UNIX) as link, link.makefile("rb") as stream:
            link.settimeout(timeout_s)
            link.connect(str(path))
            with suppress(ConnectionError):  # a daemon that hangs up early has replied why
                link.sendall(wire.encode(request, body))
            while "error" not in (header := wire.read_header(stream)):
                yield header, wire.read_body(stream, header, _MAX_REPLY_BYTES)
            raise UserError(header["error"])
    except (FileNotFoundError, ConnectionRefusedError) as error:
        raise NoDaemonError(
            f"no daemon is running at {path}. Start one with `twlive run` or "
            "`sudo systemctl start twlive`, or name its socket with --control."
        ) from error
    except PermissionError as error:
        raise UserError(
            f"{path} is open only to the service's user and group. "
            "Run `sudo usermod -aG twlive $USER` and log in again, or use sudo."
        ) from error
    except (TimeoutError, BlockingIOError) as error:
        raise UserError(
            f"the daemon at {path} does not answer. "
            "If it has only just started, try again; if not, restart it."
        ) from error
    except (EOFError, ConnectionError) as error:
        raise UserError(
            f"the daemon at {path} has stopped or hung up. Its log says why "
            "(`journalctl -u twlive`)."
        ) from error
