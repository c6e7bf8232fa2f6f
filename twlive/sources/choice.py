"""The source that a config names."""

import logging
from pathlib import Path

from twlive.config.settings import Config
from twlive.errors import UserError
from twlive.sources.protocol import Source

log = logging.getLogger(__name__)


def open_source(config: Config) -> Source:
    """Only what runs is imported."""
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
    from twlive.sources.file import FileSource

    return FileSource(Path(config.source))
