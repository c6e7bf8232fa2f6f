import signal
import subprocess
import sys
import time

import pytest
import zmq.auth

from tests.stream.rig import (
    DEADLINE_S,
    TWLIVE,
    is_refused,
    meet,
    publisher,
    result,
    running,
    until,
)
from twlive.errors import UserError
from twlive.stream import Subscriber, load_client_keys
from twlive.stream.endpoints import is_local
from twlive.stream.keys import ServerKeys, create_keys, load_server_keys


@pytest.fixture
def keys(tmp_path):
    for name in ("pi", "clients/friend", "stranger"):
        create_keys(tmp_path / name)
    return tmp_path


@pytest.mark.parametrize(
    "host", ["*", "0.0.0.0", "[::]", "192.0.2.1", "eth0", "127.0.0.1.example", "0"]
)
def test_other_addresses_are_refused_without_keys(host, monkeypatch):
    monkeypatch.setattr("twlive.stream.publisher.bind", lambda *_: pytest.fail("it tried to bind"))
    with pytest.raises(UserError, match="twlive keygen"):
        publisher(f"tcp://{host}:*")


@pytest.mark.parametrize("host", ["127.0.0.1", "127.1.2.3", "[::1]", "localhost", "lo"])
def test_loopback_needs_no_keys(host):
    assert is_local(f"tcp://{host}:*")


def test_only_a_listed_client_hears_anything(keys):
    server = load_server_keys(keys / "pi.key_secret", keys / "clients")
    friend_keys = load_client_keys(keys / "clients/friend.key_secret", keys / "pi.key")
    stranger_keys = load_client_keys(keys / "stranger.key_secret", keys / "pi.key")
    with (
        publisher(keys=server) as source,
        Subscriber(source.endpoint, keys={source.endpoint: friend_keys}) as friend,
    ):
        assert meet(source, friend).sensor == "hall"
        assert not is_refused(source.endpoint, friend_keys)
        assert is_refused(source.endpoint) and is_refused(source.endpoint, stranger_keys)


def test_the_private_socket_needs_no_key_and_does_not_open_the_named_one(keys, monkeypatch):
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(keys))
    server = load_server_keys(keys / "pi.key_secret", keys / "clients")
    friend_keys = load_client_keys(keys / "clients/friend.key_secret", keys / "pi.key")
    stranger_keys = load_client_keys(keys / "stranger.key_secret", keys / "pi.key")
    with (
        publisher(keys=server, also_private=True) as source,
        Subscriber(source.endpoint, keys=friend_keys) as friend,
        Subscriber(source.endpoints[1]) as private,
    ):
        assert meet(source, private).sensor == meet(source, friend).sensor == "hall"
        assert is_refused(source.endpoint) and is_refused(source.endpoint, stranger_keys)


def test_a_subscriber_hears_again_once_a_mismatch_of_keys_is_fixed(keys, monkeypatch):
    monkeypatch.setattr("twlive.stream.link.RECONNECT_S", 0.3)
    listed = load_server_keys(keys / "pi.key_secret", keys / "clients")
    friend_keys = load_client_keys(keys / "clients/friend.key_secret", keys / "pi.key")
    endpoint = f"ipc://{keys}/s"
    with Subscriber(endpoint, keys=friend_keys) as friend:
        for wrong in (None, ServerKeys(listed.secret, frozenset())):
            with publisher(endpoint, keys=wrong) as source:
                hang_ups = source._socket.get_monitor_socket(zmq.EVENT_DISCONNECTED)
                deadline_s = time.monotonic() + DEADLINE_S
                while not hang_ups.poll(0):
                    source.publish(result())
                    heard = friend.receive(0.01)
                    assert heard is None or heard.stream != source.origin.stream
                    assert time.monotonic() < deadline_s
                source._socket.disable_monitor()
                hang_ups.close()
            with publisher(endpoint, keys=listed) as source:
                until(lambda s=source: meet(s, friend).stream == s.origin.stream)


def test_keygen_makes_a_private_standard_pair_and_never_overwrites(tmp_path):
    command = [TWLIVE, "keygen", "keys/pi.hall"]
    subprocess.run(command, cwd=tmp_path, check=True, umask=0)
    secret_file = tmp_path / "keys/pi.hall.key_secret"
    assert secret_file.stat().st_mode & 0o777 == 0o600
    public, secret = zmq.auth.load_certificate(secret_file)
    assert zmq.curve_public(secret) == public
    assert zmq.auth.load_certificate(tmp_path / "keys/pi.hall.key") == (public, None)

    again = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert again.returncode == 1
    assert "never overwrites" in again.stderr
    assert zmq.auth.load_certificate(secret_file) == (public, secret)


@pytest.mark.parametrize(
    ("secret", "clients", "message"),
    [
        ("pi.key", "clients", "only a public key"),
        ("absent", "clients", "cannot read"),
        ("clients", "clients", "cannot read"),
        ("pi.key_secret", "absent", "no client is allowed"),
    ],
)
def test_the_wrong_file_is_explained(keys, secret, clients, message):
    with pytest.raises(UserError, match=message):
        load_server_keys(keys / secret, keys / clients)


@pytest.mark.parametrize(
    "text", [b"", b"\xff\xfe", b"public-key", b'public-key = "abcde"', b"public-key = " + b"#" * 40]
)
def test_a_damaged_key_is_explained(keys, text):
    (keys / "clients/friend.key").write_bytes(text)
    with pytest.raises(UserError, match=r"friend\.key is not a CURVE key"):
        load_server_keys(keys / "pi.key_secret", keys / "clients")


def test_a_secret_that_everybody_can_read_is_refused(keys):
    (keys / "pi.key_secret").chmod(0o644)
    with pytest.raises(UserError, match="chmod 600"):
        load_server_keys(keys / "pi.key_secret", keys / "clients")


@pytest.mark.parametrize("name", ["clients", "pi.key/laptop"])
def test_a_key_needs_a_name_in_a_folder(keys, name):
    with pytest.raises(UserError, match="cannot name a key"):
        create_keys(keys / name)


def test_the_authenticator_is_asked_under_a_domain(keys):
    """ZeroMQ may let every client of a socket without one in, unasked."""
    server, domains = load_server_keys(keys / "pi.key_secret", keys / "clients"), []

    class Noting(ServerKeys):
        def callback(self, domain, key):
            domains.append(domain)
            return super().callback(domain, key)

    friend_keys = load_client_keys(keys / "clients/friend.key_secret", keys / "pi.key")
    with (
        publisher(keys=Noting(server.secret, server.clients)) as source,
        Subscriber(source.endpoint, keys=friend_keys) as friend,
    ):
        meet(source, friend)
    assert set(domains) == {"twlive"}


def test_only_a_remote_subscriber_that_falls_silent_is_dropped(keys, monkeypatch):
    """A stopped process is as silent as one that has lost power. It stays on loopback here."""

    def outlet(is_local, silence_ms):
        monkeypatch.setattr("twlive.stream.publisher.is_local", lambda _: is_local)
        monkeypatch.setattr("twlive.stream.publisher.SILENCE_MS", silence_ms)
        return publisher(keys=server)

    monkeypatch.setattr("twlive.stream.publisher.HEARTBEAT_MS", 50)
    script = (
        "import sys, twlive.stream as s\n"
        "keys = s.load_client_keys('clients/friend.key_secret', 'pi.key')\n"
        "for frame in s.Subscriber(*sys.argv[1:], keys=keys): pass"
    )
    server = load_server_keys(keys / "pi.key_secret", keys / "clients")
    with (
        outlet(is_local=True, silence_ms=100) as local,  # so it would be the first to go
        outlet(is_local=False, silence_ms=400) as remote,
        running(sys.executable, "-c", script, local.endpoint, remote.endpoint, cwd=keys) as process,
    ):
        until(lambda: local.wanted(("frame",)) and remote.wanted(("frame",)))
        process.send_signal(signal.SIGSTOP)
        until(lambda: remote.send(b"frame ") or not remote.wanted(("frame",)))
        assert local.wanted(("frame",))
        process.send_signal(signal.SIGCONT)
        until(lambda: remote.wanted(("frame",)))
