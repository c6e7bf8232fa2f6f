"""Running users' own stages, and checking what they return. docs/python.md describes them."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any, Protocol, get_type_hints

import msgpack
import numpy as np

from twlive.errors import BadFrameError
from twlive.ranging.profiles import Profiles
from twlive.result import Result
from twlive.setup import StagePlace
from twlive.stage import Record, Stage

MAX_PUBLISHED_BYTES, MAX_PUBLISHED_ITEMS = 4096, 256
"""In a stage's map, and in any list or map within it, which is as many as a subscriber reads."""


class UsersStage(Protocol):
    """One from the config may also set `published` to a small dict, for the `stages` topic."""

    def process(self, given: Any, /) -> Any:
        """A changed `Frame`, `Profiles` or `Result`. The arrays of `given` are its own."""

    def reset(self) -> None:
        """Called before the first frame, and after a gap of more than 5 s."""


class StageError(BadFrameError):
    """A stage from the config has failed, which costs its frame and no more."""


class Hook(Stage):
    """A user's stage as a stage of the chain. It replaces the record's field named `place`.

    One from the config has a `name`. One that a program has added raises into that program instead.
    """

    def __init__(self, stage: UsersStage, place: StagePlace, name: str | None) -> None:
        self._stage, self._place, self.name = stage, place, name
        self.reset()

    def reset(self) -> None:
        self._needs_reset = True  # The user's `reset` may raise too, so it waits for a frame.

    def process(self, record: Record) -> None:
        try:
            setattr(record, self._place, self._run(getattr(record, self._place)))
            if self.name and (own := getattr(self._stage, "published", None)):
                record.published[self.name] = _plain_map(own)
        except (Exception, SystemExit) as error:
            if self.name is None:
                raise
            raise StageError(
                f"the stage {self.name} raised {type(error).__name__}: {error!s:.200}. "
                "Fix it, or take it out of [[stages]]."
            ) from error

    def _run(self, given: Any) -> Any:
        if self._needs_reset:
            self._stage.reset()
            self._needs_reset = False
        # The chain keeps some of these arrays for later frames, and a recording stores the tones.
        copies = {name: old.copy() for name, old in _fields(given) if isinstance(old, np.ndarray)}
        made = self._stage.process(_replaced(given, copies))
        if not isinstance(made, type(given)):
            raise TypeError(
                f"{type(self._stage).__name__}.process must return a {type(given).__name__}, "
                f"not {type(made).__name__}"
            )
        # A program may make what it likes of its own results, but the daemon must publish them.
        return made if isinstance(made, Result) and not self.name else _conformed(made, given)


def _plain_map(own: Any) -> Any:
    """As a subscriber will read it."""
    with suppress(TypeError, ValueError, OverflowError, AttributeError):
        packed = msgpack.packb(own, default=lambda value: value.tolist())
        if isinstance(own, dict) and len(packed) <= MAX_PUBLISHED_BYTES:
            most = MAX_PUBLISHED_ITEMS
            return msgpack.unpackb(packed, max_array_len=most, max_map_len=most)
    raise BadFrameError(
        f"`published` must be a dict of plain or NumPy values, with strings as keys, of up to "
        f"{MAX_PUBLISHED_BYTES} bytes and {MAX_PUBLISHED_ITEMS} items a list"
    )


def _conformed(made: Any, given: Any) -> Any:
    """`made` in the types of `given`. What would break a later stage or a sink is refused."""
    fields: dict[str, Any] = {}
    for name, old in _fields(given):
        value = getattr(made, name)
        if isinstance(old, np.ndarray):
            fields[name] = value = np.array(value, old.dtype, order="C")
            shape = (len(value), *old.shape[1:]) if name == "points" else old.shape
            if value.shape != shape or not np.isfinite(value).all():
                raise BadFrameError(f"a stage's `{name}` must be finite and of shape {shape}")
        elif value is not old:
            fields[name] = _checker(given.__class__, name)(value)
    return _replaced(given, fields)


@cache
def _checker(owner: type, name: str) -> Callable[[Any], Any]:
    """It gives a field's value in Python's own types, as the annotation has them."""
    from pydantic import ConfigDict, TypeAdapter, ValidationError  # a plain chain does without

    adapter = TypeAdapter(get_type_hints(owner)[name], config=ConfigDict(allow_inf_nan=False))

    def check(value: Any) -> Any:
        try:
            value = adapter.validate_python(value)
        except ValidationError as error:
            fault = error.errors()[0]
            raise BadFrameError(f"`{name}` holds {fault['input']!r:.40}: {fault['msg']}") from error
        msgpack.packb(value)  # which refuses an integer of over 64 bits
        return value

    return check


def _fields(item: Any) -> Iterable[tuple[str, Any]]:
    return ((name, getattr(item, name)) for name in item.__match_args__)


def _replaced(item: Any, fields: dict[str, Any]) -> Any:
    return item._replace(**fields) if isinstance(item, Profiles) else replace(item, **fields)
