"""The real daemon, in a thread over a sensor that the test directs, or as a process of its own."""

import queue
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from tests.hardware.waiting import PATIENCE_S, wait_until
from twlive.config.settings import Config
from twlive.errors import UserError
from twlive.pipeline import Setup
from twlive.sensor.frame import Frame
from twlive.service import daemon
from twlive.service.control.client import ask
from twlive.simulation.radar import Radar
from twlive.simulation.scenes import Scene
from twlive.stream import FrameMessage, Subscriber

TWLIVE = str(Path(sys.executable).with_name("twlive"))


class Puppet:
    """Gives a frame every 5 ms, stamped `period_s` apart, so that minutes pass in seconds."""

    kind = "walabot"

    def __init__(self, radar=None, period_s=0.2):
        self.radar = radar or Radar(Scene())
        self.period_s = period_s
        self.bodies = ()
        self.present = True
        self.spoil = queue.SimpleQueue()
        """Functions, each applied to the tones of one coming frame."""
        self.script = queue.SimpleQueue()
        self.script.put(Setup(self.radar.sensor))
        self.seq = 0

    def read(self, timeout_s):
        time.sleep(0.005)  # a sensor's pace, and no wait for anything
        if not self.script.empty():
            return self.script.get()
        self.seq += 1
        if not self.present:
            return None
        time_s = self.seq * self.period_s
        tones = self.radar.tones(time_s, self.bodies)
        if not self.spoil.empty():
            tones = self.spoil.get()(tones)
        return Frame(self.seq, round(1e9 * time_s), round(1e9 * time_s), tones)

    def status(self):
        return {}

    def close(self):
        pass


class Handle:
    """What a user has of a daemon: its two sockets."""

    def __init__(self, folder):
        self.endpoint = f"ipc://{folder}/pub"
        self.control = folder / "control"

    def status(self):
        return ask(self.control, {"command": "status"})

    def wait_for(self, **expected):
        def holds():
            try:
                return expected.items() <= self.status().items()
            except UserError:
                return False

        wait_until(holds, f"the status {expected}")

    def wait_frames(self, count):
        enough = self.status()["frames"] + count
        wait_until(lambda: self.status()["frames"] >= enough, f"{count} more frames")

    def fresh_frame(self):
        self.wait_frames(2)
        with Subscriber(self.endpoint, timeout_s=PATIENCE_S) as subscriber:
            return next(iter(subscriber))

    @contextmanager
    def listening(self):
        """A list that gathers every message until the block ends."""
        messages, done = [], threading.Event()

        def listen():
            with Subscriber(self.endpoint) as subscriber:
                while not done.is_set():
                    if message := subscriber.receive(0.05):
                        messages.append(message)

        with ThreadPoolExecutor(1) as pool:
            listener = pool.submit(listen)
            try:
                wait_until(lambda: messages, "a first message")
                yield messages
            finally:
                done.set()
            listener.result()

    def command(self, *arguments):
        return twlive(*arguments, "--control", f"ipc://{self.control}")


def frames_of(messages):
    return [message for message in messages if isinstance(message, FrameMessage)]


@contextmanager
def serving(puppet, folder, **settings):
    handle, stop = Handle(folder), threading.Event()
    places = {"endpoint": handle.endpoint, "control": f"ipc://{handle.control}"}
    config = Config(state_dir=folder / "state", **places, **({"name": "hall"} | settings))
    with (
        mock.patch.object(daemon, "open_source", return_value=puppet),
        ThreadPoolExecutor(1) as pool,
    ):
        running = pool.submit(daemon.run_daemon, config, stop)
        try:
            wait_until(lambda: running.done() or _has_begun(handle), "the daemon to start")
            if running.done() or not handle.control.exists():
                running.result()
            yield handle
        finally:
            stop.set()
            running.result()


def _has_begun(handle):
    try:
        return handle.status()["state"] != "starting"
    except UserError:
        return False


def twlive(*arguments, **options):
    return subprocess.run(
        [TWLIVE, *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
        **options,
    )


@contextmanager
def process(*arguments, **options):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([TWLIVE, *map(str, arguments)], text=True, **pipes, **options) as child:
        try:
            yield child
        finally:
            child.kill()


def refusal(outcome):
    """The one message of a command that failed as it should."""
    assert outcome.returncode == 1, outcome.stderr
    assert "Traceback" not in outcome.stderr
    return outcome.stderr.splitlines()[-1]
