from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from tests.service.rig import Puppet, refusal, serving, twlive
from tools.trials.calibration import Site, tones_of, walk_take
from twlive import process as process_take
from twlive.calibration.stillness import Scan
from twlive.cli import calibration_guide
from twlive.cli.commands import calibrate
from twlive.config.sensor import MountingConfig
from twlive.errors import UserError
from twlive.pipeline import Pipeline
from twlive.ranging.tones import to_signals
from twlive.sensor.description import WALABOT_PRO
from twlive.sensor.mounting import Mounting
from twlive.service.calibrating import watch_walk
from twlive.simulation import Stand
from twlive.simulation.bodies import Person, Reflector
from twlive.simulation.radar import Hardware, Radar
from twlive.simulation.scenes import Scene
from twlive.sources.protocol import Outage

STILL = (Person(((0.4, 2.0),)),)
PLACES = ("-0.6,0.1,1.5", "0.5,0.4,1.6", "0.1,-0.5,1.4")


@pytest.mark.slow
def test_a_background_outlasts_a_restart_with_another_pair_order(puppet, folder):
    with serving(puppet, folder) as daemon:
        assert {"no_background", "motion_only"} <= set(daemon.fresh_frame().flags)
        outcome = daemon.command("calibrate", "--countdown", 1)
        assert outcome.returncode == 0
        assert "Measuring in 1 s" in outcome.stderr
        assert "after a restart too" in outcome.stdout
        daemon.wait_for(state="running")

    board, backwards = Radar(Scene()), replace(WALABOT_PRO, pairs=WALABOT_PRO.pairs[::-1])
    puppet = Puppet(SimpleNamespace(sensor=backwards, tones=lambda *at: board.tones(*at)[::-1]))
    with serving(puppet, folder) as daemon:
        assert daemon.status()["state"] == "running"
        assert not daemon.fresh_frame().targets
        puppet.bodies = STILL
        daemon.wait_frames(100)
        target = daemon.fresh_frame().targets[0]
    assert np.hypot(target.x_m - 0.4, target.z_m - 2.0) < 0.3


@pytest.mark.slow
def test_someone_breathing_is_not_learnt_as_the_room(daemon, puppet, folder):
    puppet.bodies = STILL
    assert "something moved 2." in refusal(daemon.command("calibrate", "--countdown", 0))
    daemon.wait_for(state="no_background")
    assert not list((folder / "state").glob("calibration*"))
    calibration_guide.empty_room(daemon.control, 0, 1, force=True)
    daemon.wait_for(state="running")


def test_someone_whom_only_the_tracker_sees_is_not_learnt_as_the_room(daemon, puppet, monkeypatch):
    monkeypatch.setattr(Scan, "person_m", lambda *arguments, **options: None)
    puppet.bodies = STILL
    daemon.wait_for(occupancy="occupied")
    with pytest.raises(UserError, match="someone is tracked"):
        calibration_guide.empty_room(daemon.control, 0, 5)


def test_someone_who_paces_at_one_range_is_not_learnt_as_the_room(daemon, puppet):
    arc = [(2 * np.sin(angle), 2 * np.cos(angle)) for angle in np.linspace(-0.4, 0.4, 9)]
    puppet.bodies = (Person((*arc, *arc[-2:0:-1])),)
    daemon.wait_frames(20)
    with pytest.raises(UserError, match=r"something moved [12]\.\d m"):
        calibration_guide.empty_room(daemon.control, 0, 5)


@pytest.mark.slow
def test_a_walk_fixes_a_board_that_the_status_has_named(folder, monkeypatch, capsys):
    site = Site(1, "wood").uneven()
    (x_m, z_m), take = walk_take(site, 5, seconds=25)
    puppet = Puppet(Radar(site.scene, site.seed, site.board))
    with serving(puppet, folder) as daemon:
        calibration_guide.empty_room(daemon.control, 0, 5)
        puppet.bodies = (Person(((-0.8, 1.6), (0.9, 2.8))),)
        daemon.wait_for(state="uncalibrated")
        assert "twlive calibrate --walk" in daemon.status()["cause"]
        assert not daemon.fresh_frame().targets

        def begin_the_walk(*arguments):
            (walker,) = take.scene.bodies
            wait = Stand(puppet.seq * puppet.period_s + 8)
            puppet.bodies = (replace(walker, plan=(wait, *walker.plan)),)
            daemon.wait_frames(2)
            return watch_walk(*arguments)

        monkeypatch.setattr(calibration_guide, "watch_walk", begin_the_walk)
        calibration_guide.walk(daemon.control, f"{x_m},{z_m}", 0, 40)
        assert "The correction is kept.\nThis holds after a restart" in capsys.readouterr().out
        puppet.bodies = (Person(((-0.7, 2.4),)),)
        daemon.wait_frames(30)
        target, status = daemon.fresh_frame().targets[0], daemon.status()
    assert (status["state"], status["calibration"]["phase"]) == ("running", "done")
    assert np.hypot(target.x_m + 0.7, target.z_m - 2.4) < 0.2


def capture(path, take, background=True):
    sensor = take.hardware.sensor
    arrays = {
        "signals": tones_of(take),
    }
    if background:
        arrays["background"] = take.background[None]
    arrays = {name: to_signals(sensor, tones).astype(np.float32) for name, tones in arrays.items()}
    np.savez(path, **arrays, pairs=sensor.pairs, time_s=sensor.time_s, timestamps_s=take.times_s)
    return path


@pytest.mark.slow
def test_a_recorded_walk_gives_a_file_that_fixes_another_take(tmp_path):
    site = Site(1, "wood").uneven()
    site.board = replace(site.board, sensor=replace(WALABOT_PRO, samples=2048, rate_hz=25.6e9))
    (x_m, z_m), take = walk_take(site, 5, seconds=25)
    walk, fitted = capture(tmp_path / "walk.npz", take), tmp_path / "board.json"
    with pytest.raises(UserError, match=r"walk\.npz"):
        calibrate.command(f"{x_m},{z_m}", walk, walk)
    outcome = twlive("calibrate", "--walk", f"{x_m},{z_m}", "--from", walk, "-o", fitted)
    assert "The correction is kept." in outcome.stdout

    other = capture(tmp_path / "other.npz", site.take((Person(((-0.7, 2.4),)),), 3, 5))
    target = list(process_take(other, calibration=fitted))[-1].targets[0]
    assert np.hypot(target.x_m + 0.7, target.z_m - 2.4) < 0.2


def test_a_recorded_walk_needs_a_background_and_all_its_options(tmp_path):
    bare = capture(tmp_path / "bare.npz", Site(1).take((), 1, 2), background=False)
    for arguments, words in (
        (("0,2", bare, tmp_path / "out.json"), "there is no background"),
        (("0,2", bare), "needs all of"),
        ((None, bare, tmp_path / "out.json"), "needs all of"),
        (("0,0,2", bare, tmp_path / "out.json"), "Give X,Z"),
        (("0,2", None, None, ["0,0,2"]), "neither"),
    ):
        with pytest.raises(UserError, match=words):
            calibrate.command(*arguments)
    assert list(tmp_path.iterdir()) == [bare]


def test_a_file_reports_a_changed_room_once_though_an_old_recording_says_so_too():
    take = Site(1, "wood").take((Reflector((0.0, 0.0, 2.5)),), 36, 1)
    old, new = Pipeline(take.setup()), Pipeline(take.setup())
    for frame in take.frames():
        flags = new.process(frame).flags
        assert old.process(replace(frame, flags=("room_changed",))).flags.count("room_changed") == 1
    assert "room_changed" in flags


@pytest.mark.slow
def test_new_furniture_is_reported_until_the_next_calibration(daemon, puppet, capsys):
    calibration_guide.empty_room(daemon.control, 0, 30)
    puppet.bodies = (Reflector((0.0, 0.0, 2.5)),)
    daemon.wait_for(state="room_changed")
    assert "2.5 m away" in daemon.status()["cause"]
    assert "room_changed" in daemon.fresh_frame().flags

    calibration_guide.empty_room(daemon.control, 0, 30)
    assert "most at 2.5 m" in capsys.readouterr().out
    assert "if that is someone" in daemon.status()["calibration"]["message"]
    daemon.wait_for(state="running")
    assert "room_changed" not in daemon.fresh_frame().flags


def test_a_damaged_calibration_is_reported_and_the_daemon_still_starts(folder):
    with serving(Puppet(), folder) as daemon:
        calibration_guide.empty_room(daemon.control, 0, 1)
    (stored,) = (folder / "state").glob("calibration*")
    stored.write_bytes(stored.read_bytes()[:-100])
    with serving(Puppet(), folder) as daemon:
        assert daemon.status()["state"] == "no_background"
        assert f"{stored} is damaged" in daemon.status()["last_error"]


def test_the_simulator_keeps_no_calibration(folder, capsys):
    with serving(Puppet(), folder, source="sim") as daemon:
        calibration_guide.empty_room(daemon.control, 0, 1)
        daemon.wait_for(state="running")
    assert "until the daemon restarts" in capsys.readouterr().out
    assert not list((folder / "state").glob("calibration*"))


def test_what_cannot_work_is_refused_before_the_countdown(daemon, puppet):
    with pytest.raises(UserError, match="there is no background"):
        calibration_guide.reflector(daemon.control, PLACES, 3600, 1)
    with pytest.raises(UserError, match="there is no background"):
        calibration_guide.walk(daemon.control, "0,2", 3600, 60)
    with pytest.raises(UserError, match="'1,2' is not a place"):
        calibration_guide.reflector(daemon.control, ["1,2"], 3600, 1)
    puppet.present = False
    puppet.script.put(Outage("unplugged"))
    daemon.wait_for(state="no_sensor")
    with pytest.raises(UserError, match="no frames come: unplugged"):
        calibration_guide.empty_room(daemon.control, 3600, 1)


@pytest.mark.slow
def test_a_reflector_fixes_an_uneven_upturned_board_for_good(folder, monkeypatch, capsys):
    board = Hardware(pair_delay_s=0.2e-9, pair_phase_rad=3.0, mounting=Mounting("up"))
    spot = Reflector((0.9, -0.5, 2.5))

    def error_m(daemon, puppet):
        puppet.bodies = (spot,)
        return np.linalg.norm(np.subtract(daemon.fresh_frame().targets[0][:3], spot.position_m))

    puppet = Puppet(Radar(Scene(), hardware=board))
    with serving(puppet, folder) as daemon:
        calibration_guide.empty_room(daemon.control, 0, 5)
        places, measure = iter(PLACES), calibration_guide.measure

        def carry_the_target_and_measure(*arguments):
            puppet.bodies = (Reflector(tuple(map(float, next(places).split(",")))),)
            daemon.wait_frames(2)
            return measure(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(calibration_guide, "measure", carry_the_target_and_measure)
            calibration_guide.reflector(daemon.control, PLACES, 0, 1)
        assert "Mounting: USB up, not mirrored." in capsys.readouterr().out
        assert error_m(daemon, puppet) < 0.1
        puppet.bodies = ()
        daemon.wait_frames(2)
        calibration_guide.empty_room(daemon.control, 0, 5)

    puppet = Puppet(Radar(Scene(), hardware=board))
    with serving(puppet, folder) as daemon:
        assert error_m(daemon, puppet) < 0.1
    puppet = Puppet(Radar(Scene(), hardware=board))
    with serving(puppet, folder, mounting=MountingConfig(usb="down")) as daemon:
        assert error_m(daemon, puppet) > 1
