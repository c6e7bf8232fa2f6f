"""The installed commands, as a user runs them."""

import json
import re
import signal
import subprocess
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from tests.files.samples import (
    BIN,
    PRO,
    TINY,
    csv_text,
    moving_reflector,
    random_tones,
    read,
    run,
    save_capture,
    signals_of,
    tones_in,
)
from tests.files.test_recording import SECOND
from twlive.calibration.file import SavedCalibration, dumps
from twlive.calibration.state import Calibration
from twlive.cli.commands.import_ import command as twlive_import
from twlive.denoise.store import load_model
from twlive.errors import UserError
from twlive.files.export.outputs import write_outputs
from twlive.files.recording.writer import write_recording
from twlive.files.summary import summarise
from twlive.files.take import open_take
from twlive.pipeline import Chain, Setup, follow
from twlive.sources.file import FileSource, replay_config
from twlive.stream.subscriber import Subscriber

MEASURED = Path(__file__).parents[3] / "shared" / "measured"


@pytest.fixture(scope="module")
def takes(tmp_path_factory):
    """One scene as a recording, and as a capture file with shuffled pairs and a bad frame."""
    folder = tmp_path_factory.mktemp("takes")
    setup, frames = moving_reflector(8)
    write_recording(folder / "a.mcap", [setup, *frames], "hall")
    order = np.random.default_rng(0).permutation(40)
    signals = signals_of(PRO, tones_in(frames))[:, order]
    signals[2, 5, 100] = np.nan
    background = signals_of(PRO, setup.calibration.background)[None, order]
    pairs = np.array(PRO.pairs)[order]
    save_capture(
        folder / "a.npz",
        PRO,
        signals,
        pairs=pairs,
        background=background,
        timestamps_s=np.arange(8) / 10,
    )
    return folder


@pytest.mark.skipif(not MEASURED.is_dir(), reason="the real traces cannot be redistributed")
@pytest.mark.parametrize(
    "name, frames, tones, band_hz, echo_m",
    [
        ("130cm_wood", 1, 137, (6.3e9, 8e9), 1.31),
        ("28cm_wood", 1, 137, (6.3e9, 8e9), 0.29),
        ("short_range", 6, 67, (6.325e9, 7.975e9), None),
    ],
)
def test_real_traces_give_their_known_values(name, frames, tones, band_hz, echo_m):
    summary = summarise(open_take(MEASURED / f"{name}.npz"))
    assert (summary["frames"], summary["pairs"], summary["tones"]) == (frames, 1, tones)
    assert summary["band_hz"] == band_hz
    assert summary.get("strongest_echo_m") == pytest.approx(echo_m, abs=0.02)
    assert summary["range_only"]


@pytest.mark.slow
def test_info_prints_json(takes):
    fields = json.loads(run("twlive", "info", takes / "a.npz", "--json").stdout)
    assert (fields["frames"], fields["pairs"], fields["tones"]) == (8, 40, 137)
    assert fields["band_hz"] == [6.3e9, 8e9]
    assert 2.0 < fields["strongest_echo_m"] < 2.25


def test_info_looks_past_bad_frames(tmp_path):
    signals = signals_of(TINY, random_tones(TINY, 32))
    signals[::2] = np.nan
    path = save_capture(tmp_path / "a.npz", TINY, signals, background=signals[1])
    assert summarise(open_take(path))["background"]


@pytest.mark.slow
def test_import_turns_a_folder_into_a_recording(tmp_path):
    tones = random_tones(TINY, 3)
    for name, frame in zip(("take/1", "take/2", "empty/1"), tones, strict=True):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.csv").write_text(csv_text(TINY, signals_of(TINY, frame)))
    done = run(
        "twlive", "import", tmp_path / "take", "--background", tmp_path / "empty", "--rate", 4
    )
    assert done.returncode == 0, done.stderr
    (setup,), frames = read(tmp_path / "take.mcap")
    np.testing.assert_allclose([*tones_in(frames), setup.calibration.background], tones, atol=1e-5)
    assert [frame.mono_ns for frame in frames] == [0, 250_000_000]


def exported(folder, *arguments):
    done = run("twlive-replay", *arguments, "--export", folder / "out.npz")
    assert done.returncode == 0, done.stderr
    with np.load(folder / "out.npz") as archive:
        return dict(archive)


@pytest.mark.slow
def test_a_capture_file_exports_as_its_recording_does(takes, tmp_path):
    part = "--start", 0.3
    recording = exported(tmp_path, takes / "a.mcap", *part, "--end", 0.5)
    capture = exported(tmp_path, takes / "a.npz", *part, "--frames", 2)
    assert (capture["seq"].tolist(), recording["seq"].tolist()) == ([3, 4], [10, 11])
    np.testing.assert_allclose(capture["raw"], recording["raw"], atol=recording["raw"].max() / 50)
    assert recording["targets"][0, :4] == pytest.approx([0, 0.5, 0, 2.06], abs=0.1)
    peak_m = recording["range_m"][recording["profile"][0].argmax()]
    assert peak_m == pytest.approx(np.hypot(0.5, 2.06), abs=0.1)


def replayed(file, config=None, model=None, **options):
    source = FileSource(file, replay_config(config, model), **options)
    followed = follow(source.events, lambda setup: Chain(setup, source.model))
    return [(chain, record.result) for chain, record in followed]


def test_a_calibration_fixes_the_array_and_leaves_the_background(tmp_path):
    setup, (frame,) = moving_reflector(1)
    errors = np.exp(2j * np.pi * np.random.default_rng(0).random((40, 1))).astype(np.complex64)
    spoilt = Setup(PRO, Calibration(setup.calibration.background * errors))
    write_recording(
        take := tmp_path / "a.mcap", [spoilt, replace(frame, tones=frame.tones * errors)], ""
    )
    turned = replace(PRO, pairs=PRO.pairs[::-1])
    elsewhere = Calibration(frame.tones, errors.conj().repeat(137, axis=1)[::-1])
    (tmp_path / "cal").write_bytes(dumps(SavedCalibration(turned, elsewhere)))
    ((_, before),), ((_, after),) = replayed(take), replayed(take, calibration=tmp_path / "cal")
    assert after.targets[0][:3] == pytest.approx([0.5, 0, 2], abs=0.05)
    assert after.raw.max() > 2 * before.raw.max()

    (tmp_path / "cal").write_bytes(dumps(SavedCalibration(PRO, setup.calibration)))
    with pytest.raises(UserError, match="only a background"):
        replayed(take, calibration=tmp_path / "cal")


def test_a_replay_has_the_recorded_room_unless_its_config_has_one(tmp_path):
    setup, frames = moving_reflector(1)
    write_recording(take := tmp_path / "a.mcap", [replace(setup, room=SECOND.room), *frames], "")
    assert replayed(take)[0][0].setup.room == SECOND.room
    (tmp_path / "c.toml").write_text("[room]\nhold_s = 9.0\n")
    assert replayed(take, config=tmp_path / "c.toml")[0][0].setup.room.hold_s == 9


@pytest.mark.parametrize("model, noted", [(None, "paper"), ("paper", "shipped")])
def test_a_replay_under_another_model_says_so_once(tmp_path, caplog, model, noted):
    setup, frames = moving_reflector(4)
    ids = [load_model(name).id for name in ("shipped", "shipped", "paper", "paper")]
    named = [replace(frame, model=model) for frame, model in zip(frames, ids, strict=False)]
    write_recording(take := tmp_path / "a.mcap", [setup, *named], "")
    assert summarise(open_take(take))["model"] == ids[0]
    replayed(take, model=model)
    assert re.findall(r"recorded under the model (\S+),", caplog.text) == [load_model(noted).id]


@pytest.mark.parametrize("pairs", [1, 3])
def test_a_few_pairs_pass_through_import_and_export(tmp_path, pairs):
    setup, frames = moving_reflector(2)
    sensor = replace(PRO, pairs=PRO.pairs[:pairs])
    signals = signals_of(
        PRO, np.array([setup.calibration.background, *tones_in(frames)])[:, :pairs]
    )
    twlive_import([save_capture(tmp_path / "a.npz", sensor, signals[1:], background=signals[0])])
    assert summarise(open_take(tmp_path / "a.mcap"))["range_only"]
    write_outputs([result for _, result in replayed(tmp_path / "a.mcap")], [tmp_path / "b.npz"])
    export = np.load(tmp_path / "b.npz")
    assert export["range_m"][export["profile"].argmax(axis=1)] == pytest.approx([2.07] * 2, abs=0.1)
    assert (export["raw"].any(), export["targets"].shape) == (False, (0, 5))


@contextmanager
def replaying(folder, *arguments):
    endpoint = f"ipc://{folder}/out"
    command = [BIN / "twlive-replay", "--endpoint", endpoint, *map(str, arguments)]
    with subprocess.Popen(command) as child, Subscriber(endpoint, timeout_s=120) as subscriber:
        try:
            yield child, subscriber
        finally:
            child.kill()


@pytest.mark.slow
def test_a_lossless_loop_gives_every_frame_and_ends(takes, tmp_path):
    arguments = takes / "a.mcap", "--lossless", "--loop", "--speed", "max", "--frames", 20
    with replaying(tmp_path, *arguments) as (child, subscriber):
        frames = list(islice(subscriber, 20))
        assert child.wait(60) == 0
    assert [frame.seq for frame in frames] == [7 + i % 8 for i in range(20)]
    assert set(np.diff([frame.mono_ns for frame in frames])) == {100_000_000}
    assert (frames[0].sensor, frames[0].source) == ("hall", "replay")
    assert frames[8].time_ns == 18 * 10**17


@pytest.mark.slow
def test_a_config_names_and_turns_the_stream_and_sigterm_ends_it(takes, tmp_path):
    config = tmp_path / "site.toml"
    config.write_text(
        f'name = "porch"\nstate_dir = "state"\ncontrol = "ipc://{tmp_path}/control"\n'
        '[mounting]\nusb = "up"\n'
    )
    with replaying(tmp_path, takes / "a.npz", "--loop", "--config", config) as (child, subscriber):
        frame = next(iter(subscriber))
        assert not any((tmp_path / name).exists() for name in ("state", "control"))
        child.send_signal(signal.SIGTERM)
        assert child.wait(60) == 0
    assert frame.sensor == "porch"
    assert frame.raw.max(axis=0).argmax() == 15  # at -15°, since the board is upside down


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments, message",
    [
        (["--speed", "0"], "above 0"),
        (["--start", "2", "--end", "1"], "later than --start"),
        (["--loop", "--export", "{out}"], "Leave out --loop"),
        (["--export", "{file}"], "overwrite its input"),
        (["--export", "{out}", "--calibration", "{file}"], "is not a calibration"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, arguments, message):
    file = save_capture(tmp_path / "a.npz", TINY, signals_of(TINY, random_tones(TINY, 1)))
    given = [argument.format(file=file, out=tmp_path / "out.npz") for argument in arguments]
    done = run("twlive-replay", file, *given)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert message in done.stderr
    assert list(tmp_path.iterdir()) == [file]
