import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

from twlive.errors import UserError
from twlive.paper import experiments
from twlive.paper.pairs import Pairs, Standing
from twlive.paper.plan import FULL, QUICK, RunSize
from twlive.simulation.fdtd.cache import cache_dir
from twlive.simulation.fdtd.room import Domain
from twlive.support.atomic import check_output
from twlive.training.report import PLOT

pytestmark = pytest.mark.slow


class ScreenDomain(Domain):
    """Stands in for minutes of FDTD: a wall is a fixed phase error at each element."""

    def fields(self, wall):
        shape = (10, *self.kept.shape)
        if wall is None:
            return np.ones((1, *shape), np.complex64)
        phase = np.random.default_rng(len(wall.inserts)).normal(0, 0.5, (10, 1, 1))
        return np.multiply.outer([0.5, 0.02j], np.exp(1j * phase) * np.ones(shape)).astype("c8")


TINY = RunSize("", ScreenDomain(0.64, 2.4, 3.6), 2, 3, (10,), 5, (80,), (20,), iterations=3)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        experiments.reproduce(folder, TINY)
    return folder


@pytest.fixture(scope="module")
def wood():
    return Standing("wood", training_percent=100).split(TINY, held_out=False)[0]


def test_every_table_stands_beside_the_paper_and_the_controls(run):
    results = json.loads((run / "results.json").read_text())
    assert [len(results[f"table_{n}"]) for n in (2, 3, 4, 6)] == [4, 4, 10, 6]
    assert results["table_2"][-1]["wall"] == "mixed"
    assert results["table_2"][-1]["paper"] == {"before": 0.43, "after": 0.84}
    for row in results["table_3"]:
        assert row["seen"]["black"] == row["held_out"]["black"] == 1
        assert row["seen"]["after"] < row["seen"]["before"] / 2
        assert row["seen"]["after"] < row["held_out"]["after"]
    for row in results["table_6"][3:]:
        assert 0 < row["seen"]["floor"] < row["seen"]["mean"]


def nmse(image, truth):
    return np.linalg.norm(image - truth) ** 2 / np.linalg.norm(truth) ** 2


def ssim(image, truth):
    """Wang et al.'s equation 13, with their Gaussian window of 11 pixels."""
    products = image, truth, image**2, truth**2, image * truth
    x, y, xx, yy, xy = (gaussian_filter(p, 1.5, truncate=3.5)[5:-5, 5:-5] for p in products)
    luminance = (2 * x * y + 0.01**2) / (x**2 + y**2 + 0.01**2)
    return np.mean(luminance * (2 * (xy - x * y) + 0.03**2) / (xx - x**2 + yy - y**2 + 0.03**2))


@pytest.mark.parametrize(("metric", "paper"), [(ssim, "0.23 → 0.91"), (nmse, "33.76 → 4.24")])
def test_a_printed_row_is_what_its_images_score_by_the_formulas(run, wood, metric, paper):
    table = (run / "tables.md").read_text().partition("Table VI:")[2].splitlines()
    header, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table[2:])
    (row,) = (row for row in rows if row[:3] == ["wood", "80", metric.__name__])
    printed = dict(zip(header, row, strict=True))

    # By person and take. The last take is the test, or else the last person.
    wall, clear, again = (
        (images / images.max(axis=(1, 2), keepdims=True)).reshape(4, 5, 91, 37)
        for images in wood[:3]
    )
    mean, their_mean = clear[:, :4].mean(axis=(0, 1)), clear[:3, :4].mean(axis=(0, 1))
    cases = {
        "here": (wall[:, 4], clear[:, 4]),
        "black": (0 * wall[:, 4], clear[:, 4]),
        "mean": ([mean / mean.max()] * 4, clear[:, 4]),
        "floor": (again[:, 4], clear[:, 4]),
        "new people": (wall[3], clear[3]),
        "their mean": ([their_mean / their_mean.max()] * 5, clear[3]),
    }
    assert printed["paper"] == paper
    for column, (images, truths) in cases.items():
        before = float(printed[column].partition("→")[0])
        assert before == pytest.approx(np.mean(list(map(metric, images, truths))), abs=6e-4), column


def test_a_second_run_replaces_its_own_outputs(run):
    for name, kind in (("results.json", experiments._RESULTS), ("tables.md", experiments._TABLES)):
        check_output(run / name, kind)
    check_output(run / "sweep.png", PLOT)
    with pytest.raises(UserError):
        check_output(run / "tables.md", PLOT)


def test_the_pictures_are_drawn(run):
    for name in ("fields", "walking", "standing", "sweep"):
        with Image.open(run / f"{name}.png") as picture:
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


def test_a_panels_image_is_of_the_same_take_as_its_clear_image(wood):
    wall, clear = (images.reshape(20, -1) for images in (wood.wall, wood.clear))
    assert np.corrcoef(wall, clear)[:20, 20:].argmax(axis=1).tolist() == list(range(20))


def test_an_interrupted_run_resumes_but_never_from_another_plan():
    calls = []

    def step(name):
        calls.append(name)
        if calls == ["a", "b"]:
            raise KeyboardInterrupt
        return {"name": name}

    def run_steps(plan):
        return {n: experiments.resumable(n, plan, lambda n=n: step(n)) for n in "abc"}

    with pytest.raises(KeyboardInterrupt):
        run_steps(QUICK)
    assert run_steps(QUICK) == {name: {"name": name} for name in "abc"}
    run_steps(QUICK)
    assert calls == list("abbc")
    run_steps(replace(QUICK, takes=21))
    for path in cache_dir().iterdir():
        path.write_bytes(path.read_bytes()[:50])
    run_steps(QUICK)
    assert calls == list("abbc" + "abc" * 2)


def test_an_output_that_is_a_file_is_refused_and_kept(tmp_path):
    taken = tmp_path / "notes"
    taken.write_text("mine")
    command = [Path(sys.executable).with_name("twlive-train"), "reproduce", "-o", taken]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 1
    assert done.stderr.startswith("error: cannot make the folder")
    assert taken.read_text() == "mine"
