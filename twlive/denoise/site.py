"""The part of a model that serves one wall, and the tests of whether that wall is there."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from twlive.denoise.network import Network
from twlive.denoise.peaks import restore_peak
from twlive.imaging.picture import Picture, form_picture
from twlive.imaging.scatterers import AMPLITUDE
from twlive.imaging.settings import ImagingSettings
from twlive.ranging.profiles import Profiles, bin_energy
from twlive.ranging.transform import COUPLING_M
from twlive.support.arrays import BinReals, Complexes, Reals

_FARTHEST_M = 1.2
"""A sensor is mounted within this of its wall."""
_TOLERANCE = 1.4
"""The echo may grow or shrink by this factor. Putting the sensor back within 5 mm changes less."""
_DISTINCT = 1.6
"""A wall that raises no range bin by this factor cannot be known by its echo."""
_MEMORY_S = 2.0
"""Whether the wall is there is judged over this long."""
_FIRST_DOUBT = 0.3
"""The score that the wall needs in a first frame, which errs most. It fades as more come."""


class Equaliser(NamedTuple):
    """Turns the wavefront that came through the wall into the one that would have without it."""

    matrix: Complexes
    """(40, 40), applied to each range bin's elements from the right. It is nearly unitary, so no
    echo is lost or much raised."""
    delay_m: float
    """How much further off the wall makes everything seem."""
    least_gain: float = 0.0
    """If it multiplies the `focus` by less than this, it is not at its own wall."""


def focus(picture: Picture) -> float:
    """How much of the wavefronts' energy a few strong scatterers hold, up to 1 for plane waves."""
    energies = (np.abs(picture.cube.waves) ** 2).mean(axis=1)
    return float(np.sqrt((picture.scatterers[:, AMPLITUDE] ** 4).sum() / (energies**2).sum()))


def near_echoes(profiles: Profiles) -> BinReals:
    """The amplitude of the static echoes in the first range bins, with zeros for the coupling's."""
    range_m = profiles.range_m[profiles.range_m < _FARTHEST_M]
    amplitude = np.sqrt(bin_energy(profiles.clutter[: len(range_m)]))
    return np.asarray(amplitude * (range_m > COUPLING_M))


class WallEcho(NamedTuple):
    """The wall's own echo in the background."""

    range_bin: int
    amplitude: float

    @classmethod
    def between(cls, walled: BinReals, clear: BinReals) -> Self | None:
        """Where the wall adds most to the `near_echoes`, which hold the board's own ringing too."""
        added = (walled - clear) * (walled > _DISTINCT * clear)
        range_bin = int(added.argmax())
        return cls(range_bin, float(walled[range_bin])) if added[range_bin] > 0 else None


@dataclass(frozen=True, eq=False)
class SitePart:
    """It has whichever of an equaliser and a network gained in its fit."""

    equaliser: Equaliser | None = None
    network: Network | None = None
    """From the whole image to what the model's correction leaves to be done."""
    own_wall: Network | None = None
    """From a frame's features to a score that is below 0 if the wall is not there."""
    wall_echo: WallEcho | None = None

    def misses_its_echo(self, near: BinReals) -> bool:
        """Tones from which their owner has subtracted the room cannot tell, so that is False."""
        if not (self.wall_echo and near.any()):
            return False
        range_bin, wanted = self.wall_echo
        amplitude = near[range_bin] if range_bin < len(near) else 0.0
        return not 1 / _TOLERANCE < amplitude / wanted < _TOLERANCE

    def equalised(self, picture: Picture, imaging: ImagingSettings) -> Picture:
        """The picture itself, if there is no equaliser or that loses every target."""
        if not self.equaliser:
            return picture
        waves = (picture.cube.waves @ self.equaliser.matrix).astype(np.complex64)
        range_m = np.maximum(picture.cube.range_m - self.equaliser.delay_m, 0.1)
        corrected = form_picture(picture.cube._replace(waves=waves, range_m=range_m), imaging)
        return corrected if len(corrected.groups) else picture

    def corrected(self, image: Reals, integrated: Reals) -> Reals:
        if not self.network:
            return image
        image = image if image.any() else integrated
        peak, change = image.max(), self.network(integrated.ravel() / integrated.max())
        corrected = image / peak + change.reshape(image.shape)
        restore_peak(corrected)
        return np.asarray(corrected * peak)


class WallWatch:
    """Judges from people's echoes whether they have come through the site's part of its wall."""

    def __init__(self) -> None:
        self._seen_ns = self._frames = 0
        self._score = self._focus_gain = 0.0

    def is_there(
        self, site: SitePart, picture: Picture, equalised: Picture, features: Reals, mono_ns: int
    ) -> bool:
        if not site.own_wall:
            return True
        self._frames += 1
        elapsed_s, self._seen_ns = max(mono_ns - self._seen_ns, 0) / 1e9, mono_ns
        share = max(1 - math.exp(-elapsed_s / _MEMORY_S), 1 / self._frames)
        self._score += share * (float(site.own_wall(features)[0]) - self._score)
        self._focus_gain += share * (focus(equalised) / focus(picture) - self._focus_gain)
        least_gain = site.equaliser.least_gain if site.equaliser else 0.0
        return self._score >= share * _FIRST_DOUBT and self._focus_gain >= least_gain
