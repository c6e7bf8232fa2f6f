"""`[[stages]]`: users' own stages, named by their classes."""

import copy
import importlib
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from twlive.config.table import AnyCase, Table
from twlive.errors import UserError


class StageConfig(Table):
    name: str = Field(alias="class")
    on: Annotated[Literal["frame", "profiles", "result"], AnyCase]
    settings: dict[str, Any] = Field(default_factory=dict)
    """The class's keyword arguments."""

    def build(self) -> Any:
        module, _, name = self.name.partition(":")
        if not (module and name):
            raise UserError(f'in [[stages]], class is {self.name!r}. Write it as "module:Class".')
        try:
            kind = getattr(importlib.import_module(module), name)
            stage = kind(**copy.deepcopy(self.settings))
            _ = stage.process, stage.reset
        except Exception as error:  # Users' code may raise anything.
            fix = "Check its settings, and that it has `process` and `reset`."
            if isinstance(error, ModuleNotFoundError):
                fix = "Install the module beside twlive, or put its folder in PYTHONPATH."
            raise UserError(
                f"the stage {self.name} cannot be built: {type(error).__name__}: {error}. {fix}"
            ) from error
        return stage


def _listed(stages: object) -> object:
    if not isinstance(stages, list | tuple):
        raise ValueError("each stage needs a [[stages]] of its own, in double brackets")
    return stages


Stages = Annotated[tuple[StageConfig, ...], BeforeValidator(_listed)]
