import re
import signal

import pytest

from tests.hardware.waiting import PATIENCE_S, wait_until
from tests.service.rig import Puppet, process, serving
from twlive.cli import calibration_guide
from twlive.cli.commands import status
from twlive.errors import UserError
from twlive.service import daemon as daemon_module
from twlive.service.control.client import ask
from twlive.service.control.feed import subscribe
from twlive.service.progress import ABANDONED, OVERDUE_S, Report
from twlive.simulation import Flaws, Hardware, Person, Scene
from twlive.simulation.radar import Radar
from twlive.sources.protocol import Outage
from twlive.stream import StatusMessage


def phases_of(messages):
    entries = [m.fields["calibration"] for m in list(messages) if isinstance(m, StatusMessage)]
    return list(dict.fromkeys(entry["phase"] for entry in entries if entry))


def test_subscribers_see_each_phase_of_a_calibration_however_short(daemon):
    assert daemon.status()["calibration"] is None
    with daemon.listening() as messages:
        calibration_guide.empty_room(daemon.control, 1, 5)
        wait_until(lambda: "done" in phases_of(messages), "the outcome")
    assert phases_of(messages) == ["countdown", "measuring", "done"]
    entry = daemon.status()["calibration"]
    assert (entry["kind"], entry["remaining_s"]) == ("background", None)
    assert entry["message"].startswith("The background is now")


def test_a_refusal_is_in_the_status_with_its_reason(daemon, puppet, capsys):
    puppet.bodies = (Person(((0.4, 2.0),)),)
    with pytest.raises(UserError) as refusal:
        calibration_guide.empty_room(daemon.control, 0, 5)
    status.command(control=f"ipc://{daemon.control}")
    (line,) = (line for line in capsys.readouterr().out.splitlines() if "calibration " in line)
    assert line.startswith("calibration background, refused 0:00:0")
    assert line.endswith(str(refusal.value))


@pytest.mark.slow
def test_a_countdown_runs_down_and_ctrl_c_ends_it(daemon):
    def left_s():
        return (daemon.status()["calibration"] or {}).get("remaining_s") or 600

    with process("calibrate", "--countdown", 600, "--control", f"ipc://{daemon.control}") as child:
        wait_until(lambda: 500 < left_s() < 599, "the countdown")
        child.send_signal(signal.SIGINT)
        child.communicate(timeout=PATIENCE_S)
    entry = daemon.status()["calibration"]
    assert (entry["phase"], entry["message"]) == ("refused", ABANDONED)


def test_a_command_that_falls_silent_counts_as_stopped():
    report = Report(kind="walk", phase="measuring", remaining_s=60, age_s=10)
    assert dict(report.later(2)) == {
        "kind": "walk",
        "phase": "measuring",
        "remaining_s": 58,
        "message": None,
        "age_s": 12,
    }
    later = dict(report.later(63 + OVERDUE_S))
    assert (later["phase"], later["remaining_s"], later["age_s"]) == ("refused", None, 3)


@pytest.mark.parametrize("wrong", [{"phase": "napping"}, {"remaining_s": float("nan")}])
def test_a_report_that_makes_no_sense_is_refused(daemon, wrong):
    with pytest.raises(UserError, match="does not know this request"):
        ask(daemon.control, {"command": "progress", "kind": "walk", "phase": "done"} | wrong)
    assert daemon.status()["calibration"] is None


def test_a_sensors_name_cannot_steer_the_terminal(puppet, folder, capsys):
    with serving(puppet, folder, name="Küche\x1b[2J\x9b\u202e\n") as daemon:
        status.command(control=f"ipc://{daemon.control}")
    assert r"Küche\x1b[2J\x9b\u202e\n (walabot)" in capsys.readouterr().out


def test_recording_switching_the_model_and_an_outage_keep_the_pipeline(puppet, folder, monkeypatch):
    processors, build = [], daemon_module.Processor
    monkeypatch.setattr(
        daemon_module, "Processor", lambda *parts: processors.append(build(*parts)) or processors[0]
    )
    with serving(puppet, folder) as daemon:
        pipeline = processors[0].pipeline
        with subscribe(daemon.control, "record"):
            daemon.wait_for(recording=True)
        ask(daemon.control, {"command": "model", "name": "shipped"})
        puppet.script.put(Outage("unplugged."))
        daemon.wait_for(last_error="unplugged.", state="no_background")
        assert processors[0].pipeline is pipeline


def test_the_status_names_the_room_and_a_flawed_pair(folder, capsys):
    puppet = Puppet(Radar(Scene(), hardware=Hardware(flaws=Flaws(dead_pairs=((4, 7),)))))
    room = {"walls_m": [[-2, 0], [2, 4]], "zones": {"sofa": [[0, 1], [1, 2]]}}
    with serving(puppet, folder, room=room) as daemon:
        wait_until(lambda: daemon.status()["faults"], "a fault")
        assert [1, 2] in daemon.status()["room"]["zones"][0]["outline"]
        status.command(control=f"ipc://{daemon.control}")
    printed = capsys.readouterr().out
    assert "room        4 walls; zones: sofa\n" in printed
    assert re.search("^fault .*tx=4 rx=7", printed, re.MULTILINE)


def test_the_status_gives_the_pose_and_an_occupancy_that_an_outage_makes_unknown(folder, capsys):
    puppet = Puppet(period_s=0.1)
    puppet.bodies = (Person(((-1.0, 2.0), (1.0, 2.5))),)
    pose = {"height_m": 1.1, "heading_deg": 30.0, "tilt_deg": -5.0}
    with serving(puppet, folder, room={"sensor_m": [2.0, -0.2], **pose}) as daemon:
        daemon.wait_for(occupancy="occupied", pose={"place_m": [2, -0.2], **pose})
        puppet.present = False
        puppet.script.put(Outage("unplugged."))
        daemon.wait_for(state="no_sensor", occupancy="unknown")
        status.command(control=f"ipc://{daemon.control}")
    printed = capsys.readouterr().out
    assert "occupancy   unknown\n" in printed
    assert "pose        x 2 m, z -0.2 m, 1.1 m up, heading 30°, tilt -5°\n" in printed
