import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.files.samples import TINY, csv_text, random_tones, read, signals_of, tones_in
from twlive.errors import UserError
from twlive.files.importers import text_table
from twlive.files.importers.layout import MAX_WHOLE_BYTES
from twlive.files.importers.time_axis import exact_time_axis
from twlive.sensor.description import WALABOT_PRO
from twlive.simulation.hardware import Hardware
from twlive.simulation.radar import Radar
from twlive.simulation.scenes import Scene

TONES = random_tones(TINY, 12)
SIGNALS = signals_of(TINY, TONES)
CLEAN = csv_text(TINY, SIGNALS[0])


def each_line(change):
    return "".join(change(i, line) + "\n" for i, line in enumerate(CLEAN.splitlines()))


def quoted(line):
    return ",".join(f'"{cell.replace(".", ",")}"' for cell in line.split(","))


VARIANTS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": each_line(lambda _, line: quoted(line)),
    "mixed decimal marks": CLEAN.replace(",", ";").replace(".", ",", 40),
    "units and totals": CLEAN.replace("\n", "\ns,V,V,V\n", 1) + "Total,1,2,3\n",
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "capitals": CLEAN.upper(),
    "title rows": "Kitchen wall, tx=1 rx=2 first\n,,,\n" + CLEAN,
    "Excel's separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank lines": CLEAN.replace("\n", "\n\n") + ",,,\n",
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "spaces": CLEAN.replace(",", " , "),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "row numbers": each_line(lambda i, line: f"{i - 1 if i else ''},{line}"),
    "time last": each_line(lambda _, line: ",".join(np.roll(line.split(","), -1))),
    "numpy.savetxt's header": "# " + CLEAN,
    "a unit": CLEAN.replace("time", "Time (s)"),
    "three-digit times": csv_text(TINY, SIGNALS[0], "{:.2E}"),
    "fixed-point times": csv_text(TINY, SIGNALS[0], "{:.12f}"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_gives_the_clean_files_result(tmp_path, variant):
    (tmp_path / "clean.csv").write_text(CLEAN)
    (tmp_path / "variant.csv").write_bytes(VARIANTS[variant].encode())
    (setup,), (frame,) = read(tmp_path / "variant.csv")
    assert setup.sensor == TINY
    np.testing.assert_array_equal(frame.tones, read(tmp_path / "clean.csv")[1][0].tones)
    np.testing.assert_allclose(frame.tones, TONES[0], atol=1e-5)


@given(
    samples=st.integers(1300, 9000),
    step_hz=st.sampled_from([12.5e6, 25e6]),
    form=st.sampled_from(["{:.2e}", "{:.3e}", "{:.5e}", "{:.11f}", "{!r}"]),
)
def test_the_exact_rate_survives_rounding(samples, step_hz, form):
    time_s = np.arange(samples) / (samples * step_hz)
    rounded = np.array([float(form.format(time)) for time in time_s.tolist()])
    np.testing.assert_allclose(exact_time_axis(rounded), time_s, rtol=1e-15)


@pytest.mark.parametrize("taper", ["none", "hann"])
@pytest.mark.parametrize("form", ["{:.2E}", "{:.4f}"])
def test_amplitudes_with_few_digits_keep_their_band(tmp_path, taper, form):
    tones = Radar(Scene(), 2, Hardware(taper=taper)).tones()[:8]
    sensor = replace(WALABOT_PRO, pairs=WALABOT_PRO.pairs[:8])
    (tmp_path / "a.csv").write_text(csv_text(sensor, signals_of(sensor, tones), "{:.2E}", form))
    (setup,), (frame,) = read(tmp_path / "a.csv")
    assert setup.sensor == sensor
    assert np.linalg.norm(frame.tones - tones) < 1e-2 * np.linalg.norm(tones)


@pytest.mark.parametrize(
    "text, message",
    [
        (CLEAN.partition("\n")[2], "not its antenna pairs"),
        (CLEAN.partition("\n")[0], "no samples"),
        (CLEAN.replace(".", ","), "line 2 has 8 cells.*both decimals and cells"),
        (re.sub(r"\n0.0,[^,]+", '\n0.0,"1,234"', CLEAN), "line 2 holds 1,234.*thousands"),
        (re.sub(r"\n0.0,[^,]+", "\n0.0,n/a", CLEAN), "line 2 holds 'n/a'"),
        (CLEAN[:-50], "cut"),
        (CLEAN[:-50] + "\n", "line 257 has 2 cells"),
        (CLEAN[: CLEAN.index("\n", 9000)], "cut"),
        (each_line(lambda i, line: "" if i == 99 else line), "not evenly spaced"),
        (CLEAN.replace("rx=6", "rx=60"), "unknown antenna 60"),
        (CLEAN.replace("rx=6", "rx"), "column 4"),
        (re.sub(r"\n0.0,[^,]+", "\n0.0,nan", CLEAN), "NaN"),
        (csv_text(TINY, SIGNALS[0], "{:.3f}"), "does not rise"),
        (CLEAN + "1" * 40_000, "line 258 is past the limit"),
        (CLEAN + "\n" * 3000, "past the limit"),
    ],
    ids=lambda value: value if len(value) < 50 else "",
)
def test_a_wrong_file_gets_a_message_that_names_the_cause(tmp_path, monkeypatch, text, message):
    monkeypatch.setattr(text_table, "_MAX_LINE", 30_000)
    monkeypatch.setattr(text_table, "_MAX_LINES", 3000)
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(UserError, match=f"a.csv.*{message}"):
        read(tmp_path / "a.csv")


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "a.csv").open("w") as file:
        file.write(CLEAN)
        file.truncate(MAX_WHOLE_BYTES + 1)
    with pytest.raises(UserError, match="limit of 256 MiB"):
        read(tmp_path / "a.csv")


def save_folder(folder, signals):
    folder.mkdir(exist_ok=True)
    for index, frame in enumerate(signals):
        (folder / f"take_{index}_signals.csv").write_text(csv_text(TINY, frame))
    return folder


def test_a_folder_is_read_in_natural_order_past_its_clutter(tmp_path):
    save_folder(tmp_path, SIGNALS)
    for clutter in ("._take_0_signals.csv", "take_0_im_2d.csv", "take_0_im_3d_axes.csv", "notes"):
        (tmp_path / clutter).write_text("1,2\n")
    turned = replace(TINY, pairs=TINY.pairs[::-1])
    (tmp_path / "take_5_signals.csv").write_text(csv_text(turned, SIGNALS[5, ::-1]))
    (setup,), frames = read(tmp_path)
    assert setup.calibration.background is None
    assert [frame.seq for frame in frames] == list(range(12))
    np.testing.assert_allclose(tones_in(frames), TONES, atol=1e-5)


@pytest.mark.parametrize("name, named", [("take/Background", False), ("empty room", True)])
def test_a_background_folder_is_averaged(tmp_path, name, named):
    folder = save_folder(tmp_path / "take", SIGNALS[:2])
    empty = save_folder(tmp_path / name, SIGNALS[2:])
    (setup,), frames = read(folder, background=empty if named else None)
    assert len(frames) == 2
    np.testing.assert_allclose(setup.calibration.background, TONES[2:].mean(axis=0), atol=1e-5)


@pytest.mark.parametrize("text", ["", CLEAN[:-50], CLEAN[: CLEAN.index("\n", 9000)]], ids=len)
def test_a_bad_first_file_leaves_a_gap(tmp_path, caplog, text):
    save_folder(tmp_path, SIGNALS[:2])
    (tmp_path / "take_0_signals.csv").write_text(text)
    (setup,), frames = read(tmp_path)
    assert setup.sensor == TINY
    assert [frame.seq for frame in frames] == [1]
    assert "take_0_signals.csv" in caplog.text


@pytest.mark.parametrize("form", ["{}_{}_signals.csv", "{}-{:03d}.csv"])
def test_two_captures_in_a_folder_are_told_apart(tmp_path, form):
    for index, frame in enumerate(SIGNALS[:4]):
        (tmp_path / form.format(f"wall{index // 2}", index % 2)).write_text(csv_text(TINY, frame))
    with pytest.raises(UserError, match=r"prefixes 'wall0', 'wall1'.*/wall1"):
        read(tmp_path)
    for path in (tmp_path / "wall1", tmp_path):
        (setup,), frames = read(path, background=tmp_path / "wall0")
        np.testing.assert_allclose(tones_in(frames), TONES[2:4], atol=1e-5)
        np.testing.assert_allclose(setup.calibration.background, TONES[:2].mean(axis=0), atol=1e-5)


@pytest.mark.parametrize(
    "names",
    [("a", "b"), ("hall 2024-05-01 12-00-59", "hall 2024-05-01 12-01-00"), ("1714.9", "1715.0")],
)
def test_names_that_are_times_or_letters_are_one_capture(tmp_path, names):
    for name, frame in zip(names, SIGNALS, strict=False):
        (tmp_path / f"{name}.csv").write_text(csv_text(TINY, frame))
    np.testing.assert_allclose(tones_in(read(tmp_path)[1]), TONES[:2], atol=1e-5)
