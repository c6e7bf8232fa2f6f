import signal
import tempfile

import pytest
from hypothesis import settings

# Under `nohup` the commands would inherit an ignored SIGHUP, and some tests end them with it.
signal.signal(signal.SIGHUP, signal.SIG_DFL)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _no_daemon_but_our_own():
    """No test finds a daemon that runs on this machine, and none of its subscribers finds ours."""
    with tempfile.TemporaryDirectory(prefix="tw") as name, pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_RUNTIME_DIR", name)
        patch.setenv("XDG_STATE_HOME", name)  # or the simulator would have a room that was drawn
        patch.setenv("TMPDIR", name)
        patch.setenv("TWLIVE_SERVICE_DIR", f"{name}/service")
        patch.delenv("RUNTIME_DIRECTORY", raising=False)
        yield
