import tempfile
from pathlib import Path

import pytest

from tests.service.rig import Puppet, serving


@pytest.fixture
def folder(monkeypatch):
    """Short enough for socket paths, and the only place where a daemon can find or leave things."""
    with tempfile.TemporaryDirectory(prefix="tw") as name:
        for variable in ("XDG_RUNTIME_DIR", "XDG_STATE_HOME", "TMPDIR"):
            monkeypatch.setenv(variable, name)
        for variable in ("RUNTIME_DIRECTORY", "STATE_DIRECTORY", "NOTIFY_SOCKET"):
            monkeypatch.delenv(variable, raising=False)
        for variable in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"):
            monkeypatch.delenv(variable, raising=False)
        yield Path(name)


@pytest.fixture
def puppet():
    return Puppet()


@pytest.fixture
def daemon(puppet, folder):
    with serving(puppet, folder) as handle:
        yield handle
