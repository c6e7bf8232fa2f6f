"""The real `twlive mqtt` and a real broker, as Home Assistant sees them."""

import os
import signal
import socket
import ssl
import subprocess

import pytest

from tests.mqtt.rig import MOSQUITTO, Home, Mosquitto, Sensor, bridge
from tests.stream.rig import DEADLINE_S, SITTER, SOFA, UNPLACED, until
from twlive.mqtt.broker import tls_context
from twlive.result import ZoneCount

pytestmark = [pytest.mark.skipif(not MOSQUITTO, reason="needs mosquitto"), pytest.mark.slow]

BED = ZoneCount("bed", 0, False, "clear")
OCCUPIED = {"hall: Occupancy": "ON"}
UNAVAILABLE = {"hall: Occupancy": "unavailable"}


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path) as broker:
        yield broker


@pytest.fixture
def home(broker):
    with Home(broker) as home:
        yield home


@pytest.fixture
def sensor(tmp_path):
    scene = {"tracks": (SITTER._replace(breaths_per_minute=14.2),), "zones": (SOFA, BED)}
    with Sensor(f"ipc://{tmp_path}/s", **scene) as sensor:
        yield sensor


def test_people_and_zones_are_announced_and_followed(broker, home, sensor):
    with bridge(broker, "--endpoint", sensor.endpoint, "--id", "hall"):
        expected = {
            "hall: Occupancy": "ON",
            "hall: People count": "1",
            "hall: Breathing rate": "14",
            "hall: sofa occupancy": "ON",
            "hall: sofa people count": "1",
            "hall: sofa breathing rate": "14",
            "hall: bed occupancy": "OFF",
            "hall: bed people count": "0",
            "hall: bed breathing rate": "unknown",
            "hall: Activity": "still",
            "hall: sofa activity": "still",
            "hall: bed activity": "nobody",
            "hall: On the floor": "unknown",
            "hall: Posture": "unknown",
            "hall: Minutes since anyone moved": "0",
            "hall: sofa on the floor": "unknown",
            "hall: sofa posture": "unknown",
            "hall: sofa minutes since anyone moved": "0",
            "hall: bed on the floor": "OFF",
            "hall: bed posture": "nobody",
            "hall: bed minutes since anyone moved": "unknown",
            "hall: Problem": "OFF",
            "hall: Problem cause": "all is well",
        }
        home.until(expected)
        assert home.shown() == expected
        assert home.heard["twlive/hall/zone_sofa_occupancy"] == "ON"
        assert max(map(len, home.heard.values())) < 600  # so no image
        with Home(broker) as restarted:
            restarted.until(expected)
        states = {config["state_topic"] for config in home.configs()}
        assert restarted.retained == home.heard.keys() - states - {"twlive/hall/bridge"}

        before = len(home.history)
        home.say("twlive/hall/availability", "offline")  # the late will of an earlier bridge
        until(lambda: "unavailable" in {s.get("hall: Occupancy") for s in home.history[before:]})
        home.until(expected)

        sensor.scene = {"tracks": (UNPLACED,), "flags": ("range_only",)}
        home.until(OCCUPIED | {"hall: bed occupancy": "unknown", "hall: Breathing rate": "unknown"})
        sensor.scene = {"zones": (BED,), "flags": ("sensor_lost",), "occupancy": "unknown"}
        home.until({"hall: bed occupancy": "OFF", "hall: sofa occupancy": "unknown"})
        sensor.scene = {"zones": (BED,)}
        home.until({"hall: Occupancy": "OFF", "hall: sofa occupancy": None})


def test_on_the_floor_lasts_through_a_doubt_so_that_an_automation_can_time_it(broker, home, sensor):
    with bridge(broker, "--endpoint", sensor.endpoint):
        for minutes, (posture, state) in enumerate(
            [("on_floor", "ON"), (None, "ON"), ("standing", "OFF"), (None, "unknown")]
        ):
            sensor.scene = {"tracks": (SITTER._replace(posture=posture, still_s=60.0 * minutes),)}
            moved = {"hall: Minutes since anyone moved": str(minutes)}
            home.until({"hall: On the floor": state} | moved)


def test_every_loss_is_unavailable_and_never_clear(tmp_path, broker, home):
    endpoint = f"ipc://{tmp_path}/s"
    with bridge(broker, "--endpoint", endpoint) as process:
        with Sensor(endpoint, tracks=(SITTER,)) as sensor:
            home.until(OCCUPIED)
            sensor.status = {"state": "no_sensor", "cause": "it was unplugged."}
            cause = "its daemon says no_sensor: it was unplugged."
            home.until(UNAVAILABLE | {"hall: Problem": "ON", "hall: Problem cause": cause})
            sensor.status = None
            home.until(OCCUPIED)
        home.until(UNAVAILABLE)  # the daemon went without a word
        with Sensor(endpoint, occupancy="unknown") as sensor:
            home.until({"hall: Occupancy": "unknown", "hall: People count": "unknown"})
            sensor.scene = {"tracks": (SITTER,)}
            home.until(OCCUPIED)
            process.kill()
            home.until(UNAVAILABLE)
        assert "it was unplugged" in process.stderr.read()
    states = {
        state
        for shown in home.history
        for name, state in shown.items()
        if "Problem" not in name and "Minutes" not in name
    }
    assert not states & {"OFF", "0", "nobody"}


def test_a_replay_or_a_simulation_is_a_device_of_its_own(tmp_path, broker, home):
    endpoint = f"ipc://{tmp_path}/s"
    with bridge(broker, "--endpoint", endpoint, "--id", "hall"):
        with Sensor(endpoint, zones=(BED,)):
            home.until({"hall: Occupancy": "OFF", "hall: bed occupancy": "OFF"})
        for source, name in (("replay", "hall (replay)"), ("sim", "hall (simulated)")):
            with Sensor(endpoint, source=source, tracks=(SITTER,)):
                gone = {"hall: bed occupancy": "unavailable", "hall: Problem": "ON"}
                home.until({f"{name}: Occupancy": "ON"} | UNAVAILABLE | gone)
    assert "ON" not in {shown.get("hall: Occupancy") for shown in home.history}
    assert len({config["device"]["identifiers"][0] for config in home.configs()}) == 3


def test_of_two_bridges_with_one_id_the_newer_names_the_cause_and_leaves(
    tmp_path, broker, home, sensor
):
    with (
        Sensor(f"ipc://{tmp_path}/clone") as clone,
        bridge(broker, "--endpoint", sensor.endpoint, "--id", "hall") as older,
    ):
        home.until(OCCUPIED | {"hall: bed occupancy": "OFF"})
        before = len(home.history)
        with bridge(broker, "--endpoint", clone.endpoint, "--id", "hall") as newer:
            assert newer.wait(DEADLINE_S) == 1
            assert "its own --id" in newer.stderr.read()
        assert any("another bridge" in line for line in older.stderr)
        assert older.poll() is None
        assert {shown["hall: Occupancy"] for shown in home.history[before:]} == {"ON"}
    assert "already connected" not in broker.log()


def test_a_restart_keeps_the_entities_and_removes_a_zone_that_has_gone(broker, home, sensor):
    for zones, bed in (((SOFA, BED), "OFF"), ((SOFA,), None)):
        sensor.scene = sensor.scene | {"zones": zones}
        with bridge(broker, "--endpoint", sensor.endpoint) as process:
            home.until(OCCUPIED | {"hall: bed occupancy": bed})
            process.send_signal(signal.SIGTERM)
            assert process.wait(DEADLINE_S) == 0
        home.until(UNAVAILABLE)
    until(lambda: len(home.configs()) == 16)


def test_an_unreadable_room_is_a_problem_and_deletes_no_zone(broker, home, sensor):
    with bridge(broker, "--endpoint", sensor.endpoint):
        home.until({"hall: bed occupancy": "OFF"})
    home.until(UNAVAILABLE)
    sensor.scene = {"flags": ("room_unreadable",), "tracks": (UNPLACED,)}
    sensor.faults = ["room.toml has a typo."]
    with bridge(broker, "--endpoint", sensor.endpoint):
        problem = {"hall: Problem": "ON", "hall: Problem cause": sensor.faults[0]}
        home.until(OCCUPIED | problem | {"hall: bed occupancy": "unknown"})


def test_it_waits_for_a_broker_and_announces_again_to_one_that_forgot(tmp_path, sensor):
    broker = Mosquitto(tmp_path)
    with bridge(broker, "--endpoint", sensor.endpoint) as process:
        assert "cannot reach the broker" in process.stderr.readline()
        for _ in range(2):
            with broker, Home(broker) as home:
                home.until(OCCUPIED)


def test_odd_and_shared_names_stay_text_and_apart(tmp_path, broker, home):
    name, zones = "a/+/#\0{{ 1 }}", ["#", "+", "Küche/1", "küche 1", ""]
    scene = {"zones": [ZoneCount(zone, i, True, "occupied") for i, zone in enumerate(zones, 1)]}
    with (
        Sensor(f"ipc://{tmp_path}/1", name, tracks=(SITTER,), **scene) as one,
        Sensor(f"ipc://{tmp_path}/2", name) as two,
        bridge(broker, "--endpoint", one.endpoint, "--endpoint", two.endpoint),
    ):
        first, second = (f"{name} at {sensor.endpoint}" for sensor in (one, two))
        home.until({f"{first}: Occupancy": "ON", f"{second}: Occupancy": "OFF"})
        home.until({f"{first}: {zone} people count": str(i) for i, zone in enumerate(zones, 1)})
    assert len({config["unique_id"] for config in home.configs()}) == 7 * (2 + len(zones)) + 2 * 2
    assert all(topic.count("/") in (2, 4) for topic in home.heard)


def refusal(broker, *arguments, **options):
    with bridge(broker, *arguments, **options) as process:
        assert process.wait(DEADLINE_S) == 1
        (line,) = process.stderr.readlines()
    return line


def test_a_password_comes_from_a_file_or_the_environment(tmp_path, sensor):
    password, users = "sé cret $1", tmp_path / "users"
    subprocess.run(["mosquitto_passwd", "-b", "-c", users, "pi", password], check=True)
    (tmp_path / "password").write_text(f"{password}\r\n", encoding="utf-8")
    login = "--endpoint", sensor.endpoint, "--username", "pi"
    with Mosquitto(tmp_path, f"password_file {users}") as broker, Home(broker) as home:
        for arguments, variable in ((["--password-file=password"], "wrong"), ([], password)):
            environment = os.environ | {"TWLIVE_MQTT_PASSWORD": variable}
            with bridge(broker, *login, *arguments, cwd=tmp_path, env=environment):
                home.until(OCCUPIED)
            home.until(UNAVAILABLE)
        line = refusal(broker, *login, env=os.environ | {"TWLIVE_MQTT_PASSWORD": "mistyped"})
    assert "Not authorized" in line and "mistyped" not in line


def certificate(stem, address):
    """Signed by itself. Gives it alone, and with its key."""
    public, key, both = (stem.with_suffix(suffix) for suffix in (".crt", ".key", ".pem"))
    command = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "ed25519",
        "-nodes",
        "-subj",
        f"/CN={stem.name}",
    ]
    command += ["-addext", f"subjectAltName=IP:{address}", "-keyout", key, "-out", public]
    subprocess.run(command, check=True, capture_output=True)
    both.write_text(public.read_text() + key.read_text())
    return public, both


def test_tls_checks_both_ends(tmp_path, sensor):
    authority, own = certificate(tmp_path / "broker", "127.0.0.1")
    client, client_pem = certificate(tmp_path / "pi", "127.0.0.1")
    settings = f"certfile {own}\nkeyfile {own}\ncafile {client}\n"
    settings += "require_certificate true\nuse_identity_as_username true"
    source = "--endpoint", sensor.endpoint
    with Mosquitto(tmp_path, settings) as broker, Home(broker) as home:
        assert "cannot trust" in refusal(broker, *source, "--tls")
        with bridge(broker, *source) as process:
            assert "--tls" in process.stderr.readline()
        assert not home.heard
        with bridge(broker, *source, "--ca-file", authority, "--client-cert", client_pem):
            home.until(OCCUPIED)


def test_beyond_loopback_nothing_is_sent_in_clear_unless_asked(broker, home, sensor):
    """127.1 reaches our own broker, but the bridge knows it only as some host's name."""
    source = "--endpoint", sensor.endpoint
    assert "--no-tls" in refusal(broker, *source, host="127.1")
    assert not home.heard
    with bridge(broker, *source, "--no-tls", host="127.1"):
        home.until(OCCUPIED)


def test_a_home_authority_is_trusted_under_the_strict_defaults_of_python_3_13(
    tmp_path, monkeypatch
):
    """Made as mosquitto's manual has it: no key usage, and the host only as the common name."""
    new_key = "-newkey ed25519 -nodes"
    for words in (
        f"req -new -x509 -extensions v3_ca {new_key} -subj /CN=home -keyout ca.key -out ca.crt",
        f"req -new {new_key} -subj /CN=localhost -keyout server.key -out server.csr",
        "x509 -req -in server.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out server.crt",
    ):
        subprocess.run(["openssl", *words.split()], cwd=tmp_path, check=True, capture_output=True)
    default = ssl.create_default_context

    def strict(cafile):
        context = default(cafile=cafile)
        context.verify_flags |= ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
        return context

    def shake_hands(context):
        with socket.create_connection(("127.0.0.1", broker.port)) as link:
            context.wrap_socket(link, server_hostname="localhost").close()

    monkeypatch.setattr(ssl, "create_default_context", strict)
    with Mosquitto(
        tmp_path, f"certfile {tmp_path}/server.crt\nkeyfile {tmp_path}/server.key"
    ) as broker:
        with pytest.raises(ssl.SSLCertVerificationError):
            shake_hands(strict(tmp_path / "ca.crt"))
        shake_hands(tls_context(tmp_path / "ca.crt", None))


def test_a_trusted_certificate_for_another_host_is_refused(tmp_path, sensor):
    authority, own = certificate(tmp_path / "broker", "127.0.0.2")
    with Mosquitto(tmp_path, f"certfile {own}\nkeyfile {own}\nallow_anonymous true") as broker:
        assert "mismatch" in refusal(broker, "--endpoint", sensor.endpoint, "--ca-file", authority)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--id", "a/b"], "cannot be an id"),
        (["--id", "a", "--id", "b"], "for each --endpoint"),
        (["--no-tls", "--ca-file", "ca"], "are for TLS"),
        (["--ca-file", "absent"], "cannot use absent"),
        (["--password-file", "absent", "--username", "pi"], "absent: No such file"),
    ],
)
def test_a_mistake_gets_one_line(broker, sensor, tmp_path, arguments, words):
    assert words in refusal(broker, "--endpoint", sensor.endpoint, *arguments, cwd=tmp_path)
