from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.hardware.waiting import wait_until
from tests.service.rig import Puppet, frames_of, refusal, serving
from twlive.calibration.file import SavedCalibration
from twlive.calibration.state import Calibration
from twlive.cli.commands.model import command as twlive_model
from twlive.config.settings import MODELS, Config
from twlive.denoise.model import Model
from twlive.denoise.store import BUILT_IN, load_model, save_model
from twlive.errors import UserError
from twlive.pipeline import Setup
from twlive.sensor.description import WALABOT_PRO
from twlive.sources.site import Installation

MISFIT = Model(replace(WALABOT_PRO, first_bin=300))


@pytest.fixture
def site(folder):
    """The path and id of a model that is not the shipped one."""
    save_model(Model(WALABOT_PRO), path := folder / "site.safetensors")
    return str(path), load_model(str(path)).id


def switch(daemon, name):
    twlive_model(name, control=f"ipc://{daemon.control}")


def model_after_a_restart(folder, **settings):
    with serving(Puppet(), folder, **settings) as daemon:
        return daemon.fresh_frame().model


def test_frames_flow_while_a_model_loads_and_none_is_lost(daemon, puppet, site, monkeypatch):
    def load_slowly(name):
        enough = puppet.seq + 20
        wait_until(lambda: puppet.seq > enough, "frames during the load")
        return load_model(name)

    monkeypatch.setattr("twlive.service.control.requests.load_model", load_slowly)
    path, model_id = site
    with daemon.listening() as messages:
        wait_until(lambda: frames_of(messages), "the old model's frames")
        switch(daemon, path)
        wait_until(lambda: frames_of(messages)[-1].model == model_id, "the new model's frames")
    models = np.array([frame.model for frame in frames_of(messages)])
    assert models[0] == load_model("shipped").id
    assert (models[1:] != models[:-1]).sum() == 1
    assert daemon.status()["drops"] == 0


def test_the_last_choice_outlasts_a_restart_and_the_users_file(folder, site):
    path, model_id = site
    with serving(Puppet(), folder) as daemon:
        assert f"now {model_id}, also after a restart" in daemon.command("model", path).stdout
    (folder / "site.safetensors").unlink()
    with serving(Puppet(), folder) as daemon:
        assert daemon.fresh_frame().model == model_id
        switch(daemon, "shipped")
    assert model_after_a_restart(folder) == load_model("shipped").id


def test_a_model_that_does_not_fit_changes_nothing(folder, site):
    path, model_id = site
    save_model(MISFIT, folder / "misfit")
    with serving(Puppet(), folder) as daemon:
        switch(daemon, path)
        with pytest.raises(UserError, match="does not fit"):
            switch(daemon, str(folder / "misfit"))
        assert daemon.fresh_frame().model == model_id
    assert model_after_a_restart(folder) == model_id


def test_a_model_named_at_the_start_wins_at_the_next_start(folder, site, capsys):
    path, model_id = site
    with serving(Puppet(), folder, model="shipped") as daemon:
        switch(daemon, path)
        assert "until the daemon restarts" in capsys.readouterr().out
        assert daemon.fresh_frame().model == model_id
    assert model_after_a_restart(folder, model="shipped") == load_model("shipped").id


def test_a_misfit_is_set_aside_if_stored_but_refused_if_named(folder, site):
    with serving(Puppet(), folder) as daemon:
        switch(daemon, site[0])
    save_model(MISFIT, stored := folder / "state/model.safetensors")
    with serving(Puppet(), folder) as daemon:
        assert daemon.status()["model"] == load_model("shipped").id
        assert "set aside" in daemon.status()["last_error"]
    with pytest.raises(UserError, match="does not fit"):
        model_after_a_restart(folder, model=str(stored))


@pytest.mark.parametrize("name", ["model.txt", "model.safetensors", "calibration-*.json"])
def test_state_that_a_power_cut_has_zeroed_stops_no_start(folder, site, name):
    state = Installation(Config(state_dir=folder / "state"))
    state.keep_model(Path(site[0]).read_bytes())
    empty = SavedCalibration(WALABOT_PRO, Calibration(Puppet().radar.background()))
    state.keep_calibration(Setup(WALABOT_PRO), empty)
    (path,) = state.folder.glob(name)
    path.write_bytes(bytes(path.stat().st_size))
    with serving(Puppet(), folder) as daemon:
        daemon.wait_frames(2)
        assert path.name in daemon.status()["last_error"]
        switch(daemon, site[0])
    assert model_after_a_restart(folder) == site[1]


def test_a_file_that_is_no_model_is_refused_by_its_own_name(daemon, folder):
    (folder / "notes.txt").write_text("no model")
    assert "notes.txt" in refusal(daemon.command("model", folder / "notes.txt"))


def test_the_config_knows_the_built_in_models():
    assert MODELS == BUILT_IN
