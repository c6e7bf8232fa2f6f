"""A folder with one file for each pair."""

from dataclasses import replace

import numpy as np
import pytest

from tests.files.samples import random_tones, read, signals_of, tones_in
from tests.files.test_layouts import BOTH, NOTHING, RATE, SENSOR, TIME_S, array, table
from twlive.errors import UserError

TONES = random_tones(SENSOR, 5)
SIGNALS = signals_of(SENSOR, TONES)


def numbered(own, _):
    return table([(*at, value) for at, value in np.ndenumerate(own)], ["run", "no", "signal"])


def rows(own, _):
    return table(own)


def headed(own, pair):
    columns = np.c_[np.tile(TIME_S, len(own)), own.ravel()]
    return table(columns, ["time", "tx={} rx={}".format(*pair)])


def save(folder, name, writer, triggers):
    for index, pair in enumerate(SENSOR.pairs):
        writer(SIGNALS[:triggers, index], pair)(folder / name.format(*pair, index=index))


@pytest.mark.parametrize("triggers", [3, 5], ids=["as many as pairs", "more"])
@pytest.mark.parametrize(
    "name, writer, given",
    [
        ("{}-{}.csv", numbered, BOTH),
        ("{}-{}.csv", numbered, RATE),
        ("2027_TX{}_RX{}.txt", rows, RATE),
        ("pair_{}_{}.npy", lambda own, _: array(own), RATE),
        ("{index}.csv", headed, NOTHING),
    ],
)
def test_each_file_gives_its_own_pair_of_every_trigger(tmp_path, name, writer, given, triggers):
    save(tmp_path, name, writer, triggers)
    (setup,), frames = read(tmp_path, given=given)
    assert setup.sensor == SENSOR
    np.testing.assert_allclose(tones_in(frames), TONES[:triggers], atol=1e-5)


def test_a_file_that_ends_early_costs_only_the_triggers_that_it_lacks(tmp_path, caplog):
    save(tmp_path, "{}-{}.csv", rows, 5)
    table(SIGNALS[:4, 2])(tmp_path / "17-6.csv")
    np.testing.assert_allclose(tones_in(read(tmp_path, given=RATE)[1]), TONES[:4], atol=1e-5)
    assert "frame 4 is dropped: '17-6.csv': it ends early" in caplog.text


@pytest.mark.parametrize("triggers", [3, 5])
@pytest.mark.parametrize("writer", [numbered, rows])
def test_files_that_do_not_name_their_pairs_are_refused_and_never_swapped(
    tmp_path, writer, triggers
):
    save(tmp_path, "antennas{index}.csv", writer, triggers)
    with pytest.raises(UserError, match=r"name it after that pair, as in 4-2\.csv"):
        read(tmp_path, given=BOTH)


def test_a_square_array_with_its_pairs_first_is_refused(tmp_path):
    np.save(tmp_path / "a.npy", SIGNALS[:3].swapaxes(0, 1))
    with pytest.raises(UserError, match=r"Save it as \(frames, pairs, samples\)"):
        read(tmp_path / "a.npy", given=BOTH)


@pytest.mark.parametrize("cell", ["", "n/a"])
def test_a_row_whose_first_cell_is_spoilt_puts_no_pair_out_of_turn(tmp_path, cell):
    save(tmp_path, "{}-{}.csv", rows, 5)
    lines = (file := tmp_path / "4-3.csv").read_text().splitlines()
    spoilt = f"{cell},{lines[1].partition(',')[2]}"
    heading = ",".join(["", *map(str, range(1, SENSOR.samples))])
    file.write_text("\n".join([heading, *lines, spoilt.replace(cell, "Total", 1)]))
    np.testing.assert_allclose(tones_in(read(tmp_path, given=RATE)[1]), TONES, atol=1e-5)
    file.write_text("\n".join([lines[0], spoilt, *lines[2:]]))
    with pytest.raises(UserError, match=f"line 2 holds '{cell}', which is no number"):
        read(tmp_path, given=RATE)


def test_a_column_of_words_among_bare_numbers_is_named(tmp_path):
    save(tmp_path, "{}-{}.csv", numbered, 3)
    (file := tmp_path / "4-3.csv").write_text(file.read_text().replace("\n", ",kitchen\n"))
    with pytest.raises(UserError, match="line 2 holds 'kitchen'"):
        read(tmp_path, given=RATE)


def test_numbered_samples_part_records_that_are_shorter_than_usual(tmp_path):
    short = replace(SENSOR, samples=SENSOR.samples // 2, first_bin=SENSOR.first_bin // 2)
    tones = random_tones(short, 4)
    for pair, own in zip(short.pairs, signals_of(short, tones).swapaxes(0, 1), strict=True):
        numbered(own, pair)(tmp_path / "{}-{}.csv".format(*pair))
    np.testing.assert_allclose(tones_in(read(tmp_path, given=RATE)[1]), tones, atol=1e-5)
