"""Where the daemons of this machine keep their Unix sockets, and which are a real sensor's."""

import os
import re
import socket
import stat
import tomllib
from pathlib import Path

from twlive.errors import UserError

SERVICE_CONFIG = Path("/etc/twlive/config.toml")
LOGIN_FOLDERS = Path("/run/user")
SENSOR_STREAM, SENSOR_CONTROL = "stream.sock", "control.sock"
"""The name of any other socket ends in its process's id."""


def ipc_path(endpoint: str) -> Path | None:
    """A name that starts with "@" or "*" would give a socket whose permissions we cannot set."""
    match = re.fullmatch(r"ipc://([^@*\0][^\0]*)", endpoint)
    return Path(match[1]) if match else None


def service_folder() -> Path:
    return Path(os.environ.get("TWLIVE_SERVICE_DIR") or "/run/twlive")


def systemd_folder() -> Path | None:
    """The one that systemd has made for this process, if it is a service."""
    return Path(name) if (name := os.environ.get("RUNTIME_DIRECTORY")) else None


def own_folder() -> Path:
    """For this process's sockets. What killed processes have left there is removed."""
    if folder := systemd_folder():
        return folder
    folder = _user_folders()[0]
    folder.mkdir(mode=0o700, exist_ok=True)
    if not _is_private(folder):
        raise UserError(
            f"{folder} is not a private folder of yours. "
            "Remove it, or set XDG_RUNTIME_DIR to a folder that is."
        )
    for path in folder.glob("*[0-9].sock"):
        if not Path("/proc", path.stem.rpartition("-")[2]).exists():
            path.unlink(missing_ok=True)
    return folder


def folders() -> list[Path]:
    """Where to look for a daemon. One that another user could have planted is left out."""
    own = [folder] if (folder := systemd_folder()) else filter(_is_private, _user_folders())
    return list(dict.fromkeys((service_folder(), *own)))


def connect_error(path: Path) -> OSError | None:
    """None if something listens there, even if it is too busy to answer."""
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(str(path))
        except OSError as error:
            return None if isinstance(error, BlockingIOError) else error
    return None


def refuse_sensors_socket(endpoint: str) -> None:
    """For whatever is no real sensor. The socket is the sensor's also while its daemon is down."""
    homes = service_folder(), *([own] if (own := systemd_folder()) else _user_folders())
    reserved = [
        f"ipc://{home / name}" for home in homes for name in (SENSOR_STREAM, SENSOR_CONTROL)
    ]
    if _place(endpoint) in {*map(_place, reserved + _configured_sockets())} - {"*"}:
        raise UserError(
            f"{endpoint} is kept for this machine's real sensor, whose subscribers must hear "
            "nothing else there. Choose another endpoint."
        )


def _configured_sockets() -> list[str]:
    try:
        settings = tomllib.loads(SERVICE_CONFIG.read_text("utf-8-sig"))
    except (OSError, ValueError, RecursionError):  # it is reported when the config is loaded
        return []
    if str(settings.get("source", "walabot")).lower() != "walabot":
        return []
    return [str(settings[key]) for key in ("endpoint", "control") if key in settings]


def _place(endpoint: str) -> str:
    """The file or the port, however the endpoint is spelt."""
    path = ipc_path(endpoint)
    return os.path.realpath(path) if path else endpoint.rpartition(":")[2]


def _user_folders() -> list[Path]:
    """This process's own, and that of the user's processes inside or outside a login, as cron's."""
    runtime, temporary = os.environ.get("XDG_RUNTIME_DIR", ""), os.environ.get("TMPDIR", "")
    temporary = temporary if os.access(temporary, os.W_OK) else "/tmp"
    # After `su`, the variable still names the first user's folder.
    is_login = os.access(runtime, os.W_OK)
    parents = (runtime, temporary) if is_login else (temporary, LOGIN_FOLDERS / str(os.getuid()))
    return [Path(parent, f"twlive-{os.getuid()}") for parent in parents]


def _is_private(folder: Path) -> bool:
    if not os.path.lexists(folder):
        return False
    found = folder.lstat()
    return stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o077
