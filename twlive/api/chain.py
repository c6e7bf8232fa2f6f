"""What both ways in offer: each stage's output, and room for stages and sinks of one's own."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self, TypeAlias, get_args

from twlive.calibration.file import read_calibration
from twlive.denoise.store import load_model
from twlive.errors import UserError
from twlive.outputs import Outputs
from twlive.pipeline import Pipeline, Place, Setup
from twlive.result import Result
from twlive.sensor.frame import Frame
from twlive.sources.overrides import Overrides
from twlive.stage import Stage

FileName: TypeAlias = str | os.PathLike[str]


class Chain:
    """Keeps a user's additions across setups, each of which starts a pipeline of its own."""

    def __init__(self, model: FileName | None, calibration: FileName | None) -> None:
        self._model = None if model is None else load_model(os.fspath(model))
        saved = None if calibration is None else read_calibration(Path(calibration))
        self._overrides = Overrides(calibration=saved)
        self._pipeline: Pipeline | None = None
        self._stages: list[tuple[Stage[Any, Any], Place]] = []
        self._sinks: list[Callable[[Result], object]] = []

    @property
    def outputs(self) -> Outputs:
        """What each stage made of the latest frame."""
        if self._pipeline is None or self._pipeline.outputs is None:
            raise UserError("no frame has been processed yet, so there are no outputs.")
        return self._pipeline.outputs

    @property
    def faults(self) -> tuple[str, ...]:
        """The flaws of the last few seconds' signals, each as a sentence with its mend."""
        return self._pipeline.faults if self._pipeline else ()

    def add_stage(self, stage: Stage[Any, Any], on: Place) -> Self:
        """Pass each `Frame`, `Profiles` or `Result` through `stage`, which returns one like it."""
        if on not in get_args(Place):
            raise UserError(f"a stage cannot go on {on!r}. Choose from {get_args(Place)}.")
        self._stages.append((stage, on))
        if self._pipeline:
            self._pipeline.add_stage(stage, on)
        return self

    def add_sink(self, sink: Callable[[Result], object]) -> Self:
        """Call `sink` with each finished result."""
        self._sinks.append(sink)
        return self

    def _start(self, setup: Setup) -> None:
        self._pipeline = Pipeline(self._overrides.settle(setup), self._model)
        for stage, on in self._stages:
            self._pipeline.add_stage(stage, on)

    def _process(self, frame: Frame) -> Result:
        assert self._pipeline, "a setup comes before any frame"
        result = self._pipeline.process(frame)
        for sink in self._sinks:
            sink(result)
        return result
