"""Everything that imaging makes of one cube."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from twlive.imaging.cube import Cube
from twlive.imaging.render import render
from twlive.imaging.scatterers import MARGIN, find_scatterers
from twlive.imaging.settings import ImagingSettings
from twlive.imaging.targets import CONFIRMATION, find_groups
from twlive.support.arrays import Ints, Reals

_NO_GROUPS = np.empty((0, 7), np.float32), np.empty(0, int)


@dataclass
class Picture:
    cube: Cube
    scatterers: Reals
    settings: ImagingSettings
    has_target: bool
    power: float
    """Of its scatterers, in squared thresholds."""
    _image: Reals | None = None
    _grouping: tuple[Reals, Ints] | None = None
    """These two are worked out when first wanted, which for many pictures is never."""

    @property
    def image(self) -> Reals:
        if self._image is None:
            self._image = render(self.scatterers, self.settings)
        return self._image

    @property
    def groups(self) -> Reals:
        return self._grouped()[0]

    @property
    def owner(self) -> Ints:
        """Each scatterer's group, or -1."""
        return self._grouped()[1]

    def undrawn(self) -> Self:
        """The same picture for another frame, whose reader may have changed the first's image."""
        return self if self._image is None else replace(self, _image=None)

    def with_only(self, kept: list[int]) -> Self:
        """The same picture, in which the other groups' scatterers have no owner."""
        renumbered = np.full(len(self.groups) + 1, -1)
        renumbered[kept] = range(len(kept))
        return replace(self, _grouping=(self.groups[kept], renumbered[self.owner]))

    def with_faint_groups(self) -> Self:
        """The same picture, in which any scatterer may start a group."""
        confirmed = self.scatterers.copy()
        confirmed[:, MARGIN] += CONFIRMATION
        return replace(self, _grouping=find_groups(confirmed))

    def _grouped(self) -> tuple[Reals, Ints]:
        if self._grouping is None:
            self._grouping = find_groups(self.scatterers) if self.has_target else _NO_GROUPS
        return self._grouping


def form_picture(cube: Cube, settings: ImagingSettings) -> Picture:
    scatterers, margin, power = find_scatterers(cube)
    return Picture(cube, scatterers, settings, margin > CONFIRMATION, power)
