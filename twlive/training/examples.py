"""The same instant with and without the wall, kept as cubes: a few kilobytes a frame."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self, TypeVar

import numpy as np

from twlive.denoise.wall_echo import near_echoes
from twlive.imaging.cube import Cube
from twlive.imaging.picture import Picture, form_picture
from twlive.imaging.settings import ImagingSettings
from twlive.stage import Record
from twlive.support.arrays import BinReals, Reals

T = TypeVar("T")


class Look(NamedTuple):
    """What the denoiser is given of one frame."""

    raw: Cube
    steady: Cube
    groups: Reals
    """The steady picture's, which a stage may have moved since they were found."""
    mono_ns: int
    is_first: bool
    near: BinReals
    """The `near_echoes` of its background."""

    @classmethod
    def of(cls, outputs: Record) -> Self:
        raw, steady, profiles = outputs.raw, outputs.steady, outputs.profiles
        near = near_echoes(profiles)
        return cls(raw.cube, steady.cube, steady.groups, profiles.mono_ns, outputs.is_first, near)

    def pictures(self, imaging: ImagingSettings, with_raw: bool = True) -> tuple[Picture, Picture]:
        """The raw one and the steady one. Only the latter leaves a trace in the denoiser, so it
        can stand for both in a frame whose answer is not wanted."""
        steady = form_picture(self.steady, imaging).with_groups(self.groups)
        distinct = with_raw and self.raw is not self.steady
        return form_picture(self.raw, imaging) if distinct else steady, steady


class Example(NamedTuple):
    """One frame with a known answer. A take's examples are kept, and shown, in order."""

    looks: tuple[Look, ...]
    """Through the wall: the frames since the take's last example, ending with this one."""
    clear: Cube
    clear_near: BinReals
    """The `near_echoes` of the clear capture's background."""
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
        return self.looks[-1].steady

    @property
    def wall(self) -> Cube:
        return self.looks[-1].raw

    def without_wall(self, imaging: ImagingSettings) -> Self:
        """A clear capture as the input, with no past."""
        cube = self.again or self.clear
        look = Look(cube, cube, form_picture(cube, imaging).groups, 0, True, self.clear_near)
        return self._replace(looks=(look,))


def in_order(examples: Sequence[Example]) -> Iterator[tuple[Look, Example | None]]:
    """Every look, with its example if it has one. Nothing is carried from one take to the next."""
    take = None
    for example in examples:
        for index, look in enumerate(example.looks, start=1):
            first = look._replace(is_first=True) if example.take != take else look
            take = example.take
            yield first, example if index == len(example.looks) else None


def shows_target(cube: Cube, imaging: ImagingSettings) -> bool:
    return len(form_picture(cube, imaging).groups) > 0


def with_target(examples: Sequence[Example], imaging: ImagingSettings) -> list[Example]:
    """Those whose clear image shows something. The rest are empty rooms."""
    return [example for example in examples if shows_target(example.clear, imaging)]


def thinned(items: Sequence[T], at_most: int) -> list[T]:
    """Evenly spaced ones."""
    return list(items[:: max(-(-len(items) // at_most), 1)])


def images(cubes: Sequence[Cube], imaging: ImagingSettings) -> Reals:
    """(n, 91, 37): the pipeline's images of them."""
    return np.array([form_picture(cube, imaging).image for cube in cubes])


def deal(examples: Sequence[Example], pattern: Sequence[int]) -> list[list[Example]]:
    """Deal whole takes, in order, into hands: the i-th take goes to `pattern[i]`, repeating."""
    takes = sorted({example.take for example in examples})
    hand_of = {take: pattern[i % len(pattern)] for i, take in enumerate(takes)}
    return [[e for e in examples if hand_of[e.take] == hand] for hand in range(max(pattern) + 1)]
