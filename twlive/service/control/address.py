"""Where a daemon puts its control socket, and where a command looks for one."""

import os
from pathlib import Path

from twlive.errors import UserError
from twlive.support import sockets

_MAX_PATH_BYTES = 107  # sun_path


def parse(endpoint: str) -> Path:
    path = sockets.ipc_path(endpoint)
    if path is None:
        raise UserError(
            f"the control endpoint {endpoint!r} is not a local file. "
            "Give ipc://PATH, such as ipc:///tmp/twlive.sock."
        )
    if len(os.fsencode(path)) > _MAX_PATH_BYTES:
        raise UserError(f"{path} is over a socket's {_MAX_PATH_BYTES} bytes. Use a shorter path.")
    return path


def service_socket() -> Path:
    return sockets.service_folder() / sockets.SENSOR_CONTROL


def own_socket(named: str | None, is_real: bool) -> Path:
    """Only a real sensor's service has a fixed place, so that daemons never clash."""
    if named is not None:
        if not is_real:
            sockets.refuse_sensors_socket(named)
        return parse(named)
    is_fixed = is_real and sockets.systemd_folder()
    return sockets.own_folder() / (sockets.SENSOR_CONTROL if is_fixed else f"{os.getpid()}.sock")


def running_socket() -> Path | None:
    """That of the one daemon at a default place: the service, or one of this user's."""
    others = sorted(path for folder in sockets.folders() for path in folder.glob("[0-9]*.sock"))
    running = [
        path
        for path in (service_socket(), *others)
        # One that is closed to us counts, so that the error can say how to get in.
        if isinstance(sockets.connect_error(path), PermissionError | None)
    ]
    if len(running) > 1:
        choices = " or ".join(f"--control ipc://{path}" for path in running)
        raise UserError(f"{len(running)} daemons are running. Choose one with {choices}.")
    return running[0] if running else None
