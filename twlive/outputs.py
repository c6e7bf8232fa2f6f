"""What the stages made of one frame on the way to its result."""

from typing import NamedTuple

from twlive.imaging.picture import Picture
from twlive.imaging.scatterers import AMPLITUDE, X, Y, Z
from twlive.ranging.profiles import Profiles
from twlive.stage import Fault
from twlive.support.arrays import PairsByTones, Reals


class Outputs(NamedTuple):
    tones: PairsByTones
    """Without the background, and with interference blanked."""
    profiles: Profiles
    """Complex range profiles, as they were measured."""
    shown: Profiles
    """What `raw` is formed from. A walker's motion during the sweep is undone, and with no
    background whatever holds still is taken out."""
    integrated: Profiles
    """`shown`, averaged over as long as each gate has stayed the same."""
    raw: Picture
    steady: Picture
    """The picture of `integrated`. Where that adds nothing, this may be `raw` itself."""
    flags: tuple[str, ...]
    faults: tuple[Fault, ...]
    is_first: bool
    """Whether the frame starts a scene, as the first does and one after a long gap."""

    def with_faults(self, found: tuple[Fault, ...]) -> "Outputs":
        if not found:
            return self
        flags = self.flags + tuple(fault.flag for fault in found)
        return self._replace(flags=flags, faults=self.faults + found)

    @property
    def point_cloud(self) -> Reals:
        """(n, 4): x, y and z in metres and the amplitude in noise floors of `raw`'s scatterers."""
        return self.raw.scatterers[:, [X, Y, Z, AMPLITUDE]]
