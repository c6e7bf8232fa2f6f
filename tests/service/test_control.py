import contextlib
import json
import socket
import stat
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.hardware.waiting import PATIENCE_S, wait_until
from tests.service.rig import TWLIVE, Puppet, refusal, serving, twlive
from twlive.calibration import file
from twlive.calibration.state import Calibration
from twlive.errors import UserError
from twlive.pipeline import Pipeline, Setup
from twlive.sensor.description import WALABOT_PRO
from twlive.service.control import address, feed, requests, server
from twlive.service.control.client import ask, converse
from twlive.service.control.server import ControlServer
from twlive.stream import Subscriber


def connect(path):
    link = socket.socket(socket.AF_UNIX)
    link.connect(str(path))
    link.settimeout(PATIENCE_S)
    return link


def send(path, data):
    """The first reply, or None if the daemon only hangs up."""
    with connect(path) as link, link.makefile("rb") as stream:
        with contextlib.suppress(ConnectionError):
            link.sendall(data)
            link.shutdown(socket.SHUT_WR)
        with contextlib.suppress(ConnectionError):
            return json.loads(stream.readline() or "null")


def test_only_the_user_and_group_can_open_the_socket(daemon):
    assert stat.S_IMODE(daemon.control.stat().st_mode) == 0o660


def test_status_for_people_and_as_json_without_numba(daemon):
    lines = daemon.command("status").stdout.splitlines()
    assert lines[0].split() == ["state", "no_background"]
    assert "twlive calibrate" in lines[1]

    command = [TWLIVE, "status", "--json", "--control", f"ipc://{daemon.control}"]
    outcome = subprocess.run(
        [sys.executable, "-X", "importtime", *command], capture_output=True, text=True, check=True
    )
    assert json.loads(outcome.stdout)["sensor"] == "hall"
    assert "typer" in outcome.stderr
    assert "numba" not in outcome.stderr


def test_status_finds_the_socket_that_a_config_names(daemon, folder):
    (folder / "c.toml").write_text(f"control = 'ipc://{daemon.control}'")
    assert "hall" in twlive("status", "--config", folder / "c.toml").stdout


def test_status_without_a_daemon_says_how_to_start_one(folder):
    assert "twlive run" in refusal(twlive("status", "--control", f"ipc://{folder}/none"))


@pytest.mark.parametrize(
    "endpoint", ["tcp://127.0.0.1:1", "ipc://", "ipc://@x", "ipc://" + "x" * 200]
)
def test_a_control_endpoint_is_a_local_file(endpoint):
    with pytest.raises(UserError):
        address.parse(endpoint)


def test_a_live_socket_or_a_file_is_never_replaced_but_a_dead_socket_is(daemon, folder):
    (folder / "notes").write_text("mine")
    for path in (daemon.control, folder / "notes", folder / "no" / "folder"):
        with pytest.raises(UserError, match=path.name):
            ControlServer(path)
    assert daemon.status()["frames"] > 0
    assert (folder / "notes").read_text() == "mine"

    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(folder / "dead"))
    with ControlServer(folder / "dead"):
        connect(folder / "dead").close()
    assert not (folder / "dead").exists()


def test_a_socket_folder_that_others_can_write_to_is_not_used(folder):
    address.own_socket(None, is_real=True).parent.chmod(0o777)
    with pytest.raises(UserError, match="not a private folder"):
        address.own_socket(None, is_real=True)


def test_stuck_clients_stall_neither_the_stream_nor_other_clients(daemon, monkeypatch):
    monkeypatch.setattr(feed, "MAX_BACKLOG", 20)
    with contextlib.ExitStack() as clients:
        for words in (b"", b'{"command": "sta', b'{"command": "model", "size": 1000}\n'):
            clients.enter_context(connect(daemon.control)).sendall(words)
        deaf = clients.enter_context(connect(daemon.control))
        deaf.sendall(b'{"command": "feed", "purpose": "record"}\n')
        daemon.wait_for(recording=True)
        daemon.wait_frames(feed.MAX_BACKLOG + 50)
        assert daemon.status()["drops"] == 0
    daemon.wait_for(recording=False)


def test_a_daemon_that_stops_first_states_what_a_stalled_recorder_loses(folder, caplog):
    with contextlib.ExitStack() as stack:
        with serving(Puppet(), folder) as daemon:
            statuses = stack.enter_context(Subscriber(daemon.endpoint, topics=()))
            stalled = stack.enter_context(connect(daemon.control))
            stalled.sendall(b'{"command": "feed", "purpose": "record"}\n')
            daemon.wait_for(recording=True)
            daemon.wait_frames(40)
        while (last := statuses.receive(PATIENCE_S)).state != "stopped":
            pass
    assert 30 <= last.fields["unrecorded"] < last.fields["frames"]
    assert f"has lost {last.fields['unrecorded']} frames" in caplog.text


def test_a_silent_client_is_dropped(daemon, monkeypatch):
    monkeypatch.setattr(server, "REQUEST_TIMEOUT_S", 0.05)
    with connect(daemon.control) as link:
        assert link.recv(1) == b""


def test_feeds_are_limited(daemon):
    request = {"command": "feed", "purpose": "record"}
    with contextlib.ExitStack() as clients:
        for _ in range(requests.MAX_FEEDS):
            next(clients.enter_context(contextlib.closing(converse(daemon.control, request))))
        with pytest.raises(UserError, match="already under way"):
            ask(daemon.control, request)


_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=9),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner),
    max_leaves=4,
)
_HEADERS = st.fixed_dictionaries(
    {"command": st.sampled_from(["status", "feed", "calibration", "model"]) | _JSON},
    optional={
        "size": st.sampled_from([0, 5, -1, 1 << 26, 1 << 40, 1e3, True]) | _JSON,
        "purpose": st.just("record") | _JSON,
        "name": st.sampled_from(["shipped", "../model"]) | _JSON,
    },
)
_REQUESTS = st.one_of(
    st.tuples(_HEADERS | _JSON, st.binary()).map(
        lambda r: json.dumps(r[0]).encode() + b"\n" + r[1]
    ),
    st.binary(),
    st.sampled_from([b"[" * 60_000 + b"\n", b"9" * 60_000 + b"\n", b"x" * 5_000_000]),
)


@pytest.fixture
def traced():
    """Outlives the daemon: CPython crashes if tracing stops while a kernel allocates."""
    Pipeline(Setup(WALABOT_PRO))  # Loading the kernels is slow under tracing.
    tracemalloc.start()
    yield
    tracemalloc.stop()


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.slow
def test_no_request_harms_the_daemon(traced, daemon):
    threads = threading.active_count()

    @settings(max_examples=250, suppress_health_check=[HealthCheck.too_slow])
    @given(_REQUESTS)
    def attempt(request):
        reply = send(daemon.control, request)
        assert reply is None or {"error", "sensor", "model"} & set(reply)

    tracemalloc.reset_peak()
    attempt()
    assert tracemalloc.get_traced_memory()[1] < 30e6
    wait_until(lambda: threading.active_count() <= threads, "the clients' threads to end")
    daemon.wait_frames(5)
    assert daemon.status()["last_error"] is None


@pytest.mark.parametrize("level", [1e-44, 1e-20, 3e38])
@pytest.mark.parametrize("part", ["background", "correction"])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_no_calibration_keeps_the_daemon_from_answering_or_starting_again(folder, part, level):
    absurd = np.full((40, 137), level, np.complex64)
    absurd[3] = 0
    content = file.dumps(file.SavedCalibration(WALABOT_PRO, Calibration(**{part: absurd})))
    with serving(Puppet(), folder) as daemon:
        ask(daemon.control, {"command": "calibration"}, content)
    with serving(puppet := Puppet(), folder) as daemon:
        wait_until(lambda: puppet.seq > 5, "a few frames")
        assert daemon.status()["cause"]
