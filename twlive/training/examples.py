"""The same instant with and without the wall, kept as cubes: a few kilobytes a frame."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self, TypeVar

import numpy as np

from twlive.imaging.cube import Cube
from twlive.imaging.picture import Picture, form_picture
from twlive.imaging.settings import ImagingSettings
from twlive.stage import Record
from twlive.support.arrays import Reals

T = TypeVar("T")


class Observation(NamedTuple):
    """What the denoiser is given of one frame."""

    raw: Cube
    steady: Cube
    mono_ns: int
    is_first: bool

    @classmethod
    def of(cls, record: Record) -> Self:
        return cls(record.raw.cube, record.steady.cube, record.frame.mono_ns, record.is_first)


class FramePair(NamedTuple):
    """One frame with a known answer. A take's examples are kept, and shown, in order."""

    seen: tuple[Observation, ...]
    """Through the wall: the frames since the take's last example, ending with this one."""
    clear: Cube
    take: int
    """Examples of one take are alike, so they stay on one side of any split."""
    again: Cube | None = None
    """A second clear capture of the same instant, which gives the floor."""
    places_m: Reals | None = None
    """(people, 2): the true x and z, where they are known."""
    clear_steady: Cube | None = None
    """The clear capture integrated, where it is part of a take."""

    @property
    def steady(self) -> Cube:
        return self.seen[-1].steady

    @property
    def wall(self) -> Cube:
        return self.seen[-1].raw

    def without_wall(self) -> Self:
        """A clear capture as the input, with no past."""
        cube = self.again or self.clear
        return self._replace(seen=(Observation(cube, cube, 0, True),))


def replay(
    examples: Iterable[FramePair], imaging: ImagingSettings
) -> Iterator[tuple[bool, tuple[Picture, Picture, int], FramePair | None]]:
    """For each frame: whether it starts a scene, the denoiser's arguments, and its example if it
    is one."""
    take = None
    for example in examples:
        for seen in example.seen:
            integrated = form_picture(seen.steady, imaging)
            raw = integrated if seen.raw is seen.steady else form_picture(seen.raw, imaging)
            is_first, take = seen.is_first or example.take != take, example.take
            own = example if seen is example.seen[-1] else None
            yield is_first, (raw, integrated, seen.mono_ns), own


def shows_target(cube: Cube, imaging: ImagingSettings) -> bool:
    return len(form_picture(cube, imaging).groups) > 0


def with_target(examples: Sequence[FramePair], imaging: ImagingSettings) -> list[FramePair]:
    """Those whose clear image shows something. The rest are empty rooms."""
    return [example for example in examples if shows_target(example.clear, imaging)]


def thinned(items: Sequence[T], at_most: int) -> list[T]:
    """Evenly spaced ones."""
    return list(items[:: max(-(-len(items) // at_most), 1)])


def images(cubes: Sequence[Cube], imaging: ImagingSettings) -> Reals:
    """(n, 91, 37): the pipeline's images of them."""
    return np.array([form_picture(cube, imaging).image for cube in cubes])


def folds(
    examples: Sequence[FramePair], count: int
) -> list[tuple[list[FramePair], list[FramePair]]]:
    """Whole takes are dealt into up to `count` hands. For each: the other hands, and that one."""
    takes = sorted({example.take for example in examples})
    hands = [set(takes[first::count]) for first in range(min(count, len(takes)))]
    return [
        ([e for e in examples if e.take not in hand], [e for e in examples if e.take in hand])
        for hand in hands
    ]
