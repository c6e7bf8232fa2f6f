"""What passes between the page and the server. It is the same for a stream and a take.

The page asks, and the server answers with one snapshot, so nothing old queues for a slow page.
A snapshot holds the images of one frame and the `HISTORY_S` of moments that lead up to it, from
which the page draws the waterfall, the trails and the breathing. It remembers nothing else.
"""

import base64
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from pydantic import BaseModel, ConfigDict

from twlive.result import Result
from twlive.stream import FrameMessage, ProfileMessage, ResultMessage, TracksMessage
from twlive.support.arrays import Reals
from twlive.viewer.colours import levels
from twlive.viewer.control import Daemon

Json: TypeAlias = dict[str, Any]

HISTORY_S = 30.0
"""Three breaths at the slowest rate that is measured."""
MAX_MOMENTS = 6000
"""A stream gives up to three for each frame. This is above 50 frames a second for `HISTORY_S`."""
PROFILE_TOP_DB = 85.0
"""Over the noise floor: the last of a profile's levels, which are a third of a decibel apart."""


class Ask(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    id: int = 0
    """Comes back in the answer."""
    endpoint: str = ""
    """The sensor to show or, if there is none at this endpoint, the first."""
    at_s: float = 0.0
    """In a take, the frame that was the newest at this time after the first."""
    index: int | None = None
    """In a take, a frame by its place. It goes before `at_s`."""
    step: int = 0
    """In a take, how many frames further on."""


class History(NamedTuple):
    """A run of numbered moments."""

    owner: object
    """Numbers are comparable only while this is the same."""
    numbers: range
    read: Callable[[int], Json]


NO_HISTORY = History(None, range(0), lambda number: {})


class Subject(Protocol):
    """What the page shows: live sensors, or a take."""

    query: dict[str, str]
    """What names it in the page's address."""

    def poll(self) -> None:
        """Take in what has happened. It does not wait."""

    def version(self, ask: Ask) -> Hashable:
        """Changes whenever there is something new that should be shown at once."""

    def view(self, ask: Ask) -> tuple[Json, History]: ...

    def daemon(self, endpoint: str) -> Daemon | None:
        """The one behind this endpoint, if it may be on this machine."""


class Narrator:
    """Writes the snapshots for one page, leaving out the moments that it already has."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._held = NO_HISTORY

    def answer(self, ask: Ask) -> Json:
        fields, history = self._subject.view(ask)
        held, wanted = self._held.numbers, history.numbers
        continues = history.owner is self._held.owner and (
            held.start <= wanted.start <= held.stop <= wanted.stop
        )
        new = range(held.stop, wanted.stop) if continues else wanted
        self._held = history
        kept = len(wanted) - len(new)
        return {"id": ask.id, **fields, "kept": kept, "moments": [*map(history.read, new)]}


def frame_fields(frame: FrameMessage | Result, top: float) -> Json:
    """The images are levels of the palette, whose last stands for `top` noise floors."""
    return {
        "seq": str(frame.seq),  # JavaScript's numbers stop at 53 bits
        "time_ms": frame.time_ns // 1_000_000,
        "flags": frame.flags,
        "model": frame.model,
        "top": top,
        "raw": _packed(frame.raw, top),
        "clean": _packed(frame.clean, top),
    }


def moment(t_s: float, found: ResultMessage | Result) -> Json:
    """A result has the echoes, the profile and the people. A message has one of the three."""
    fields: Json = {"t_s": t_s}
    if isinstance(found, Result | FrameMessage):
        fields["echoes"] = [[round(axis_m, 3) for axis_m in each[:3]] for each in found.targets]
    if isinstance(found, Result | ProfileMessage) and len(found.profile) > 1:
        first_m, second_m = found.range_m[:2].tolist()
        packed = _packed(20 * np.log10(np.fmax(found.profile, 1)), PROFILE_TOP_DB)
        fields["profile"] = {"first_m": first_m, "step_m": second_m - first_m, "levels": packed}
    if isinstance(found, Result | TracksMessage):
        fields["people"] = [track._asdict() for track in found.tracks]
        fields["zones"] = [zone._asdict() for zone in found.zones]
        fields["occupancy"] = found.occupancy
    return fields


def _packed(values: Reals, top: float) -> str:
    return base64.b64encode(levels(values, top).tobytes()).decode()
