"""What a stage of the chain is, and the record of one frame that the stages fill in turn."""

from collections.abc import Callable
from functools import cached_property

from twlive.imaging.picture import Picture
from twlive.imaging.scatterers import AMPLITUDE, X, Y, Z
from twlive.ranging.faults import Fault as Fault
from twlive.ranging.profiles import Profiles
from twlive.ranging.transform import RangeTransform
from twlive.result import Event, Occupancy, Result, Target, Track, ZoneCount
from twlive.sensor.frame import Frame
from twlive.setup import Setup
from twlive.support.arrays import Bools, PairsByTones, Reals

_POINT_COLUMNS = X, Y, Z, AMPLITUDE


class Record:
    """All that is known of one frame, in the order in which it becomes known."""

    is_first: bool = False
    """Whether the frame starts a scene, as the first does and one after a long gap."""
    is_restart: bool = False
    """Whether nothing at all may be carried over: the gain has jumped, or time went back."""
    is_too_slow: bool = False
    """Whether this frame and the last both came after a long gap."""
    elapsed_s: float = 0.0
    """Since the last frame of this scene."""
    wants_images: bool = True
    """Whether the result is to have images, targets and points. No track depends on this."""

    tones: PairsByTones
    """Without the background, and with interference blanked."""
    profiles: Profiles
    """Complex range profiles, as they were measured."""
    has_directions: bool = True
    """False if the pairs are too few, or do not add in phase."""
    shown: Profiles
    """What `raw` is formed from. A walker's motion during the sweep is undone, and with no
    background whatever holds still is taken out."""
    moving: Bools
    """(range bins,): where something has moved since the last frame."""
    integrated: Profiles
    """`shown`, averaged over as long as each range bin has stayed the same."""
    form: Callable[[Profiles], Picture]
    """It gives `raw` and `steady` when those are first read."""
    tracks: tuple[Track, ...] = ()
    zones: tuple[ZoneCount, ...] = ()
    occupancy: Occupancy = "unknown"
    events: tuple[Event, ...] = ()
    clean: Reals
    model_id: str = "none"
    targets: tuple[Target, ...] = ()
    result: Result

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self.flags: list[str] = []
        """The chain's own. The source's are in `frame`."""
        self.faults: list[Fault] = []
        self.published: dict[str, object] = {}
        """The map of each user's stage that has one, by the stage's name."""

    def report(self, fault: Fault) -> None:
        self.flags.append(fault.flag)
        self.faults.append(fault)

    @cached_property
    def raw(self) -> Picture:
        return self.form(self.shown)

    @cached_property
    def steady(self) -> Picture:
        """The picture of `integrated`. Where that adds nothing, this may be `raw` itself."""
        if self.integrated is self.shown:
            return self.raw
        steady = self.form(self.integrated)
        # The mean can dilute a walker who is too faint to be seen moving.
        return steady if len(steady.groups) or not self.raw.has_target else self.raw

    @property
    def point_cloud(self) -> Reals:
        """(n, 4): x, y and z in metres and the amplitude in noise floors of `raw`'s scatterers."""
        return self.raw.scatterers.take(_POINT_COLUMNS, axis=1)


class Stage:
    """One step. It owns whatever it remembers, and takes its time from the record alone."""

    outlasts_gaps = False
    """Whether it keeps its memory from one scene to the next."""

    def __init__(self, setup: Setup, transform: RangeTransform) -> None:
        self.setup = setup
        self.transform = transform
        """It tells each range bin's range, and the pair behind each element."""
        self.prepare()
        self.reset()

    def prepare(self) -> None:
        """Work out whatever depends on the setup alone."""

    def reset(self) -> None:
        """Forget every earlier frame."""

    def process(self, record: Record) -> None:
        """Read what earlier stages have put in `record`, and add to it."""
        raise NotImplementedError
