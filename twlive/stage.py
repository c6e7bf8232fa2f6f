"""What the links of the processing chain have in common."""

from collections.abc import Callable, Iterable
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

In = TypeVar("In", contravariant=True)
Out = TypeVar("Out", covariant=True)
Passed = TypeVar("Passed")

MAX_GAP_S = 5.0
"""Frames further apart than this are separate scenes: nothing is carried from one to the next."""


class Stage(Protocol[In, Out]):
    """One step, which owns whatever it remembers of earlier frames."""

    def process(self, given: In, /) -> Out: ...

    def reset(self) -> None:
        """Forget every earlier frame."""


class AddedStages(Generic[Passed]):
    """A user's own stages at one place in the chain, run in the order in which they were added."""

    def __init__(self) -> None:
        self._stages: list[Stage[Passed, Passed]] = []

    def add(self, stage: Stage[Passed, Passed]) -> None:
        self._stages.append(stage)

    def process(self, given: Passed) -> Passed:
        for stage in self._stages:
            made = stage.process(given)
            if not isinstance(made, type(given)):
                raise TypeError(
                    f"{type(stage).__name__}.process must return a {type(given).__name__}, "
                    f"not {type(made).__name__}"
                )
            given = made
        return given

    def reset(self) -> None:
        for stage in self._stages:
            stage.reset()


class NamedStage(NamedTuple):
    """A user's stage as the config names it. Each chain builds one of its own."""

    name: str
    on: str
    build: Callable[[], Any]


class Fault(NamedTuple):
    """A flaw in the signals that a stage has noticed, and has dealt with as far as it can."""

    flag: str
    sentence: str
    """What it is and how to mend it, for the status and the doctor."""


class FaultLog:
    """Remembers faults for a while, since some come and go from frame to frame."""

    HELD_NS = 10_000_000_000

    def __init__(self) -> None:
        self._latest: dict[str, tuple[str, int]] = {}
        self._now_ns = 0

    def note(self, faults: Iterable[Fault], mono_ns: int) -> None:
        self._now_ns = mono_ns
        for flag, sentence in faults:
            self._latest[flag] = sentence, mono_ns

    def sentences(self) -> tuple[str, ...]:
        noted = list(self._latest.values())
        return tuple(text for text, at_ns in noted if 0 <= self._now_ns - at_ns <= self.HELD_NS)


class FrameClock:
    """The time from one frame to the next."""

    def __init__(self) -> None:
        self._last_ns: int | None = None

    @property
    def has_ticked(self) -> bool:
        return self._last_ns is not None

    def tick(self, mono_ns: int) -> float:
        """Seconds since the last tick, and 0 for the first."""
        last_ns, self._last_ns = self._last_ns, mono_ns
        return 0.0 if last_ns is None else (mono_ns - last_ns) / 1e9
