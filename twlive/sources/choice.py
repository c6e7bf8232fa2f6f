"""The source that a config names."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from twlive.calibration.file import read_calibration
from twlive.config.file import load_config
from twlive.config.settings import Config
from twlive.denoise.model import Model
from twlive.denoise.store import load_model
from twlive.errors import UserError
from twlive.files.base import Files
from twlive.sources.file import FileSource
from twlive.sources.protocol import Source
from twlive.sources.site import config_overrides

log = logging.getLogger(__name__)


def open_source(config: Config, model: Model | None = None) -> Source:
    """`model` lets a file say that it was recorded under another. Only what runs is imported."""
    if config.source == "walabot":
        from twlive.sources.walabot.launch import Launch
        from twlive.sources.walabot.source import WalabotSource

        return WalabotSource(Launch(**config.walabot.model_dump()), config.rate_hz)
    if config.source == "sim":
        from twlive.sources.sim import SimSource

        return SimSource(config.rate_hz)
    if "/" not in config.source and not Path(config.source).exists():
        raise UserError(f"there is no file {config.source}. A source is walabot, sim or a file.")
    if config.rate_hz:
        log.warning("a file keeps its recorded pace; `twlive-replay --speed` changes that")
    return FileSource(Path(config.source), model=model)


def replay_config(path: Path | None, model: str | None = None) -> Config:
    """The daemon's config file is not read unasked: its endpoint and keys are the daemon's."""
    model = model or None
    return load_config(path, source="replay", model=model) if path else Config(model=model)


def open_replay(
    file: Files, config: Config, calibration: Path | None = None, **options: Any
) -> FileSource:
    """A file under the config's model, settings and stages. `options` are those of `FileSource`."""
    saved = read_calibration(calibration) if calibration else None
    overrides = replace(config_overrides(config), calibration=saved)
    model = load_model(config.model) if config.model else None
    return FileSource(file, overrides=overrides, model=model, **options)
