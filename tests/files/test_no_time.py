"""Where a file does not tell the time, its frames say so, and `import --rate` supplies it."""

import numpy as np
import pytest

import twlive
from tests.files.samples import TINY, csv_text, random_tones, read, save_capture, signals_of
from twlive.cli.commands.import_ import command as twlive_import
from twlive.cli.commands.info import command as twlive_info
from twlive.files.export.outputs import write_outputs
from twlive.files.timeline import fix_timestamps
from twlive.sensor.frame import NO_TIME

SIGNALS = signals_of(TINY, random_tones(TINY, 12))
ADVICE = "`twlive import --rate HZ`"


def folder_of_tables(folder):
    (take := folder / "take").mkdir()
    for index, frame in enumerate(SIGNALS):
        (take / f"{index}.csv").write_text(csv_text(TINY, frame))
    return take


def one_table(folder):
    (folder / "take.csv").write_text("".join(csv_text(TINY, frame) for frame in SIGNALS))
    return folder / "take.csv"


def capture(stamps_s):
    return lambda folder: save_capture(folder / "take.npz", TINY, SIGNALS, timestamps_s=stamps_s)


@pytest.mark.parametrize(
    "make",
    [
        folder_of_tables,
        one_table,
        capture(None),
        capture(np.zeros(12)),
        capture(np.full(12, np.nan)),
        capture(1.8e12 + 80 * np.arange(12)),  # milliseconds
        capture(80.0 * np.arange(12)),  # milliseconds from the start
        capture(2e8 + np.cumsum([58, 63, 60] * 4)),  # and from the boot
        capture(5e7 * np.arange(12)),  # nanoseconds
        capture(np.r_[1:6, 7:14]),  # frame numbers, with one lost
        capture(739_000.5 + np.arange(12) / 20 / 86_400),  # MATLAB's days
        capture(np.arange(12) / 10 / 60),  # minutes
        capture(np.float32(1.8e9 + np.arange(12) / 50)),
    ],
)
def test_the_flag_lasts_until_a_rate_is_supplied(tmp_path, caplog, capsys, make):
    twlive_import([file := make(tmp_path)])
    assert caplog.text.count(ADVICE) == 1
    for take in (file, tmp_path / "take.mcap"):
        caplog.clear()
        write_outputs(twlive.process(take), [tmp_path / "out.npz"])
        assert [NO_TIME in flags for flags in np.load(tmp_path / "out.npz")["flags"]] == [True] * 12
        twlive_info([take])
        assert (caplog.text.count(ADVICE), ADVICE in capsys.readouterr().out) == (1, True)

        caplog.clear()
        twlive_import([take], timed := tmp_path / f"timed{take.suffix}.mcap", rate=12.5)
        due = [(80_000_000 * index, ()) for index in range(12)]
        assert [(frame.mono_ns, frame.flags) for frame in read(timed)[1]] == due
        assert ADVICE not in caplog.text


@pytest.mark.parametrize("start_s", np.linspace(0, 128, 7))
@pytest.mark.parametrize("length_s", [30, 120, 600])
@pytest.mark.parametrize("tick_s", [0.016, 1, 10, 128])
def test_a_coarse_clock_gives_the_right_pace_or_none(start_s, length_s, tick_s):
    true_s = 1.8e9 + start_s + 0.37 + np.arange(0, length_s, 0.08)
    time_ns, _, untold = fix_timestamps(true_s // tick_s * tick_s)
    assert untold.mean() > 0.9 if tick_s > 1 else not untold.any()
    steps_s = np.diff(time_ns)[~(untold[1:] | untold[:-1])] / 1e9
    assert steps_s == pytest.approx(0.08, abs=0.017)


def test_only_the_stretch_without_stamps_has_no_time():
    stamps_s = 1.8e9 + np.arange(300) / 20
    stamps_s[20:25] = stamps_s[100:200] = np.nan
    _, fixed, untold = fix_timestamps(stamps_s)
    assert (fixed.tolist(), np.flatnonzero(untold).tolist()) == (
        [*range(20, 25)],
        [*range(99, 201)],
    )


@pytest.mark.parametrize(
    "start_s, period_s",
    [(0, 0.01), (0, 0.5), (7, 1.25), (0, 10), (0, 60), (5e3, 120.1), (1.8e9, 1), (1.8e9, 100)],
)
def test_a_slow_sensor_and_separate_scenes_keep_their_times(start_s, period_s):
    time_ns, _, untold = fix_timestamps(start_s + period_s * np.arange(100))
    assert np.diff(time_ns) / 1e9 == pytest.approx(period_s)
    assert not untold.any()
