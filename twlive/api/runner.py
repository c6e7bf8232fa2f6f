"""What both ways in offer: each stage's output, and room for stages and sinks of one's own."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Self, TypeAlias, get_args

from twlive.calibration.file import read_calibration
from twlive.denoise.store import load_model
from twlive.errors import UserError
from twlive.hooks import UsersStage
from twlive.pipeline import Chain, Setup
from twlive.result import Result
from twlive.setup import StagePlace
from twlive.stage import Record

FileName: TypeAlias = str | os.PathLike[str]


class Runner:
    """Keeps a user's additions across setups, each of which starts a chain of its own."""

    def __init__(self, model: FileName | None, calibration: FileName | None) -> None:
        self._model = None if model is None else load_model(os.fspath(model))
        self._saved = None if calibration is None else read_calibration(Path(calibration))
        self._chain: Chain | None = None
        self._stages: list[tuple[UsersStage, StagePlace]] = []
        self._sinks: list[Callable[[Result], object]] = []

    @property
    def outputs(self) -> Record:
        """What each stage made of the latest frame."""
        if self._chain is None or self._chain.outputs is None:
            raise UserError("no frame has been processed yet, so there are no outputs.")
        return self._chain.outputs

    @property
    def faults(self) -> tuple[str, ...]:
        """The flaws of the last few seconds' signals, each as a sentence with its fix."""
        return self._chain.faults if self._chain else ()

    def add_stage(self, stage: UsersStage, on: StagePlace) -> Self:
        """Pass each `Frame`, `Profiles` or `Result` through `stage`, which returns one like it."""
        if on not in get_args(StagePlace):
            raise UserError(f"a stage cannot go on {on!r}. Choose from {get_args(StagePlace)}.")
        self._stages.append((stage, on))
        if self._chain:
            self._chain.add_stage(stage, on)
        return self

    def add_sink(self, sink: Callable[[Result], object]) -> Self:
        """Call `sink` with each finished result."""
        self._sinks.append(sink)
        return self

    def _start(self, setup: Setup) -> Chain:
        self._chain = Chain(setup, self._model)
        for stage, on in self._stages:
            self._chain.add_stage(stage, on)
        return self._chain

    def _deliver(self, result: Result) -> Result:
        for sink in self._sinks:
            sink(result)
        return result
