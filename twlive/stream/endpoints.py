"""Addresses: finding this machine's stream, and binding one without harming its holder."""

import errno
import ipaddress
import os
import re
import socket
from contextlib import suppress
from pathlib import Path

import zmq

from twlive.errors import UserError
from twlive.support import sockets
from twlive.support.sockets import ipc_path

DEFAULT_ENDPOINT = "local"
"""To a subscriber, whichever private socket `find_stream` gives."""
USUAL_TCP = "tcp://127.0.0.1:5556"
"""Every user of the machine can read this, so only the simulator opens it unasked."""

_TCP = re.compile(r"tcp://(?P<host>\[[0-9a-fA-F:.]+\]|[\w.-]+|\*):(?P<port>\d{1,5}|\*)", re.ASCII)


def host_and_port(endpoint: str) -> tuple[str, str]:
    match = _TCP.fullmatch(endpoint)
    # ZeroMQ would take a port past 65535 modulo 65536.
    if not match or (match["port"] != "*" and int(match["port"]) > 65535):
        raise UserError(
            f"{endpoint!r} is not an endpoint. Write tcp://HOST:PORT, as in {USUAL_TCP}, "
            "or ipc://PATH with a file's path."
        )
    return match["host"], match["port"]


def is_local(endpoint: str) -> bool:
    """Whether only this machine can reach a socket that is bound to `endpoint`."""
    if ipc_path(endpoint):
        return True
    host, _ = host_and_port(endpoint)
    return host == "lo" or is_loopback(host.strip("[]"))


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def private_endpoint(source: str) -> str:
    """A real sensor has a fixed place. A simulation or a replay has one of its own."""
    name = sockets.SENSOR_STREAM if source == "walabot" else f"{source}-{os.getpid()}.sock"
    return f"ipc://{sockets.own_folder() / name}"


def find_stream(current: str | None, is_heard: bool) -> str | None:
    """A real sensor's private endpoint, or else that of the newest simulation or replay.

    `current` is what was found last. Once that is a real sensor, only a real one takes its place.
    """
    is_real = current is not None and current.endswith(f"/{sockets.SENSOR_STREAM}")
    if is_real and is_heard:
        return current
    folders = sockets.folders()
    paths = [folder / sockets.SENSOR_STREAM for folder in folders]
    if not (is_real or (current and is_heard)):
        others = (path for folder in folders for path in folder.glob("*-*.sock"))
        with suppress(FileNotFoundError):  # one has just ended, and the next look will do
            paths += sorted(others, key=lambda path: -path.stat().st_mtime_ns)
    return next((f"ipc://{path}" for path in paths if not sockets.connect_error(path)), current)


def silence_advice(endpoint: str) -> str:
    """What to do when nothing comes from `endpoint`."""
    if endpoint == DEFAULT_ENDPOINT:
        path: Path | None = sockets.service_folder() / sockets.SENSOR_STREAM
        advice = "Start `twlive run` or `twlive-replay` as this user, or name an endpoint."
    else:
        path, advice = ipc_path(endpoint), "Check that twlive runs there, and any CURVE keys."
    if path and isinstance(sockets.connect_error(path), PermissionError):
        return (
            f"{path} is open only to its daemon's user and group. For the service, run "
            "`sudo usermod -aG twlive $USER` and log in again."
        )
    return advice


def bind(sock: zmq.Socket[bytes], endpoint: str) -> str:
    """Bind, and give the endpoint with a port of `*` filled in. The caller removes an ipc file."""
    try:
        if path := ipc_path(endpoint):
            # Left to itself, ZeroMQ deletes whatever is at the path and obeys the umask.
            sock.setsockopt(zmq.USE_FD, listen_privately(path).detach())
            sock.bind(endpoint)
            return endpoint
        host, port = host_and_port(endpoint)
        sock.setsockopt(zmq.USE_FD, -1)
        sock.ipv6 = host.startswith("[")
        sock.bind(f"tcp://{'127.0.0.1' if host == 'localhost' else host}:{port}")
        return sock.getsockopt_string(zmq.LAST_ENDPOINT)
    except (zmq.ZMQError, OSError) as error:
        if error.errno == errno.EADDRINUSE:
            raise UserError(
                f"{endpoint} is already in use, perhaps by another twlive. "
                "Stop that program, or choose another endpoint."
            ) from error
        cause = os.strerror(error.errno) if error.errno else error
        raise UserError(
            f"cannot listen at {endpoint}: {cause}. Choose an IP address of this machine with a "
            "port above 1023, or a short ipc path in a folder that you can write to."
        ) from error


def listen_privately(path: Path) -> socket.socket:
    """A Unix socket that only this user and group can open. It replaces only a dead socket."""
    if path.is_socket():
        if isinstance(sockets.connect_error(path), ConnectionRefusedError):
            path.unlink()
    elif path.exists():
        raise UserError(f"{path} exists and is not a socket. Choose another ipc path.")
    listener = socket.socket(socket.AF_UNIX)
    try:
        listener.bind(str(path))
        path.chmod(0o660)  # nobody can connect before `listen`
        listener.listen()
    except OSError:
        listener.close()
        raise
    listener.setblocking(False)
    return listener
