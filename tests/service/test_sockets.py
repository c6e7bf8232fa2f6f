"""Who can reach a daemon's sockets, who finds them, and who may take them."""

import os
import socket
import subprocess
import sys

import pytest

from tests.mqtt.rig import free_port
from tests.service.rig import refusal, twlive
from tests.stream.rig import ANY_PORT, join, listener, meet, publisher, result, until
from twlive.config import file
from twlive.errors import UserError
from twlive.service.control import address
from twlive.service.control.server import ControlServer
from twlive.stream import Subscriber
from twlive.stream.endpoints import silence_advice
from twlive.stream.keys import create_keys, load_server_keys
from twlive.support import sockets

NOBODY = 65534


@pytest.fixture(autouse=True)
def port(folder, monkeypatch):
    """A machine of our own: its service's folder and config, and its usual port."""
    (folder / "service").mkdir()
    monkeypatch.setenv("TWLIVE_SERVICE_DIR", str(folder / "service"))
    monkeypatch.setattr(sockets, "SERVICE_CONFIG", folder / "config.toml")
    monkeypatch.setattr(file, "DEFAULT_FILE", folder / "config.toml")
    monkeypatch.setattr("twlive.stream.link.HEARD_S", 0.2)
    port = free_port()
    monkeypatch.setattr("twlive.stream.publisher.USUAL_TCP", f"tcp://127.0.0.1:{port}")
    return port


@pytest.fixture
def as_service(folder, monkeypatch):
    monkeypatch.setenv("RUNTIME_DIRECTORY", str(folder / "service"))


def hears(subscriber, source):
    return until(lambda: meet(source, subscriber).stream == source.origin.stream)


def can_connect(path, group):
    """Whether the user `nobody` can, as a member of `group`."""
    script = (
        "import os, socket, sys\n"
        f"os.setgroups([]), os.setgid({group}), os.setuid({NOBODY})\n"
        "print(os.strerror(socket.socket(socket.AF_UNIX).connect_ex(sys.argv[1])))"
    )
    said = subprocess.check_output([sys.executable, "-c", script, path], text=True).strip()
    return {"Success": True, "Permission denied": False}[said]


@pytest.mark.skipif(os.getuid() != 0, reason="only root can become a second user")
@pytest.mark.parametrize("source", ["walabot", "replay"])
@pytest.mark.parametrize("is_service", [True, False])
def test_another_user_cannot_open_the_default_stream(folder, request, source, is_service):
    folder.chmod(0o777)
    if is_service:
        request.getfixturevalue("as_service")
    with publisher(None, source=source) as stream:
        (endpoint,) = stream.endpoints
        assert not can_connect(sockets.ipc_path(endpoint), NOBODY)
        assert can_connect(sockets.ipc_path(endpoint), os.getgid()) == is_service


def test_a_user_outside_the_group_is_told_how_to_join(monkeypatch):
    assert "twlive run" in silence_advice("local")
    monkeypatch.setattr(sockets, "connect_error", lambda _: PermissionError())
    assert "usermod -aG twlive" in silence_advice("local")


def test_only_the_simulator_opens_a_port_too_and_only_a_free_one(port):
    with publisher(None, source="sim") as sim, listener(sim.endpoints[1], b"frame") as raw:
        assert sim.endpoints[1] == f"tcp://127.0.0.1:{port}"
        join(sim, raw)
    with socket.create_server(("127.0.0.1", port)), publisher(None, source="sim") as sim:
        assert sim.endpoints == [sim.endpoint]


def test_the_private_socket_is_served_without_keys_beside_a_named_one(folder):
    for name in ("pi", "clients/friend"):
        create_keys(folder / name)
    keys = load_server_keys(folder / "pi.key_secret", folder / "clients")
    with (
        publisher(ANY_PORT, source="walabot", keys=keys, also_private=True) as sensor,
        publisher(ANY_PORT, source="walabot", also_private=True) as second,
        Subscriber() as subscriber,
    ):
        hears(subscriber, sensor)
        assert second.endpoints == [second.endpoint]


def test_a_subscriber_finds_each_stream_but_keeps_to_a_real_sensor_once_it_has_one():
    with Subscriber() as subscriber:
        with publisher(None, source="sim") as sim:
            hears(subscriber, sim)
        with publisher(None, source="replay") as replay:
            hears(subscriber, replay)
            with publisher(None, source="walabot") as sensor:
                until(
                    lambda: replay.publish(result()) or meet(sensor, subscriber).source != "replay"
                )
                with Subscriber() as newcomer:
                    hears(newcomer, sensor)
            for _ in range(12):
                replay.publish(result())
                heard = subscriber.receive(0.05)
                assert heard is None or heard.source == "walabot"
            with publisher(None, source="walabot") as sensor:
                hears(subscriber, sensor)


@pytest.mark.parametrize("has_login", [(False, True), (True, False)])
def test_cron_and_a_login_find_each_others_daemons(folder, monkeypatch, has_login):
    (login := folder / str(os.getuid())).mkdir()
    monkeypatch.setattr(sockets, "LOGIN_FOLDERS", folder)
    daemons, commands = (str(login) * each for each in has_login)
    monkeypatch.setenv("XDG_RUNTIME_DIR", daemons)
    control = address.own_socket(None, is_real=True)
    with publisher(None, source="walabot") as sensor, ControlServer(control):
        monkeypatch.setenv("XDG_RUNTIME_DIR", commands)
        assert address.running_socket() == control
        with Subscriber() as subscriber:
            hears(subscriber, sensor)


def test_a_folder_that_others_can_write_to_is_not_searched():
    with publisher(None, source="walabot") as planted:
        sockets.ipc_path(planted.endpoint).parent.chmod(0o777)
        with Subscriber() as subscriber:
            for _ in range(5):
                planted.publish(result())
                assert subscriber.receive(0.05) is None


def test_a_service_that_simulates_takes_neither_of_the_sensors_sockets(folder, as_service):
    assert address.own_socket(None, is_real=True) == folder / "service/control.sock"
    assert address.own_socket(None, is_real=False) == folder / f"service/{os.getpid()}.sock"
    with publisher(None, source="replay"), publisher(None, source="walabot") as sensor:
        assert sensor.endpoint == f"ipc://{folder}/service/stream.sock"


def test_a_stopped_sensors_sockets_are_refused_to_all_else(folder, port):
    (folder / "config.toml").write_text(f"endpoint = 'tcp://0.0.0.0:{port}'")
    stream = f"ipc://{folder}/service/../service/stream.sock"
    for endpoint in (stream, f"tcp://127.0.0.1:{port}"):
        with pytest.raises(UserError, match="real sensor"):
            publisher(endpoint, source="replay")
    with pytest.raises(UserError, match="real sensor"):
        address.own_socket(f"ipc://{folder}/service/control.sock", is_real=False)
    assert "real sensor" in refusal(twlive("track", "--publish", stream))
    with publisher(None, source="sim") as sim:
        assert sim.endpoints == [sim.endpoint]


def test_another_source_borrows_the_sensors_settings_but_not_its_sockets_or_takes(folder):
    text = "endpoint = 'ipc://e'\ncontrol = 'ipc://c'\nrecord = '/takes/'\nrate_hz = 5\n"
    for name in ("config.toml", "trial.toml"):
        (folder / name).write_text(text)
    for source in ("sim", "take.mcap"):
        config = file.load_config(None, source=source)
        assert (config.endpoint, config.control, config.record) == (None, None, None)
        assert config.rate_hz == 5
    assert file.load_config(None).endpoint == "ipc://e"
    assert file.load_config(folder / "trial.toml", source="sim").endpoint == "ipc://e"
