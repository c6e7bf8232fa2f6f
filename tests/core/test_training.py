"""`twlive-train`, as a user runs it, on files from the independent simulator."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import twlive
from tests.core.reference import PAIRS, Board, bumpy_wall, echoes, stick_figure
from tests.core.test_denoiser import FIXTURE, errors, processor
from twlive.denoise.chips import ChipCorrection
from twlive.denoise.store import load_model, save_model
from twlive.training.evaluation import evaluate_suite, summarise
from twlive.training.report import tables
from twlive.training.suite import CASES, Case

pytestmark = pytest.mark.slow

WALL = bumpy_wall(np.random.default_rng(4), 0.8, 0.04, 0.08)


def train(*arguments, cwd):
    command = [Path(sys.executable).with_name("twlive-train"), *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def save(path, scenes, background=True, period_s=10.0):
    board = Board(seed=len(path.name))

    def signals(tones):
        spectrum = np.zeros((len(tones), 40, 1025), np.complex64)
        spectrum[..., 504:641] = tones
        return np.fft.irfft(spectrum)

    extra = {"background": signals([board.tones(frames=20)])} if background else {}
    captured = signals([board.tones(echo) for echo in scenes])
    extra["timestamps_s"] = period_s * np.arange(len(scenes))
    np.savez(path, signals=captured, pairs=PAIRS, time_s=np.arange(2048) / 25.6e9, **extra)
    return path.name


def figures(count):
    rng = np.random.default_rng(7)
    return [stick_figure(rng, rng.uniform(-0.7, 0.7), rng.uniform(1.5, 3)) for _ in range(count)]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    save(folder / "wall.npz", [echoes(*figure, WALL) for figure in figures(120)])
    save(folder / "clear.npz", [echoes(*figure) for figure in figures(120)])
    done = train("fit", "--pair", "wall.npz", "clear.npz", "-o", "site.safetensors", cwd=folder)
    assert done.returncode == 0, done.stderr
    rows = "before", "after", "shipped", "blur", "integration", "black", "mean", "ridge", "interval"
    assert all(word in done.stdout for word in rows) and "floor" not in done.stdout
    return folder


def test_a_site_model_fixes_its_wall_for_new_people_and_knows_it_from_none(site):
    model = load_model(str(site / "site.safetensors"))
    before, after = errors(lambda rng: WALL, model, 60)
    assert after < 0.5 * before
    before, after = errors(lambda rng: None, model, 60)
    unwatched = replace(model.site, own_wall=None)
    _, unguarded = errors(lambda rng: None, replace(model, site=unwatched), 60)
    assert after < before + 0.002 < unguarded - 0.05
    # With the sensor moved along the wall, the equaliser no longer fits.
    moved = bumpy_wall(np.random.default_rng(5), 0.8, 0.04, 0.08)
    _, after = errors(lambda rng: moved, model, 60)
    assert after < 1.05 * errors(lambda rng: moved, None, 60)[1]
    assert "other_wall" in processor(model)(echoes(*figures(1)[0])).flags
    process = processor(model)
    assert max(process(0.0).clean.max() for _ in range(200)) < 2.5


def test_a_dozen_poses_are_enough_and_need_not_be_repeated_exactly(tmp_path):
    rng, options = np.random.default_rng(0), []
    for i, (points, strengths) in enumerate(figures(12)):
        moved = points + rng.normal(0, 0.03, 3) + rng.normal(0, 0.01, points.shape)
        wall = save(tmp_path / f"w{i}.npz", [echoes(points, strengths, WALL)] * 3, period_s=0.05)
        options += [
            "--pose",
            wall,
            save(tmp_path / f"clear{i}.npz", [echoes(moved, strengths)] * 2),
        ]
    done = train("fit", *options, "-o", "m", "--start", FIXTURE, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "NMSE on 12 poses" in done.stdout
    model = load_model(str(tmp_path / "m"))
    assert isinstance(model.correction, ChipCorrection), "it inherited a part of format 1"
    before, after = errors(lambda rng: WALL, model, 60)
    assert after < 0.7 * before


def test_a_fit_that_gains_nothing_says_why_and_keeps_the_earlier_file(site):
    earlier = (site / "site.safetensors").read_bytes()
    done = train("fit", "--pair", "clear.npz", "clear.npz", "-o", "site.safetensors", cwd=site)
    assert done.returncode == 1 and "does not beat the shipped one" in done.stderr
    assert "too mild" in done.stderr and (site / "site.safetensors").read_bytes() == earlier


def test_a_bad_wall_seen_too_little_is_not_called_mild(tmp_path):
    rng = np.random.default_rng(2)
    # A wall that is never the same twice stands for a far one, which each place sees differently.
    scenes = [echoes(*figure, bumpy_wall(rng, 0.8, 0.04, 0.5)) for figure in figures(4)]
    wall, clear = save(tmp_path / "w.npz", scenes), [echoes(*figure) for figure in figures(4)]
    done = train("fit", "--pair", wall, save(tmp_path / "cl.npz", clear), "-o", "m", cwd=tmp_path)
    assert done.returncode == 1 and "too little data" in done.stderr, done.stdout
    assert not (tmp_path / "m").exists()


def test_mistakes_get_one_message(site):
    save(site / "short.npz", [echoes(*figure) for figure in figures(2)])
    save(site / "bare.npz", [echoes(*figure) for figure in figures(2)], background=False)
    for arguments, cause in [
        (["-o", "m"], "no files"),
        (["--pair", "wall.npz", "short.npz", "-o", "m"], "use --pose"),
        (["--pair", "bare.npz", "short.npz", "-o", "m"], "no background"),
        (["--pose", "short.npz", "short.npz", "-o", "m"], "Record more poses"),
        (["--pair", "wall.npz", "clear.npz", "-o", "clear.npz"], "left alone"),
        (["--pair", "wall.npz", "clear.npz", "-o", "absent/m"], "cannot write"),
    ]:
        done = train("fit", *arguments, cwd=site)
        assert done.returncode == 1 and cause in done.stderr and "Traceback" not in done.stderr
    assert not (site / "m").exists()


def test_evaluate_scores_files_beside_the_controls(site):
    models = "--model", "site.safetensors", "--model", "paper"
    arguments = *models, "--pair", "wall.npz", "clear.npz", "--json"
    summary = json.loads(train("evaluate", *arguments, cwd=site).stdout)
    scores = {name: score["mean"] for name, score in summary["cases"]["wall"]["nmse"].items()}
    assert scores["model"] < scores["input"] / 2 < scores["black"] == 1
    assert scores["model"] < scores["shipped"] < scores["model 2"] == scores["paper"]
    assert 0 < summary["cases"]["wall"]["nmse"]["model"]["interval"] < scores["model"]
    assert summary == json.loads((site / "evaluation/scores.json").read_text())
    assert (site / "evaluation/sheet.png").read_bytes().startswith(b"\x89PNG")


def test_evaluate_refuses_a_model_of_other_pairs_before_it_makes_its_folder(tmp_path):
    model = load_model("shipped")
    sensor = replace(model.sensor, pairs=model.sensor.pairs[:20])
    save_model(replace(model, sensor=sensor), tmp_path / "m")
    done = train("evaluate", "--model", "m", cwd=tmp_path)
    assert done.returncode == 1 and "does not fit the simulated suite" in done.stderr
    assert not (tmp_path / "evaluation").exists()


def test_the_suite_scores_takes_beside_the_controls():
    chosen = [
        Case("rough", "single"),
        Case("concrete", "still"),
        Case("wood", "walking"),
        CASES[-1],
    ]
    cases = summarise(evaluate_suite({"model": load_model("shipped")}, 3, "validation", chosen))
    text = tables({"models": {"model": "a"}, "source": "suite", "cases": cases})
    assert all(name in text for name in ("wood, walking", "integration + blur"))
    faint = cases["concrete, still"]["nmse"]
    assert faint["integration"]["mean"] < faint["input"]["mean"]
    false = cases["empty room"]["false_frames"]
    assert (false["model"]["mean"], false["mean"]["mean"]) == (0, 1)
    assert cases["rough"]["nmse"]["floor"]["mean"] < cases["rough"]["nmse"]["input"]["mean"]


def test_simulate_writes_a_pair_that_differs_by_the_wall(tmp_path):
    assert train("simulate", "--frames", 3, "--wall", "wood", cwd=tmp_path).returncode == 0
    wall, clear = (np.load(tmp_path / f"simulated/{name}.npz") for name in ("wall", "clear"))
    assert wall["signals"].shape == clear["signals"].shape == (3, 40, 8192)
    assert not np.allclose(wall["background"], clear["background"], atol=1e-3)
    people = np.genfromtxt(tmp_path / "simulated/people.csv", delimiter=",", names=True)
    results = list(twlive.process(str(tmp_path / "simulated/clear.npz")))
    assert people["frame"].tolist() == [0, 1, 2]
    for person, result in zip(people, results, strict=True):
        assert np.hypot(*(result.targets[0][:3:2] - np.array([person["x_m"], person["z_m"]]))) < 0.5
    assert "never overwrites" in train("simulate", cwd=tmp_path).stderr


@pytest.mark.parametrize(("name", "options"), [("shipped", []), ("paper", ["--plain"])])
def test_a_built_in_model_is_rebuilt_by_the_command_that_it_names(name, options, tmp_path):
    done = train("build", *options, "--scenes", 2300, "-o", "m", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    model, recipe = load_model(str(tmp_path / "m")), load_model(name).recipe
    command = recipe["command"].replace(str(recipe["scenes"]), "2300")
    assert model.recipe == recipe | {"scenes": 2300, "command": command}
    before, after = errors(lambda rng: bumpy_wall(rng, 0.8, 0.04, 0.3), model, 60, wall="uneven")
    assert after < (0.9 * before if name == "shipped" else 1)  # A black image scores 1.
