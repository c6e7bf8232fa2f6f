"""Everything that imaging makes of one cube, and the stage that makes it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from twlive.imaging.cube import Cube, Detector
from twlive.imaging.render import render
from twlive.imaging.scatterers import AMPLITUDE, MARGIN, X, Y, Z, find_scatterers
from twlive.imaging.settings import ImagingSettings
from twlive.imaging.targets import CONFIRMATION, find_groups
from twlive.ranging.faults import RANGE_ONLY
from twlive.stage import Record, Stage
from twlive.support.arrays import Ints, Reals


@dataclass
class Picture:
    cube: Cube
    scatterers: Reals
    image: Reals
    _grouping: tuple[Reals, Ints] | None = None
    """It is worked out when first wanted, which for most single frames is never."""

    @property
    def has_target(self) -> bool:
        return max(self.scatterers[:, MARGIN].tolist(), default=0) > CONFIRMATION

    @property
    def groups(self) -> Reals:
        return self._grouped()[0]

    @property
    def owner(self) -> Ints:
        """Each scatterer's group, or -1."""
        return self._grouped()[1]

    @property
    def point_cloud(self) -> Reals:
        return self.scatterers[:, [X, Y, Z, AMPLITUDE]]

    def with_groups(self, groups: Reals) -> Self:
        """The same picture, with its groups moved."""
        return replace(self, _grouping=(groups, self.owner))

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
        self._grouping = self._grouping or find_groups(self.scatterers)
        return self._grouping


def form_picture(cube: Cube, settings: ImagingSettings) -> Picture:
    scatterers = find_scatterers(cube)
    return Picture(cube, scatterers, render(scatterers, settings))


class ImageFormer(Stage):
    def prepare(self) -> None:
        setup = self.setup
        self._detect = Detector(setup.sensor, self.transform.range_m, setup.mounting, setup.imaging)

    def process(self, record: Record) -> None:
        cube = self._detect.nothing() if RANGE_ONLY in record.flags else self._detect(record.shown)
        record.raw = record.steady = form_picture(cube, self.setup.imaging)
        if record.integrated is not record.shown:
            steady = form_picture(self._detect(record.integrated), self.setup.imaging)
            # The mean can dilute a walker who is too faint to be seen moving.
            if len(steady.groups) or not record.raw.has_target:
                record.steady = steady
