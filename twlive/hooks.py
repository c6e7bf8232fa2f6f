"""The three places in the chain where users' own stages run. docs/python.md describes them."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np

from twlive.errors import BadFrameError
from twlive.ranging.profiles import Profiles
from twlive.result import Event, Result, Target, Track, ZoneCount
from twlive.sensor.frame import Frame
from twlive.stage import Record, Stage

Place: TypeAlias = Literal["frame", "profiles", "result"]
"""Each is the name of the record's field that a user's stage is given, and replaces."""

_ITEMS = {"targets": Target, "tracks": Track, "zones": ZoneCount, "events": Event, "flags": str}


class UsersStage(Protocol):
    def process(self, given: Any, /) -> Any:
        """A changed copy of a `Frame`, `Profiles` or `Result`."""

    def reset(self) -> None:
        """Called before the first frame, and after a gap of more than 5 s."""


class StageError(BadFrameError):
    """A stage from the config has failed, which costs its frame and no more."""


@dataclass
class _Added:
    stage: UsersStage
    name: str | None
    """The config's. A stage that a program has added raises into that program instead."""
    needs_reset: bool = True


class Hook(Stage):
    place: Place

    def prepare(self) -> None:
        named = [each for each in self.setup.stages if each.on == self.place]
        self._added = [_Added(each.build(), each.name) for each in named]

    def add(self, stage: UsersStage) -> None:
        self._added.append(_Added(stage, None))

    def reset(self) -> None:
        for added in self._added:
            added.needs_reset = True

    def process(self, record: Record) -> None:
        for added in self._added:
            try:
                setattr(record, self.place, self._run(added, getattr(record, self.place)))
            except Exception as error:
                if added.name is None:
                    raise
                raise StageError(
                    f"the stage {added.name} raised {type(error).__name__}: {error!s:.200}. "
                    "Mend it, or take it out of [[stages]]."
                ) from error

    def _run(self, added: _Added, given: Any) -> Any:
        if added.needs_reset:
            added.stage.reset()
            added.needs_reset = False
        made = added.stage.process(given)
        if not isinstance(made, type(given)):
            raise TypeError(
                f"{type(added.stage).__name__}.process must return a {type(given).__name__}, "
                f"not {type(made).__name__}"
            )
        # A program may make what it likes of its own results, but the daemon must publish them.
        return made if isinstance(made, Result) and not added.name else _conformed(made, given)


class FrameHook(Hook):
    place = "frame"

    def process(self, record: Record) -> None:
        if self._added:  # The next frame is compared with these tones, so they must stay.
            record.frame = replace(record.frame, tones=record.frame.tones.copy())
            super().process(record)


class ProfilesHook(Hook):
    place = "profiles"


class ResultHook(Hook):
    place = "result"


def _conformed(made: Frame | Profiles | Result, given: Any) -> Frame | Profiles | Result:
    """`made` in the types of `given`. What would break a later stage is refused here, by name."""
    fields: dict[str, Any] = {}
    for name in made.__match_args__:
        value, old = getattr(made, name), getattr(given, name)
        if isinstance(old, np.ndarray):
            fields[name] = value = np.array(value, old.dtype, order="C")
            if value.shape != old.shape or not np.isfinite(value).all():
                raise BadFrameError(f"a stage's `{name}` must be finite and of shape {old.shape}")
        elif name in _ITEMS:
            fields[name] = tuple(value)
            if not all(isinstance(item, _ITEMS[name]) for item in fields[name]):
                raise TypeError(f"each of a stage's `{name}` must be a {_ITEMS[name].__name__}")
        else:
            fields[name] = type(old)(value)
    return made._replace(**fields) if isinstance(made, Profiles) else replace(made, **fields)
