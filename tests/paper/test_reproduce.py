import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from twlive.errors import UserError
from twlive.paper import experiments
from twlive.paper.journal import run_steps
from twlive.paper.pairs import Pairs, Simulated
from twlive.paper.plan import FULL, QUICK, Plan
from twlive.paper.report import markdown
from twlive.simulation.fdtd.room import Room
from twlive.support.atomic import check_output
from twlive.training.report import PLOT

pytestmark = pytest.mark.slow


class ScreenRoom(Room):
    """Stands in for minutes of FDTD: a wall is a fixed phase error at each element."""

    def fields(self, wall):
        shape = (10, *self.kept.shape)
        if wall is None:
            return np.ones((1, *shape), np.complex64)
        phase = np.random.default_rng(len(wall.inserts)).normal(0, 0.5, (10, 1, 1))
        return np.multiply.outer([0.5, 0.02j], np.exp(1j * phase) * np.ones(shape)).astype("c8")


TINY = Plan("", ScreenRoom(0.64, 2.4, 3.6), 2, 3, (10,), 5, (80,), (20,), iterations=3)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run") / "new" / "folder"
    return folder, experiments.reproduce(folder, TINY)


def test_every_table_stands_beside_the_paper_and_the_controls(run):
    folder, results = run
    assert json.loads((folder / "results.json").read_text()) == results
    assert (folder / "tables.md").read_text() == markdown(results)
    assert [len(results[f"table_{n}"]) for n in (2, 3, 4, 6)] == [4, 4, 10, 6]
    assert results["table_2"][-1]["wall"] == "mixed"
    assert results["table_2"][-1]["paper"] == {"before": 0.43, "after": 0.84}
    assert "| mixed | 80 | ssim | 0.22 → 0.89 |" in " ".join(markdown(results).split())
    for row in results["table_3"]:
        assert row["seen"]["black"] == row["held_out"]["black"] == 1
        assert row["seen"]["after"] < row["seen"]["before"] / 2
        assert row["seen"]["after"] < row["held_out"]["after"]
    for row in results["table_6"][3:]:
        assert 0 < row["seen"]["floor"] < row["seen"]["mean"]


def test_a_second_run_replaces_its_own_outputs(run):
    for name, kind in (("results.json", experiments._RESULTS), ("tables.md", experiments._TABLES)):
        check_output(run[0] / name, kind)
    check_output(run[0] / "sweep.png", PLOT)
    with pytest.raises(UserError):
        check_output(run[0] / "tables.md", PLOT)


def test_the_pictures_are_drawn(run):
    for name in ("fields", "walking", "standing", "sweep"):
        with Image.open(run[0] / f"{name}.png") as picture:
            assert np.asarray(picture.convert("L")).std() > 10


def test_the_full_plan_covers_every_published_cell():
    assert len(list(experiments._cells(FULL))) == 20 + 20 + 10 + 24


@pytest.mark.parametrize("percent", [20, 80])
def test_no_take_is_on_both_sides_and_held_out_people_are_never_trained_on(percent):
    _, person, take, frame = np.indices((2, 4, 75, 3)).reshape(4, -1)
    pairs = Pairs(*[np.zeros((len(take), 1, 1))] * 3, person, take, frame)
    training, test = pairs.split(percent, held_out=False)
    assert len(training.take) == len(take) * percent / 100 == len(take) - len(test.take)
    assert not set(training.take) & set(test.take)
    training, test = pairs.split(percent, held_out=True)
    assert (set(training.person), set(test.person)) == ({0, 1, 2}, {3})


def test_a_panels_image_is_of_the_same_take_as_its_clear_image():
    pairs = Simulated(TINY).standing("wood")
    wall, clear = (images.reshape(20, -1) for images in (pairs.wall, pairs.clear))
    assert np.corrcoef(wall, clear)[:20, 20:].argmax(axis=1).tolist() == list(range(20))


def test_an_interrupted_run_resumes_but_never_from_another_plan(tmp_path):
    path, calls = tmp_path / "progress.json", []

    def step(name):
        calls.append(name)
        if calls == ["a", "b"]:
            raise KeyboardInterrupt
        return {"name": name}

    steps = {name: lambda name=name: step(name) for name in "abc"}
    with pytest.raises(KeyboardInterrupt):
        run_steps(path, QUICK, steps)
    assert run_steps(path, QUICK, steps) == {name: {"name": name} for name in "abc"}
    run_steps(path, QUICK, steps)
    assert calls == list("abbc")
    run_steps(path, replace(QUICK, takes=21), steps)
    path.write_text(path.read_text()[:50])
    run_steps(path, QUICK, steps)
    assert calls == list("abbc" + "abc" * 2)


def test_an_output_that_is_a_file_is_refused_and_kept(tmp_path):
    taken = tmp_path / "notes"
    taken.write_text("mine")
    command = [Path(sys.executable).with_name("twlive-train"), "reproduce", "-o", taken]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 1
    assert done.stderr.startswith("error: cannot make the folder")
    assert taken.read_text() == "mine"
