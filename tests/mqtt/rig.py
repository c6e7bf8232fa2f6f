"""A real mosquitto, a sensor that keeps publishing, and what Home Assistant would show."""

import getpass
import json
import os
import re
import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.stream.rig import DEADLINE_S, TWLIVE, publisher, result, running, until

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
DISCOVERY_TOPIC = re.compile(r"homeassistant/(sensor|binary_sensor)/[\w-]+/[\w-]+/config", re.ASCII)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as sock:
        return sock.getsockname()[1]


class Mosquitto:
    """It listens at `port` with `settings`, and at `open_port` for anyone."""

    def __init__(self, folder, settings="allow_anonymous true"):
        self.port, self.open_port = free_port(), free_port()
        self._config, self._log = folder / "mosquitto.conf", folder / "mosquitto.log"
        self._config.write_text(
            f"user {getpass.getuser()}\nper_listener_settings true\nlog_dest file {self._log}\n"
            f"listener {self.port} 127.0.0.1\n{settings}\n"
            f"listener {self.open_port} 127.0.0.1\nallow_anonymous true\n"
        )

    def log(self):
        return self._log.read_text()

    def __enter__(self):
        self._log.write_text("")
        self._process = subprocess.Popen([MOSQUITTO, "-c", self._config])
        until(lambda: " running" in self._log.read_text() or self._process.poll() is not None)
        assert self._process.poll() is None, self._log.read_text()
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()


class Home:
    """Follows the rules of Home Assistant's MQTT sensors, with their default payloads."""

    def __init__(self, broker):
        self.heard, self.retained, self.history = {}, set(), []
        self._lock = threading.RLock()
        self._client = Client(CallbackAPIVersion.VERSION2)
        self._client.on_connect = lambda client, *_: client.subscribe("#")
        self._client.on_message = self._hear
        self._client.connect("127.0.0.1", broker.open_port)

    def _hear(self, _, __, message):
        with self._lock:
            self.heard[message.topic] = message.payload.decode()
            if message.retain:
                self.retained.add(message.topic)
            self.history.append(self.shown())

    def say(self, topic, payload):
        self._client.publish(topic, payload, retain=True)

    def configs(self):
        with self._lock:
            topics = [t for t in self.heard if DISCOVERY_TOPIC.fullmatch(t) and self.heard[t]]
            return [json.loads(self.heard[topic]) for topic in topics]

    def shown(self):
        """Each entity's state, by its device's name and its own."""
        with self._lock:
            return {f"{c['device']['name']}: {c['name']}": self._state(c) for c in self.configs()}

    def _state(self, config):
        if (topic := config.get("availability_topic")) and self.heard.get(topic) != "online":
            return "unavailable"
        state = self.heard.get(config["state_topic"], "None")
        return "unknown" if state == "None" else state

    def until(self, states):
        """A state of None is an entity that must not exist."""
        until(lambda: all(self.shown().get(name) == state for name, state in states.items()))

    def __enter__(self):
        self._client.loop_start()
        return self

    def __exit__(self, *_):
        self._client.disconnect()
        self._client.loop_stop()


class Sensor:
    """Publishes `scene` and `faults` again and again, or else `status`."""

    def __init__(self, endpoint, name="hall", source="walabot", **scene):
        self.endpoint, self.scene, self.status = endpoint, scene, None
        self.faults = []
        self._origin, self._stop = (name, source), threading.Event()
        self._thread = threading.Thread(target=self._run)

    def _run(self):
        seq = 0
        with publisher(self.endpoint, *self._origin) as source:
            while not self._stop.wait(0.02):
                if status := self.status:
                    source.publish_status(status)
                else:
                    source.publish(result(seq := seq + 1, **self.scene))
                    source.publish_status({"state": "running", "faults": self.faults})

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join(DEADLINE_S)


@contextmanager
def bridge(broker, *arguments, host="127.0.0.1", **options):
    address = f"--broker={host}:{broker.port}"
    with running(TWLIVE, "mqtt", address, *arguments, stderr=subprocess.PIPE, **options) as process:
        yield process
