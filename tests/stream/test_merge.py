"""The real `twlive track --merge`, fed by scripted publishers."""

import json
import subprocess
from dataclasses import asdict, replace
from itertools import count

import pytest

from tests.stream.rig import DEADLINE_S, SITTER, TWLIVE, publisher, result, running, until
from twlive.files.take import open_take
from twlive.pipeline import Setup
from twlive.room.plan import Room, SensorPose, Zone, rectangle
from twlive.simulation import Person, Scene, simulate
from twlive.stream import Subscriber

SOFA = Zone("sofa", rectangle((2, 1), (3, 2)))
PLAN = Room(SensorPose((2.0, 4.0), heading_deg=180), zones=(SOFA,))


@pytest.mark.slow
def test_it_publishes_one_room_whatever_the_clocks_say_and_outlives_its_sensors(tmp_path):
    out, seqs = f"ipc://{tmp_path}/room", count()
    with (
        publisher(source="walabot") as real,
        publisher(source="replay") as replay,
        running(
            *(TWLIVE, "track", "--merge", "--publish", out),
            *("--endpoint", real.endpoint, "--endpoint", replay.endpoint),
            stderr=subprocess.PIPE,
        ) as process,
        Subscriber(out, topics="tracks") as subscriber,
    ):
        names = [f"hall at {source.endpoint}" for source in (real, replay)]

        def hear(condition, *working, idle="no_sensor"):
            def step():
                for source, sign in (real, 1), (replay, -1):
                    state = "running" if source in working else idle
                    source.publish_status({"state": state, "plan": asdict(PLAN)})
                    if source in working:
                        frame = result(seq := next(seqs), tracks=(SITTER,))
                        source.publish(replace(frame, time_ns=sign * seq * 10**13))
                message = subscriber.receive(0.05)
                return message and condition(message) and message

            return until(step)

        both = hear(lambda m: getattr(m, "flags", 0) == ("merged",), real, replay)
        one = hear(lambda m: "sensor_lost" in getattr(m, "flags", ()), real)
        status = hear(lambda m: hasattr(m, "state"), real)
        blind = hear(lambda m: getattr(m, "state", "") == "no_sensor")
        hear(lambda m: getattr(m, "state", "") == "stopped", idle="stopped")
        process.terminate()
        stdout, stderr = process.communicate(timeout=DEADLINE_S)

    for message in both, one:
        (track,) = message.tracks
        assert (track.id, track.x_m, track.z_m, track.zones) == (1, 2.5, 1.75, ("sofa",))
        assert (message.source, message.occupancy) == ("replay", "occupied")
    assert status.fields["faults"] == [f"{names[1]}: its daemon says no_sensor."]
    assert (status.state, status.fields["poses"][0]["place_m"]) == ("running", [2, 4])
    assert [(pose["name"], pose["lost"]) for pose in status.fields["poses"]] == [
        (names[0], False),
        (names[1], True),
    ]
    assert names[1] in blind.fields["cause"] and not blind.fields["faults"]
    lines = [json.loads(line) for line in stdout.splitlines()]
    assert (lines[both.seq]["tracks"][0]["sensors"], lines[both.seq]["lost"]) == (names, [])
    assert (lines[one.seq]["tracks"][0]["sensors"], lines[one.seq]["lost"]) == (
        names[:1],
        names[1:],
    )
    assert [event["kind"] for line in lines for event in line["events"]] == ["arrival"] * 2
    assert (lines[-1]["tracks"], lines[-1]["occupancy"]) == ([], "unknown")
    assert f"no frames from {names[1]}" in stderr
    assert process.returncode == 0


@pytest.mark.parametrize("pose", [SensorPose(), PLAN.sensor])
def test_a_saved_take_has_its_frames_pose_and_background(tmp_path, pose):
    take = simulate(Scene((Person(((2.0, 2.0),)),), sensor=pose), seconds=0.1)
    take.save(tmp_path / "north.mcap")
    saved = open_take([tmp_path / "north.mcap"])
    setup, *frames = saved.events()
    assert isinstance(setup, Setup)
    assert (saved.sensor_name, setup.room.sensor) == ("north", pose)
    assert (setup.calibration.background == take.background).all()
    for frame, made in zip(frames, take.frames(), strict=True):
        assert (frame.flags, frame.mono_ns) == (("simulated",), made.mono_ns)
        assert (frame.tones == made.tones).all()
