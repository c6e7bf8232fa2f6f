"""Mending the signal ahead of imaging, for one wall that has been measured."""

from dataclasses import dataclass

import numpy as np

from twlive.imaging.cube import Cube
from twlive.imaging.picture import Picture
from twlive.imaging.scatterers import AMPLITUDE
from twlive.support.arrays import Complexes


@dataclass(frozen=True, eq=False)
class Lens:
    """Turns the wavefront that came through the wall into the one that would have without it.

    The matrix is nearly unitary, so no echo is lost or much raised.
    """

    matrix: Complexes
    """(40, 40), applied to each range bin's elements from the right."""
    delay_m: float
    """How much further off the wall makes everything seem."""
    least_gain: float = 0.0
    """If it multiplies the `focus` by less than this, it is not at its own wall."""

    def __call__(self, cube: Cube) -> Cube:
        range_m = np.maximum(cube.range_m - self.delay_m, 0.1)
        return cube._replace(waves=(cube.waves @ self.matrix).astype(np.complex64), range_m=range_m)


def focus(picture: Picture) -> float:
    """How much of the wavefronts' energy a few strong scatterers hold, up to 1 for plane waves.

    A lens raises it behind its own wall, and lowers it anywhere else.
    """
    energies = (np.abs(picture.cube.waves) ** 2).mean(axis=1)
    return float(np.sqrt((picture.scatterers[:, AMPLITUDE] ** 4).sum() / (energies**2).sum()))
