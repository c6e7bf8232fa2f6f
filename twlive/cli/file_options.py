"""What the commands that read a file share: its arguments, and how it is replayed."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Self

import typer

if TYPE_CHECKING:
    from twlive.config.settings import Config
    from twlive.denoise.model import Model
    from twlive.files.base import Files
    from twlive.sources.file import FileSource
    from twlive.sources.overrides import Overrides

File = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE",
        help="A recording, a capture file or a table such as a CSV. A take of several files is "
        "named by their folder, or by all of them.",
    ),
]
Background = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="The empty scene, where FILE holds none: a file like it, or a folder of them. "
        "By default, a folder's own `background`.",
    ),
]
CalibrationFile = Annotated[
    Path | None,
    typer.Option(metavar="CAL", help="The array's correction. FILE keeps its own background."),
]
ModelName = Annotated[
    str | None, typer.Option(metavar="M", help="A model file, or `shipped` or `paper`.")
]
ReplayConfig = Annotated[
    Path | None,
    typer.Option(
        metavar="F",
        help="A TOML file for the name, endpoint, model, keys, mounting, imaging and room.",
    ),
]


@dataclass(frozen=True)
class Replay:
    """A file, and all that the options say about how its frames are processed."""

    file: "Files"
    background: Path | None
    settings: "Config"
    model: "Model | None"
    overrides: "Overrides"

    @classmethod
    def load(
        cls,
        file: "Files",
        background: Path | None = None,
        calibration: Path | None = None,
        config: Path | None = None,
        model: str | None = None,
    ) -> Self:
        from twlive.calibration.file import read_calibration
        from twlive.config.file import load_config
        from twlive.config.settings import Config
        from twlive.denoise.store import load_model
        from twlive.sources.site import config_overrides

        # The daemon's config file is not read unasked: its endpoint and keys are the daemon's.
        settings = load_config(config, source=str(file)) if config else Config.model_validate({})
        saved = read_calibration(calibration) if calibration else None
        overrides = replace(config_overrides(settings), calibration=saved)
        model = model or settings.model
        return cls(file, background, settings, load_model(model) if model else None, overrides)

    def source(
        self,
        speed: float | None = None,
        loop: bool = False,
        start_s: float = 0.0,
        end_s: float = math.inf,
    ) -> "FileSource":
        from twlive.files.base import Stretch
        from twlive.sources.file import FileSource

        return FileSource(
            self.file,
            speed=speed,
            loop=loop,
            stretch=Stretch(start_s, end_s),
            background=self.background,
            overrides=self.overrides,
            model=self.model,
        )
