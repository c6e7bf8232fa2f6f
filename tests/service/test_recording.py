import os
import re
import signal
import stat
from datetime import datetime
from itertools import islice
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from tests.files.test_recorder import FRAMES, HALL, SETUP
from tests.hardware.waiting import PATIENCE_S, wait_until
from tests.service.rig import Handle, Puppet, frames_of, process, refusal, serving, twlive
from twlive.cli import calibration_guide
from twlive.config.file import load_config
from twlive.config.recording import RecordingConfig
from twlive.config.settings import Config
from twlive.errors import UserError
from twlive.files.recording import messages as form
from twlive.files.recording import recorder
from twlive.files.take import open_take
from twlive.pipeline import process_all
from twlive.service import takes
from twlive.service.control import feed
from twlive.service.control.feed import subscribe
from twlive.simulation.bodies import Person
from twlive.sources.protocol import Outage
from twlive.stream import Subscriber
from twlive.stream.reader import TracksMessage

WALKER = (Person(((-1.0, 2.0), (1.0, 2.5))),)


def eventful_day(daemon, puppet):
    """No background, someone else's take, a bad frame, an unplug, and two calibrations."""
    puppet.bodies = WALKER
    daemon.wait_frames(10)
    with subscribe(daemon.control, "record"):
        daemon.wait_frames(5)
    puppet.spoil.put(lambda tones: tones * np.nan)
    daemon.wait_frames(10)
    puppet.present = False
    puppet.script.put(Outage("unplugged"))
    daemon.wait_for(state="no_sensor")
    puppet.present = True
    for _ in range(2):
        daemon.wait_frames(10)
        puppet.bodies = ()
        daemon.wait_frames(2)
        calibration_guide.empty_room(daemon.control, 0, 1)
        puppet.bodies = WALKER
    daemon.wait_frames(10)


def assert_replays_alike(path, messages, from_the_start=True):
    live = {frame.seq: frame for frame in frames_of(messages)}
    replayed = [r for r in process_all(open_take(path).events(), None) if r.seq in live]
    assert {"motion_only" in result.flags for result in replayed} == {True, False}
    if not from_the_start:  # the take lacks the past, until a calibration starts the stages afresh
        replayed = [result for result in replayed if "no_background" not in result.flags]
    assert len(replayed) > 40
    for result in replayed:
        frame = live[result.seq]
        assert (result.time_ns, result.flags) == (frame.time_ns, frame.flags)
        np.testing.assert_array_equal(result.raw, frame.raw)
        np.testing.assert_array_equal(result.clean, frame.clean)
    assert sum(result.raw.max() > 20 for result in replayed) > 20


@pytest.mark.slow
def test_a_take_from_the_start_replays_as_it_ran(folder):
    puppet = Puppet()
    room = {"zones": {"hall": [(-2.0, 1.0), (2.0, 1.0), (2.0, 4.0), (-2.0, 4.0)]}}
    with (
        serving(puppet, folder, record=folder / "a.mcap", room=room) as daemon,
        daemon.listening() as live,
    ):
        assert daemon.status()["recording"]
        eventful_day(daemon, puppet)
        with Subscriber(daemon.endpoint, topics="tracks", timeout_s=PATIENCE_S) as subscriber:
            messages = iter(lambda: subscriber.receive(PATIENCE_S), None)
            tracked = islice((m for m in messages if isinstance(m, TracksMessage)), 20)
            people = {message.seq: (message.tracks, message.zones) for message in tracked}
    assert_replays_alike(folder / "a.mcap", live)
    with threadpool_limits(1):  # as in the daemon and the export: threads change a sum's last bits
        results = process_all(open_take(folder / "a.mcap").events())
        replayed = {result.seq: (result.tracks, result.zones) for result in results}
    assert people.items() <= replayed.items()
    assert any(zones[0].occupied for _, zones in people.values())


@pytest.mark.slow
def test_a_take_begun_in_mid_stream_replays_as_it_ran(daemon, puppet, folder):
    puppet.bodies = WALKER  # so that the running mean has a past that the take lacks
    take = folder / "b.mcap"
    with (
        daemon.listening() as live,
        process("record", take, "--control", f"ipc://{daemon.control}") as child,
    ):
        wait_until(take.exists, "the take to begin")
        eventful_day(daemon, puppet)
        daemon.wait_frames(40)
        child.send_signal(signal.SIGHUP)  # as when an ssh connection closes
        printed, errors = child.communicate(timeout=PATIENCE_S)
    assert (child.returncode, printed) == (0, f"{take}\n")
    assert "no frames for now: unplugged" in errors
    assert stat.S_IMODE(take.stat().st_mode) == 0o600
    assert_replays_alike(take, live, from_the_start=False)
    daemon.wait_for(recording=False)


@pytest.mark.slow
def test_a_timed_take_rotates_and_never_overwrites(daemon, folder):
    outcome = daemon.command("record", folder, "--duration", 2, "--rotate-mb", 0.2)
    paths = outcome.stdout.split()
    assert outcome.returncode == 0
    assert len(paths) > 1
    assert f"recorded {sum(open_take(folder / path).frames for path in paths)} " in outcome.stderr
    assert "never overwrites" in refusal(daemon.command("record", paths[0]))


@pytest.mark.slow
def test_a_take_with_no_frames_fails_and_leaves_no_file(daemon, puppet, folder):
    puppet.present = False
    puppet.script.put(Outage("unplugged"))
    daemon.wait_for(state="no_sensor")
    assert "no frames came" in refusal(daemon.command("record", folder / "c", "--duration", 0.3))
    assert not (folder / "c").exists()


@pytest.mark.slow
def test_a_take_is_whole_when_its_daemon_is_killed(folder):
    take, control = folder / "d.mcap", ("--control", f"ipc://{folder}/control")
    with process("run", "--source", "sim", "--endpoint", f"ipc://{folder}/pub", *control) as daemon:
        Handle(folder).wait_for(state="running")
        with process("record", take, *control) as child:
            wait_until(lambda: take.exists() and take.stat().st_size > 200_000, "frames on disk")
            daemon.kill()
            printed, errors = child.communicate(timeout=PATIENCE_S)
    assert (child.returncode, printed) == (1, f"{take}\n")
    assert "has stopped" in errors
    assert f"recorded {open_take(take).frames} " in errors


def test_a_filling_disk_ends_the_recording_and_not_the_stream(puppet, folder, monkeypatch):
    with serving(puppet, folder, record=folder / "e.mcap") as daemon:
        wait_until(lambda: (folder / "e.mcap").stat().st_size > 200_000, "some frames on disk")
        monkeypatch.setattr(recorder.shutil, "disk_usage", lambda _: SimpleNamespace(free=1))
        daemon.wait_for(recording=False)
        assert "the recording has stopped" in daemon.status()["last_error"]
        daemon.wait_frames(5)
    assert open_take(folder / "e.mcap").frames >= 3


@pytest.mark.slow
@pytest.mark.parametrize("backlog, status", [(feed.MAX_BACKLOG, 0), (20, 1)])
def test_a_suspended_recorder_gets_every_frame_or_counts_the_lost(
    daemon, puppet, folder, monkeypatch, backlog, status
):
    monkeypatch.setattr(feed, "MAX_BACKLOG", backlog)
    take = folder / "f.mcap"
    with process("record", take, "--control", f"ipc://{daemon.control}") as child:
        wait_until(lambda: take.exists() and take.stat().st_size > 100_000, "frames on disk")
        child.send_signal(signal.SIGSTOP)
        daemon.wait_frames(300)
        seen = puppet.seq - 1
        child.send_signal(signal.SIGINT)  # it arrives while those frames still wait
        child.send_signal(signal.SIGCONT)
        _, errors = child.communicate(timeout=PATIENCE_S)
    _, *frames = open_take(take).events()
    lost = sum(map(int, re.findall(r"(\d+) frames were lost", errors)))
    assert (child.returncode, lost > 250) == (status, bool(status))
    assert len(frames) + lost >= seen - frames[0].seq
    assert {frame.model for frame in frames} == {daemon.status()["model"]}
    daemon.wait_for(recording=False)
    assert daemon.status()["unrecorded"] == pytest.approx(lost, abs=lost / 2)


def test_a_loss_that_outlasts_the_take_counts_only_up_to_its_end():
    before, after = {"at_s": 50.0, "lost": 0}, {"at_s": 100.0, "lost": 1000}
    replies = [{"sensor": "hall"}, *(stamp | {"event": "idle"} for stamp in (before, after))]
    subscription = feed.Subscription((reply, b"") for reply in replies)
    subscription.end_in(60)
    assert (list(subscription.events), subscription.lost) == ([None], pytest.approx(200, abs=5))


@pytest.mark.parametrize("lag_s, loss", [(77.5, "up to about 1550 frames were lost"), (0.3, "")])
def test_a_recorder_that_is_behind_when_its_daemon_stops_states_the_loss(monkeypatch, lag_s, loss):
    clock = SimpleNamespace(now_s=0.0, monotonic=lambda: clock.now_s)
    monkeypatch.setattr(feed, "time", clock)

    def replies():
        yield {"sensor": "hall"}, b""
        yield {"event": "setup", "at_s": 0.0, "lost": 0}, (setup := form.pack_setup(SETUP))
        for seq in range(1, 17):
            clock.now_s = seq / 20 + (lag_s if seq > 10 else 0)  # the last six waited in the socket
            yield {"event": "frame", "at_s": seq / 20, "lost": 0}, form.pack_frame(FRAMES[0], setup)
        raise UserError("the daemon has stopped")

    with pytest.raises(UserError, match=f"{loss}.*has stopped" if loss else "^the daemon"):
        list(feed.Subscription(replies()).events)


def test_an_empty_name_records_nothing(tmp_path):
    (config := tmp_path / "c.toml").write_text('record = ""')
    assert load_config(config).record is None
    config.write_text('record = "takes/"')
    assert load_config(config).record == f"{tmp_path}/takes/"
    assert load_config(config, record="").record is None


@pytest.mark.parametrize("config_folder", ["/etc/twlive", "/opt/not-writable"])
def test_the_service_records_in_its_state_folder(monkeypatch, config_folder):
    monkeypatch.setenv("STATE_DIRECTORY", "/var/lib/twlive")
    for name, due in (("takes/", "/var/lib/twlive/takes/"), ("/mnt/takes/", "/mnt/takes/")):
        assert Config.model_validate({"record": name}, context=Path(config_folder)).record == due


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_user_who_cannot_write_beside_the_config_can_record():
    def record_as_the_service(config):
        if os.getuid() == 0:
            os.setuid(65534)
        settings = load_config(config)
        with takes.open_recorder(settings.record, HALL, settings.recording) as take:
            for event in (SETUP, *FRAMES):
                take.write(event)

    with TemporaryDirectory() as name:  # pytest's folders are closed to other users
        (state := Path(name, "state")).mkdir()
        (config := Path(name, "config.toml")).write_text('record = "takes/"\nstate_dir = "state"')
        Config()  # its lazy imports may be closed too
        for path, mode in ((state, 0o777), (config, 0o444), (config.parent, 0o555)):
            path.chmod(mode)
        child = get_context("fork").Process(target=record_as_the_service, args=[config])
        child.start()
        child.join(PATIENCE_S)
        assert open_take(state / "takes").frames == len(FRAMES)


def test_a_missing_folder_is_made_and_takes_of_one_second_do_not_collide(folder, monkeypatch):
    monkeypatch.setattr(takes, "datetime", SimpleNamespace(now=lambda: datetime(2030, 1, 2)))
    name, limits = f"{folder}/takes/", RecordingConfig()
    with takes.open_recorder(name, HALL, limits), takes.open_recorder(name, HALL, limits):
        names = sorted(path.name for path in (folder / "takes").iterdir())
    assert names == ["twlive-20300102-000000.mcap", "twlive-20300102-000000_2.mcap"]
    (folder / "plain").touch()
    with pytest.raises(UserError, match=r"cannot make the folder .*plain"):
        takes.open_recorder(f"{folder}/plain/", HALL, limits)


@pytest.mark.slow
def test_no_other_run_deletes_the_daemons_takes_or_inherits_its_deleting(puppet, folder):
    (config := folder / "c.toml").write_text(
        'name = "hall"\nrecord = "takes/"\n[recording]\nkeep_gb = 0.0005'
    )
    run = "run", "--config", config, "--endpoint", f"ipc://{folder}/other", "--frames", 20
    with serving(puppet, folder, record=f"{folder}/takes/", recording={"keep_gb": 1.0}) as daemon:
        daemon.wait_frames(30)
        (real,) = (folder / "takes").iterdir()
        recorded = daemon.command("record", folder / "takes", "--keep-gb", 0.0005, "--duration", 2)
        assert real.exists()
    size = real.stat().st_size
    for outcome in (recorded, *(twlive(*run, "--source", source) for source in ("sim", real))):
        assert (outcome.returncode, "deleted" in outcome.stderr) == (0, True)
    assert real.stat().st_size == size
    twlive(*run, "--source", "sim", "--record", folder / "wedding.mcap")
    assert open_take(folder / "wedding.mcap").frames == 20


@pytest.mark.slow
def test_the_daemon_records_a_clip_of_an_arrival(puppet, folder):
    clips = {"on": ["arrival"], "before_s": 4, "after_s": 2}
    with serving(puppet, folder, record=folder / "clips", recording=clips) as daemon:
        daemon.wait_frames(40)
        assert (daemon.status()["recording"], list((folder / "clips").iterdir())) == (True, [])
        puppet.bodies = WALKER
        wait_until(lambda: any((folder / "clips").iterdir()), "a clip")
        daemon.wait_frames(15)
    first = min((folder / "clips").iterdir())
    assert open_take(first).duration_s >= 5.8
    assert any(result.tracks for result in process_all(open_take(first).events()))
