"""The paper's network on a user's own images: `fit --images`, `export` and `twlive.Autoencoder`."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import scipy.io

import twlive
from tests.files.samples import BIN
from twlive.cli.train.export import command as export
from twlive.cli.train.fit import command as fit
from twlive.denoise.store import load_model
from twlive.files.export.outputs import write_outputs
from twlive.files.named_arrays import read_images
from twlive.pipeline import Chain
from twlive.simulation import Person, Scene, simulate
from twlive.training.report import tables

PAGE = (Path(__file__).parents[2] / "docs/images.md").read_text()
BLOCKS = re.findall(r"```(python|sh)\n(.*?)```", PAGE, re.DOTALL)
FORMULA = next(code for _, code in BLOCKS if "def denoise" in code)

RNG = np.random.default_rng(0)
CLEAR = (RNG.random((100, 4)) ** 4 @ RNG.random((4, 48)) ** 8).reshape(100, 6, 8)
WALL = 7 * CLEAR[:, ::-1] + RNG.normal(0, 0.001, CLEAR.shape)


def by_the_manual():
    exec(FORMULA, names := {"np": np})
    return names["denoise"]


def separate_scenes():
    take = simulate(Scene((Person(((-1, 2), (1, 3))),)), 180, 1 / 60)
    return take, [*map(Chain(take.setup()).process, take.frames())]


def assert_the_formula_gives_clean(model):
    take, _ = separate_scenes()
    for result in map(Chain(take.setup(), load_model(model)).process, take.frames()):
        assert result.targets and not np.allclose(result.clean, result.raw, atol=1)
        clean = by_the_manual()(result.raw)
        np.testing.assert_allclose(clean, result.clean, atol=1e-3 * result.raw.max())


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(BIN), prepend=os.pathsep)


@pytest.mark.slow
def test_the_page_runs_as_printed_and_its_model_runs_in_the_chain(capsys):
    names = {}
    for language, code in BLOCKS:
        if language == "python":
            exec(code, names)
        else:
            table = subprocess.check_output(["sh", "-ec", code], text=True)
    errors = {name: float(value) for name, value in re.findall(r"\| (\w+) +\| ([\d.]+)", table)}
    assert errors["after"] < errors["before"] / 5 < errors["black"] == 1
    assert errors["ridge"] < errors["mean"]
    assert float(re.search(r"NMSE (\S+),", capsys.readouterr().out)[1]) < errors["before"] / 5
    loss = np.genfromtxt("mine.loss.csv", delimiter=",", names=True)["objective"]
    assert loss[-1] < loss[0] / 2
    assert Path("mine.loss.png").read_bytes().startswith(b"\x89PNG")
    assert_the_formula_gives_clean("mine.safetensors")


def test_the_manuals_formula_gives_the_built_in_models_clean():
    export("paper", Path("weights.npz"))
    assert_the_formula_gives_clean("paper")


@pytest.mark.parametrize("mapping", ["linear", "tanh", "sigmoid"])
def test_any_shape_is_learnt_and_exported_but_the_daemon_refuses_it(mapping):
    network = twlive.Autoencoder(hidden=20, mapping=mapping).fit(WALL[:80], CLEAR[:80])
    assert network.score(WALL[80:], CLEAR[80:]) > 0.9
    assert (network.W1_.shape, network.W2_.shape) == ((20, 48), (48, 20))
    network.save("m")
    for name in ("weights.npz", "weights.mat") * 2:
        export("m", Path(name))
    np.testing.assert_allclose(by_the_manual()(WALL[90]), network.predict(WALL)[90], atol=1e-4)
    matlab = scipy.io.loadmat("weights.mat")
    np.testing.assert_array_equal(matlab["W2"], network.W2_)
    assert (matlab["b1"].shape, matlab["mapping"][0]) == ((20, 1), mapping)
    with pytest.raises(twlive.UserError, match=r"for images of \(6, 8\)"):
        load_model("m")


def test_each_kind_of_file_gives_its_images():
    np.save("a.npy", np.asfortranarray(WALL))
    np.savez_compressed("b.npz", any_name=WALL)
    scipy.io.savemat("c.mat", {"any_name": WALL})
    scipy.io.savemat("d:e.mat", {"wall": WALL, "clear": CLEAR})
    for name in ("a.npy", "b.npz", "c.mat", "d:e.mat:wall"):
        np.testing.assert_array_equal(read_images(Path(name)), WALL)
    _, results = separate_scenes()
    write_outputs(results, [Path("export.npz")])
    np.testing.assert_array_equal(read_images(Path("export.npz")), [r.raw for r in results])


def test_held_out_pairs_are_never_fitted_and_black_ones_are_left_out(capsys):
    clear = RNG.random(CLEAR.shape) ** 8  # which nothing can predict, though it can be memorised
    clear[:10] = 0
    np.savez("a.npz", wall=RNG.random(CLEAR.shape), clear=clear)
    fit(Path("m"), images=(Path("a.npz:wall"), Path("a.npz:clear")))
    table = capsys.readouterr().out
    assert 14 <= int(re.search(r"(\d+) held-out", table)[1]) <= 20
    assert float(re.search(r"after +\| (\S+)", table)[1]) > 0.8


@pytest.mark.parametrize(
    "wall, options, message",
    [
        (WALL[:50], {}, r"\(50, 6, 8\) and the clear ones \(100, 6, 8\)"),
        (WALL[0], {}, r"as \(n, rows, columns\)"),
        (WALL * 1j, {}, "real amplitudes"),
        (np.where(np.arange(100)[:, None, None] == 3, np.nan, WALL), {}, "wall image 3 holds NaN"),
        (20 * np.log10(CLEAR / 9), {}, "decibels"),
        (np.moveaxis(WALL, 0, 2), {}, "permute"),
        ({"a": WALL, "b": WALL}, {}, r"wall\.mat:NAME"),
        (b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM", {}, "-v7"),
        (b"", {}, "damaged"),
        (WALL, {"mapping": "relu"}, "linear, tanh or sigmoid"),
        (WALL, {"hidden": 0}, "1 to 10000 hidden"),
        (WALL, {"start": "none"}, "Leave out one kind"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_named_and_nothing_is_written(wall, options, message):
    np.save("clear.npy", CLEAR)
    if isinstance(wall, bytes):
        Path("wall.mat").write_bytes(wall)
    else:
        scipy.io.savemat("wall.mat", wall if isinstance(wall, dict) else {"wall": wall})
    with pytest.raises(twlive.UserError, match=message):
        fit(Path("m"), images=(Path("wall.mat"), Path("clear.npy")), **options)
    assert sorted(path.name for path in Path().iterdir()) == ["clear.npy", "wall.mat"]


def test_export_takes_only_a_plain_model_and_replaces_only_weights():
    with pytest.raises(twlive.UserError, match="no plain one"):
        export("shipped", Path("a.npz"))
    np.savez("a.npz", wall=WALL)
    with pytest.raises(twlive.UserError, match="left alone"):
        export("paper", Path("a.npz"))


def test_a_model_that_is_scored_under_two_names_has_one_column():
    models = {"model": "a", "model 2": "b", "shipped": "a", "paper": "b"}
    scores = dict.fromkeys(models, {"mean": 0.5, "spread": 0, "interval": 0})  # noqa: RUF024
    case = {"takes": 1, "frames": 1, "nmse": scores}
    text = tables({"models": models, "source": "files", "cases": {"wall": case}})
    assert re.search(r"\| frames \| model +\| model 2 +\|\n", text)
    assert "where model is a, model 2 is b." in text
