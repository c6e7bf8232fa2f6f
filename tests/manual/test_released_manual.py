"""What the second release's manual shows keeps working: its examples, names and options."""

import importlib
import re
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
import typer

import twlive
from twlive.files.take import open_take

PAGES = {
    page.split("\n")[0]: "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    for page in Path(__file__).with_name("released.md").read_text().split("\n## ")
}


@pytest.mark.slow
def test_the_python_page_and_the_capture_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(PAGES["python.md"], names := {})
    printed = capsys.readouterr().out
    assert "0 targets within 1 m, in 40 frames" in printed
    depths_m = re.findall(r"(?:z|someone is) ([\d.]+) m", printed)
    assert np.array(depths_m, float) == pytest.approx([2.0] * 3, abs=0.15)
    outputs, sensor = names["pipeline"].outputs, names["sensor"]
    assert (outputs.tones.shape, outputs.point_cloud.shape[1]) == ((40, 137), 4)
    assert outputs.shown.echoes.shape == outputs.integrated.echoes.shape == (128, 40)

    names |= {"np": np, "pairs": sensor.pairs, "time_s": sensor.time_s}
    exec(PAGES["files.md"], names | {"signals": [names["signals"]]})
    assert open_take(tmp_path / "take.npz").sensor == sensor
    (result,) = twlive.process("take.npz")
    assert result.targets[0].z_m == pytest.approx(2.0, abs=0.15)


@pytest.mark.slow
def test_the_simulators_page(capsys):
    exec(PAGES["simulator.md"], {})
    places_m = np.array(re.findall(r"x (\S+) m, z (\S+) m", capsys.readouterr().out), float)
    np.testing.assert_allclose(places_m, [(0, 2), (0, 2)], atol=0.25)


NAMES = {
    "twlive": "process Pipeline UserError BadFrameError",
    "twlive.stream": "Subscriber load_client_keys FrameMessage TracksMessage ProfileMessage "
    "StatusMessage",
    "twlive.simulation": "Person Walk Stand Sit Lie Away Build Pose SITTING LYING Breathing Fan "
    "Door Curtain Chair Pet Reflector random_wall Slab Layer Room Hardware Flaws Scene simulate",
    "twlive.simulation.fdtd.walabot": "full_wave_wall",
}
FIELDS = {
    "twlive:Result": "seq time_ns mono_ns flags model raw clean profile range_m targets tracks "
    "zones",
    "twlive:Target": "x_m y_m z_m snr_db",
    "twlive:Track": "id x_m y_m z_m vx_m_s vz_m_s range_m snr_db age_s unseen_s activity "
    "breaths_per_minute chest_mm zones",
    "twlive.simulation:Truth": "x_m y_m z_m range_m person moving breaths_per_minute",
    "twlive.simulation:Person": "route_m plan",
    "twlive.simulation:Build": "seed",
    "twlive.simulation:Room": "furniture multipath_db",
    "twlive.simulation:Hardware": "sweep_s schedule flaws with_pairs",
}
OPTIONS = {
    "commands.demo": "endpoint frames port terminal",
    "commands.run": "source config endpoint control model record rate frames",
    "commands.status": "json control config",
    "commands.calibrate": "walk reflector from control config",
    "commands.record": "duration rotate-mb rotate-s min-free-mb control config",
    "commands.view": "terminal endpoint key server-key",
    "commands.track": "publish",
    "commands.mqtt": "broker",
    "commands.info": "json",
    "commands.import_": "output background pairs sample-rate rate",
    "commands.doctor": "save json",
    "replay": "endpoint model calibration background config speed start end frames loop lossless "
    "export",
    "train.reproduce": "output quick json",
}


@pytest.mark.parametrize("module", NAMES)
def test_the_names(module):
    assert set(NAMES[module].split()) <= set(dir(importlib.import_module(module)))


@pytest.mark.parametrize("where", FIELDS)
def test_the_fields(where):
    module, name = where.split(":")
    kind = getattr(importlib.import_module(module), name)
    own = getattr(kind, "_fields", None) or [field.name for field in fields(kind)]
    assert set(FIELDS[where].split()) <= {*own, *dir(kind)}


@pytest.mark.parametrize("module", OPTIONS)
def test_the_options(module):
    app = typer.Typer()
    app.command()(importlib.import_module(f"twlive.cli.{module}").command)
    options = {name for each in typer.main.get_command(app).params for name in each.opts}
    assert {f"--{name}" for name in OPTIONS[module].split()} <= options
