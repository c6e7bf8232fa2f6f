"""Everything that imaging makes of one cube."""

from typing import NamedTuple

from twlive.imaging.cube import Cube
from twlive.imaging.render import render
from twlive.imaging.scatterers import find_scatterers
from twlive.imaging.settings import ImagingSettings
from twlive.imaging.targets import find_groups
from twlive.support.arrays import Ints, Reals


class Picture(NamedTuple):
    cube: Cube
    scatterers: Reals
    groups: Reals
    owner: Ints
    """Each scatterer's group, or -1."""
    image: Reals


def form_picture(cube: Cube, settings: ImagingSettings) -> Picture:
    scatterers = find_scatterers(cube)
    return Picture(cube, scatterers, *find_groups(scatterers), render(scatterers, settings))
