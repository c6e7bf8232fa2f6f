"""Addresses: which ones stay on this machine, and how to bind one without harming its holder."""

import errno
import ipaddress
import os
import re
import socket
from pathlib import Path

import zmq

from twlive.errors import UserError

DEFAULT_ENDPOINT = "tcp://127.0.0.1:5556"

_TCP = re.compile(r"tcp://(?P<host>\[[0-9a-fA-F:.]+\]|[\w.-]+|\*):(?P<port>\d{1,5}|\*)", re.ASCII)
# "@" and "*" would make ZeroMQ use a socket whose permissions we cannot set.
_IPC = re.compile(r"ipc://(?P<path>[^@*\0][^\0]*)")


def ipc_path(endpoint: str) -> Path | None:
    match = _IPC.fullmatch(endpoint)
    return Path(match["path"]) if match else None


def host_and_port(endpoint: str) -> tuple[str, str]:
    match = _TCP.fullmatch(endpoint)
    # ZeroMQ would take a port past 65535 modulo 65536.
    if not match or (match["port"] != "*" and int(match["port"]) > 65535):
        raise UserError(
            f"{endpoint!r} is not an endpoint. Write tcp://HOST:PORT, as in {DEFAULT_ENDPOINT}, "
            "or ipc://PATH with a file's path."
        )
    return match["host"], match["port"]


def is_local(endpoint: str) -> bool:
    """Whether only this machine can reach a socket that is bound to `endpoint`."""
    if ipc_path(endpoint):
        return True
    host, _ = host_and_port(endpoint)
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host in ("localhost", "lo")


def keep_alive(sock: zmq.Socket[bytes]) -> None:
    """Have a subscriber, which sends nothing, notice within 10 s that its publisher lost power.

    Heartbeats from this end would not do: libzmq aborts the process if they run out while its
    queue is full (zeromq/libzmq#3937).
    """
    sock.tcp_keepalive = 1
    sock.tcp_keepalive_idle = 4
    sock.tcp_keepalive_intvl = 2
    sock.tcp_keepalive_cnt = 3


def bind(sock: zmq.Socket[bytes], endpoint: str) -> str:
    """Bind, and give the endpoint with a port of `*` filled in. The caller removes an ipc file."""
    try:
        if path := ipc_path(endpoint):
            # Left to itself, ZeroMQ deletes whatever is at the path and obeys the umask.
            sock.setsockopt(zmq.USE_FD, listen_privately(path).detach())
            sock.bind(endpoint)
            return endpoint
        host, port = host_and_port(endpoint)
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
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            if probe.connect_ex(str(path)) == errno.ECONNREFUSED:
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
