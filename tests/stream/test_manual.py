"""The subscribers in the docs run as printed, and the protocol's page leaves nothing out."""

import math
import re
import subprocess
import sys
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import get_args

import msgpack
import numpy as np
import pytest

import twlive
from tests.stream.rig import SITTER, SOFA, TWLIVE, hear, listener, publisher, result, running
from twlive.ranging import faults
from twlive.sensor.frame import SIMULATED
from twlive.service import health
from twlive.simulation import Person, Scene, random_wall, simulate
from twlive.stream.messages import Origin, pack_result

ROOT = Path(__file__).parents[2]
DOCUMENTED = {
    word
    for line in (ROOT / "docs/protocol.md").read_text().splitlines()
    if line.startswith("|")
    for cell in line.split("|")[1:3]
    for word in re.findall(r"`(\w+)`", cell)
}


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sim")
    (folder / "config.toml").write_text('source = "sim"\nstate_dir = "state"\n')
    endpoint = f"ipc://{folder}/s"
    options = f"--config={folder}/config.toml", f"--control=ipc://{folder}/c"
    with running(TWLIVE, "run", f"--endpoint={endpoint}", *options, limit_s=3600) as process:
        with listener(endpoint, b"frame") as sub:
            while not sub.poll(100):  # it may have to compile
                assert process.poll() is None
        yield endpoint


def subscribers(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    return [block for block in blocks if "sys.argv" in block and "ubscribe" in block]


# released.md holds the examples of the first release. They must run unchanged, so never edit it.
PAGES = ("README.md", "docs/protocol.md", "tests/stream/released.md")


@pytest.mark.slow
@pytest.mark.parametrize(
    "script",
    [
        pytest.param(script, id=f"{page}-{number}")
        for page in PAGES
        for number, script in enumerate(subscribers(page))
    ],
)
def test_each_python_subscriber_finds_the_simulated_person(daemon, script):
    z_pattern = r"(?:z|'z_m':) ([\d.]+)"
    with running(sys.executable, "-u", "-c", script, daemon) as process:
        printed = "".join(process.stdout.readline() for _ in range(10))
    assert any(1.3 < float(z_m) < 3.5 for z_m in re.findall(z_pattern, printed)), printed


def test_the_c_subscriber_reads_what_was_sent(tmp_path):
    program = tmp_path / "subscriber"
    source_file = ROOT / "docs/subscriber.c"
    subprocess.run(["cc", "-Wall", "-Werror", source_file, "-o", program, "-lzmq"], check=True)
    with (
        publisher(sensor="a name longer than a short msgpack string", lossless=True) as source,
        running(program, source.endpoint, "2") as process,
    ):
        source.publish(result(70_000, flags=("no_model", "motion_only")))
        source.publish(result(3, targets=()))
        assert process.stdout.read().splitlines() == [
            "frame 70000: 40.0 at azimuth -45, elevation -20; target at x 0.50, z 2.00",
            "frame 3: 40.0 at azimuth -45, elevation -20",
        ]


def test_the_example_tracker_follows_a_walker_from_points_alone():
    script = ROOT / "docs/tracker.py"
    assert len(script.read_text().splitlines()) < 60
    walker = Person(((-1.2, 1.6), (1.0, 3.2)))
    take = simulate(Scene((walker,), random_wall("wood")), seconds=6)
    results, errors_m = list(twlive.process(take)), []
    with (
        publisher(lossless=True) as source,
        running(sys.executable, script, source.endpoint) as process,
    ):
        for each in results:
            source.publish(each)
        source.publish(replace(result(999), mono_ns=10**12))  # something strong, to end on
        for line in takewhile(lambda line: "frame 999" not in line, process.stdout):
            seq, x_m, z_m = map(float, re.findall(r"-?[\d.]+", line))
            (truth,) = take.people[int(seq)]
            errors_m.append(math.hypot(x_m - truth.x_m, z_m - truth.z_m))
    assert len(errors_m) > 0.9 * len(results) and np.percentile(errors_m, 95) < 0.3


@pytest.mark.slow
def test_every_topic_and_field_is_documented(daemon):
    with listener(daemon, b"status") as sub:
        names = set(hear(sub)[1])
    for message in pack_result(
        result(tracks=(SITTER,), zones=(SOFA,)), Origin("hall", "sim"), stages={"a": {}}
    ):
        topic, _, body = message.partition(b" ")
        fields = msgpack.unpackb(body)
        names |= {topic.decode(), *fields}
        for kind in ("targets", "tracks", "zones"):
            names |= set(fields.get(kind, [{}])[0])
    assert names - DOCUMENTED == set()


def test_every_state_and_flag_is_documented():
    flags = {*faults.FLAGS, SIMULATED}
    assert {*get_args(health.State), *flags} - DOCUMENTED == set()
