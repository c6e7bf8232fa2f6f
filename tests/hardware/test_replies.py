"""Whatever a worker says, the daemon's side of the pipe gives events and never an exception."""

import json
import resource
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.hardware.waiting import PATIENCE_S
from twlive.ranging.tones import to_signals
from twlive.sensor.antennas import PRO_PAIRS
from twlive.sensor.description import WALABOT_PRO
from twlive.sensor.frame import Frame
from twlive.sources.protocol import Outage
from twlive.sources.walabot.launch import Launch
from twlive.sources.walabot.source import WalabotSource

# Takes the interpreter's place: fills the shared memory, sends a script of packets, and exits.
IMPOSTOR = f"""#!{sys.executable} -IS
import json, os, sys
settings, script = json.loads(sys.argv[-1]), sys.argv[0]
for slot in (0, 1):
    os.pwrite(settings["memory"], open(f"{{script}}.{{slot}}", "rb").read(), slot << 24)
for line in open(script + ".packets"):
    os.write(settings["channel"], bytes.fromhex(line))
"""

LOADED = {"kind": "loaded", "generation": "1.0", "binding": "", "library": ""}
STARTED = {"kind": "started", "version": "", "pairs": PRO_PAIRS}
CAPTURED = {"kind": "captured", "begun_ns": 1, "ended_ns": 2, "read_ns": 3, "lengths": [8192] * 40}
FAILED = {"kind": "failed", "step": "Trigger", "text": "", "code": 1, "extended": 2}
SESSION = [LOADED, STARTED, CAPTURED, CAPTURED, CAPTURED, FAILED]

numbers = st.sampled_from([-1, 0, 1, 15, 16, 19, 8191, 8193, 51_150, 2**31, 2**63, 10**400])
values = st.one_of(
    numbers,
    st.floats(),
    st.none(),
    st.text(),
    st.sampled_from(["\x1b[2J\n", "x" * 20_000, "Init", "import", "captured", "failed"]),
    st.builds(lambda number, count: [number] * count, numbers, st.sampled_from([0, 1, 40, 900])),
    st.lists(st.tuples(numbers, numbers), max_size=50),
)
raw_packets = st.binary(min_size=1) | st.sampled_from([b"[" * 16_000, b"{}", b'"\\ud800"'])


@st.composite
def sessions(draw):
    packets = [json.dumps(reply).encode() for reply in SESSION]
    for _ in range(draw(st.integers(1, 3))):
        reply = draw(st.sampled_from(SESSION))
        field = draw(st.sampled_from(sorted(reply, reverse=True)))
        changed = json.dumps({**reply, field: draw(values)}).encode()
        if draw(st.integers(0, 3)):
            packets[SESSION.index(reply) + draw(st.integers(0, 2 * (reply is CAPTURED)))] = changed
        else:
            packets[draw(st.integers(0, 5))] = draw(raw_packets | st.sampled_from(packets))
    return packets


def hear(impostor, packets, scale=1.0):
    rng = np.random.default_rng(0)
    for slot in (0, 1):
        signals = to_signals(WALABOT_PRO, rng.normal(size=(40, 137)) + 0j)
        with np.errstate(all="ignore"):
            np.append(WALABOT_PRO.time_s, signals * scale).tofile(f"{impostor}.{slot}")
    Path(f"{impostor}.packets").write_text("".join(f"{packet.hex()}\n" for packet in packets))
    events = []
    with closing(WalabotSource(Launch(python=str(impostor)))) as source:
        while not (events and isinstance(events[-1], Outage)):
            events.append(source.read(PATIENCE_S))
        assert np.isfinite(list(source.status().values())).all()
    return events


def fuzz(impostor, examples):
    impostor.write_text(IMPOSTOR)
    impostor.chmod(0o755)
    sound = hear(impostor, [json.dumps(reply).encode() for reply in SESSION])
    assert [type(event).__name__ for event in sound] == ["Setup", "Frame", "Frame", "Outage"]
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + (400 << 20),) * 2)

    @settings(max_examples=examples, derandomize=True, deadline=None, database=None)
    @given(sessions(), st.sampled_from([1.0, 1.0, 1.0, 0.0, 1e-320, 1e30, 1e300, np.inf]))
    def survives(packets, scale):
        *events, outage = hear(impostor, packets, scale)
        assert outage.cause.isprintable() and len(outage.cause) < 1500
        frames = [event for event in events if isinstance(event, Frame)]
        assert all(np.isfinite(frame.tones).all() for frame in frames)
        assert all(0 < frame.mono_ns < 2**63 and 0 < frame.time_ns < 2**63 for frame in frames)

    survives()


@pytest.mark.slow
def test_fuzzed_replies_end_in_an_outage_within_a_cap_on_time_and_memory(tmp_path):
    command = [sys.executable, "-W", "error::RuntimeWarning", "-m", "tests.hardware.test_replies"]
    done = subprocess.run(
        [*command, tmp_path / "impostor", "50"],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        timeout=2 * PATIENCE_S,
    )
    assert done.returncode == 0, done.stderr


if __name__ == "__main__":
    fuzz(Path(sys.argv[1]), int(sys.argv[2]))
