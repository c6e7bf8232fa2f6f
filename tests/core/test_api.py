import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import twlive
from tests.core.reference import PAIRS, TIME_S, Board, at, echoes, to_samples
from twlive.pipeline import Chain, Setup
from twlive.sensor.description import WALABOT_PRO
from twlive.sensor.frame import Frame

ROOT = Path(__file__).parents[2]
REPLAY = Path(sys.executable).with_name("twlive-replay")


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    """A reflector recedes at 0.6 m/s. Frame 7 is spoilt."""
    board, times_s = Board(), np.arange(30) / 20
    signals = np.array([to_samples(board.tones(echoes(at(2 + 0.6 * t, 10, 0)))) for t in times_s])
    signals[7, 3, 5] = np.nan
    background = np.array([to_samples(board.tones()) for _ in range(8)])
    path = tmp_path_factory.mktemp("api") / "take.npz"
    arrays = {"signals": signals, "background": background, "timestamps_s": 100 + times_s}
    np.savez(path, pairs=PAIRS, time_s=TIME_S, **arrays)
    return path


@pytest.mark.slow
def test_the_results_equal_the_exports(capture, tmp_path):
    subprocess.run([REPLAY, capture, "--export", tmp_path / "out.npz"], check=True)
    export, results = np.load(tmp_path / "out.npz"), list(twlive.process(capture))
    assert [result.seq for result in results] == [*range(7), *range(8, 30)] == list(export["seq"])
    for name in ("raw", "clean", "profile"):
        np.testing.assert_array_equal([getattr(result, name) for result in results], export[name])
    targets = [(i, *target) for i, result in enumerate(results) for target in result.targets]
    np.testing.assert_allclose(targets, export["targets"], rtol=1e-6)
    ids = [(i, track.id) for i, result in enumerate(results) for track in result.tracks]
    assert ids == [tuple(row) for row in export["tracks"][:, :2]]


def test_ones_own_signals_give_what_their_file_gives(capture):
    take, own = np.load(capture), []
    pipeline = twlive.Pipeline(PAIRS, TIME_S, background=take["background"]).add_sink(own.append)
    for seq, (signals, stamp_s) in enumerate(
        zip(take["signals"], take["timestamps_s"], strict=True)
    ):
        if seq == 7:
            with pytest.raises(twlive.BadFrameError, match="NaN"):
                pipeline.process(signals, stamp_s)
        else:
            pipeline.process(signals, stamp_s)
    for ours, theirs in zip(own, twlive.process(capture), strict=True):
        assert ours.seq == theirs.seq
        np.testing.assert_allclose(ours.clean, theirs.clean, atol=1e-3)


def test_a_stage_is_reset_after_a_long_gap_and_must_return_its_kind():
    class Counting:
        def reset(self):
            self.frames = 0

        def process(self, result):
            self.frames += 1
            return replace(result, model=str(self.frames)) if result.seq < 4 else None

    pipeline, signals = twlive.Pipeline(PAIRS, TIME_S), to_samples(Board().tones())
    pipeline.add_stage(Counting(), on="result")
    assert [pipeline.process(signals, t).model for t in (0, 1, 5.9, 11)] == list("1231")
    with pytest.raises(TypeError, match=r"Counting\.process must return a Result"):
        pipeline.process(signals, 12)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: twlive.process("absent.mcap"), "absent.mcap"),
        (lambda: twlive.process("sim").add_stage(None, on="image"), "cannot go on 'image'"),
        (lambda: twlive.process("sim").outputs, "no frame has been processed"),
        (lambda: twlive.Pipeline([(1, 19)], TIME_S), "unknown antenna 19"),
        (lambda: twlive.Pipeline(PAIRS, TIME_S, background=np.ones(40)), r"\(40, 2048\)"),
        (lambda: twlive.Pipeline(PAIRS, TIME_S).process(np.ones((2048, 40)), 0), "one row for"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises(twlive.UserError, match=message):
        mistake()


@pytest.mark.slow
def test_the_manuals_examples_run_as_printed(tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    printed = subprocess.check_output(
        [sys.executable, "-c", "".join(blocks)], cwd=tmp_path
    ).decode()
    assert "Target(x_m=" in printed and "(40, 137) (128, 40)" in printed
    assert "0 targets within 1 m, in 40 frames" in printed
    depths_m = re.findall(r"(?:z|someone is) ([\d.]+) m", printed)
    assert np.array(depths_m, float) == pytest.approx([2.0] * 3, abs=0.15)


class Faulty:
    """Blanks the far ranges, but for three frames that it spoils, each in another way."""

    def __init__(self, range_m):
        self.range_m, self.frames = range_m, 0

    def reset(self):
        pass

    def process(self, profiles):
        self.frames += 1
        near = profiles.echoes * (profiles.range_m <= self.range_m)[:, None].astype(float)
        spoilt = {3: None, 4: profiles._replace(echoes=near[:5])}
        if self.frames == 5:
            raise KeyError("oops")
        return spoilt.get(self.frames, profiles._replace(echoes=near))


def config_with(tmp_path, name=f"{__name__}:Faulty", settings="range_m = 1.0", header="[[stages]]"):
    path = tmp_path / "config.toml"
    path.write_text(f'{header}\nclass = "{name}"\non = "profiles"\nsettings = {{ {settings} }}\n')
    return path


def test_a_configs_stage_runs_and_its_failure_costs_one_frame(capture, tmp_path):
    run = twlive.process(capture, config=config_with(tmp_path))
    results = list(run)
    assert [result.seq for result in results[:5]] == [0, 1, 5, 6, 8]
    assert not any(result.targets for result in results)
    assert all(result.targets for result in twlive.process(capture))
    (fault,) = run.faults
    assert ":Faulty raised KeyError: 'oops'" in fault


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"name": "absent:Stage"}, "No module named 'absent'.*PYTHONPATH"),
        ({"name": "mine.Stage"}, "module:Class"),
        ({"settings": "range = 1"}, "unexpected keyword argument 'range'"),
        ({"name": "builtins:dict"}, "`process` and `reset`"),
        ({"header": "[stages]"}, "double brackets"),
    ],
)
def test_a_mistake_in_a_configs_stage_is_named_at_once(tmp_path, mistake, message):
    with pytest.raises(twlive.UserError, match=message):
        twlive.process("sim", config=config_with(tmp_path, **mistake))


def test_a_stage_that_is_added_for_results_gets_images_that_nobody_else_reads():
    class Keeping:
        reset = staticmethod(lambda: None)
        process = staticmethod(lambda result: result)

    chain = Chain(Setup(WALABOT_PRO))
    chain.wants_images = False
    assert chain.process(Frame(0, 0, 0, Board().tones())).raw.size == 0
    chain.add_stage(Keeping(), on="result")
    assert chain.process(Frame(1, 0, 1, Board().tones())).raw.shape == (91, 37)
