"""The same instant with and without the wall, kept as cubes: a few kilobytes a frame."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self, TypeVar

import numpy as np

from twlive.denoise.denoiser import Denoiser
from twlive.denoise.model import Model
from twlive.denoise.site import near_echoes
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


class Shown(NamedTuple):
    """The arguments of `Denoiser.process`."""

    raw: Picture
    integrated: Picture
    mono_ns: int
    has_moved: bool


def replay(
    examples: Sequence[Example], models: Sequence[Model]
) -> Iterator[list[tuple[Denoiser, Shown]]]:
    """For each example and model: a denoiser that has seen the take so far, and the frame that it
    must be shown next."""
    imaging, take = models[0].imaging, None
    for example in examples:
        for look in example.looks:
            if look.is_first or example.take != take:
                take, denoisers = example.take, [Denoiser(model) for model in models]
            raw = integrated = form_picture(look.steady, imaging).with_groups(look.groups)
            if look.raw is not look.steady:
                raw = form_picture(look.raw, imaging)
            moved = (bool(m.site and m.site.misses_its_echo(look.near)) for m in models)
            shown = [Shown(raw, integrated, look.mono_ns, has_moved) for has_moved in moved]
            if look is example.looks[-1]:
                yield list(zip(denoisers, shown, strict=True))
            else:
                for denoiser, frame in zip(denoisers, shown, strict=True):
                    denoiser.observe(*frame)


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


def folds(examples: Sequence[Example], count: int) -> list[tuple[list[Example], list[Example]]]:
    """Whole takes are dealt into up to `count` hands. For each: the other hands, and that one."""
    takes = sorted({example.take for example in examples})
    hands = [set(takes[first::count]) for first in range(min(count, len(takes)))]
    return [
        ([e for e in examples if e.take not in hand], [e for e in examples if e.take in hand])
        for hand in hands
    ]
