"""Finding people who keep still, by their breathing and sway. It needs no background.

Every three seconds a scan searches the gates' history for signs of life, some gates in each frame
so that none is held up. The signs are then gathered into people.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from twlive.ranging.profiles import Profiles
from twlive.scene import signs
from twlive.scene.bodies import Body, BodySettings, Scan, find_bodies
from twlive.scene.geometry import Geometry
from twlive.scene.history import History, HistorySettings
from twlive.scene.signs import CHANGES, Search, Signs, Window, by_chance, find_signs
from twlive.support.arrays import BinReals, Complexes, Ints, Reals
from twlive.support.jit import kernel

_MOST_SIGNS = 128
_BESIDE = np.arange(-2, 3)
_SPILL_ELEMENTS = 16
"""Flutter that spills is spread over at most this many elements' worth of wavefronts."""
_NOISE_MARGIN = 1.3
"""A sign's flicker is a median of about a hundred samples, so this is two deviations of it."""


@dataclass(frozen=True)
class LifeSettings:
    scan_s: float = 3.0
    quiet_scans: int = 2
    """A gate that held nothing, with nothing near it, is searched in one scan of this many."""
    gates_per_s: float = 200.0
    """How fast a scan goes, which bounds the work of one frame."""
    window_s: float = 32.0
    """Three of the slowest breaths."""
    change_s: float = 1.0
    """Each half of a change. It passes 6 to 40 breaths a minute, and 22 best."""
    stride_s: float = 0.72
    """From one change to the next: under half of the quickest breath."""
    least_changes: int = 10
    """Eight seconds, since what stirs for less may be a door or a chair."""
    sigmas: float = 4.0
    """A sign stands this many deviations above noise. A new person needs more (`BodySettings`)."""
    lasting: float = 0.5
    """Without its strongest four seconds it keeps this share of them, up to twice `sigmas`."""
    stir_sigmas: float = 3.5
    """The same for a look at one place, which a mistake only prolongs by a few seconds."""
    disturbed: float = 2.0
    """A sample is set aside if it flickers this many times more than its gate usually changes."""
    outlier: float = 4.0
    """A change counts for at most this many times the median's energy."""
    per_gate: int = 4
    depth: float = 0.02
    """A gate gives this many signs, down to 17 dB under its strongest."""
    slow_over_quick: float = 2.0
    """A body's changes have at least this many times the power of its flicker. A fan's blades
    move far between any two frames, which gives 0.4 at five frames a second and less at more."""
    flutter: float = 0.01
    """A real radar's static echoes wander by this share of themselves, which is -40 dB."""
    spill: float = 4.0
    """A sign has this many times the power that spills from the static echoes beside it."""
    least_movement: float = 0.055
    """A body changes by over this share of the static echo in its place. What shakes by 0.1 mm
    changes by up to 0.04, the chest of someone lying down by 0.1, and any other by 0.3 or more."""
    persistence: float = 0.2
    """The median change must imply this share of the mean's power. A single move gives nothing."""
    history: HistorySettings = field(default_factory=HistorySettings)
    bodies: BodySettings = field(default_factory=BodySettings)


class Life:
    def __init__(self, geometry: Geometry, settings: LifeSettings | None = None) -> None:
        self._geometry, self._settings = geometry, settings or LifeSettings()
        self._history = History(geometry.gates, geometry.elements, self._settings.history)
        self.recent_stir = self._history.samples.recent_stir
        """(gates,): half the energy by which each has lately changed in a second."""
        self.reset()

    def reset(self) -> None:
        settings = self._settings
        self._history.reset()
        self._due_s = (settings.least_changes + 1) * settings.stride_s + 2 * settings.change_s
        self._last_s, self._scans, self._count = 0.0, 0, 0
        self._waiting: Ints | None = None
        """The gates that the scan under way has yet to search."""
        self._lively = np.zeros(len(self._history.noise), bool)

    def process(
        self, profiles: Profiles, noise: BinReals, now_s: float, directions: bool
    ) -> list[Body] | None:
        """Those who keep still, in the frame that ends a scan, and None in any other."""
        self._history.add(profiles, noise, now_s)
        elapsed_s, self._last_s = now_s - self._last_s, now_s
        if self._waiting is None:
            if now_s < self._due_s or self._history.count < self._settings.least_changes:
                return None
            self._waiting = self._begin_scan(profiles, now_s, directions)
        if len(self._waiting):
            share = math.ceil(self._settings.gates_per_s * elapsed_s)
            gates, self._waiting = self._waiting[:share], self._waiting[share:]
            rings = self._history.samples[:4]
            self._count = find_signs(
                gates, rings, self._window, self._search, self._signs, self._count
            )
            return None
        self._waiting = None
        self._lively[:] = False
        if directions != self._search.on_lattice or not self._count:
            return []
        geometry = self._geometry if directions else self._geometry._replace(board_to_room=None)
        bodies = find_bodies(self._end_scan(), geometry, self._settings.bodies)
        for body in bodies:
            self._lively[geometry.near(math.hypot(*body.place_m))] = True
        return bodies

    def stirs(self, range_m: float, live: int) -> bool:
        """Whether anything near this range has moved, however little, in the last two seconds."""
        history, gates = self._history, self._geometry.near(range_m)
        return history.count > 3 and _stirs(
            history.samples.stir[gates],
            history.samples.means[gates],
            history.samples.frames,
            history.noise[gates],
            history.count,
            live,
            self._settings.stir_sigmas,
            self._settings.flutter,
        )

    def _begin_scan(self, profiles: Profiles, now_s: float, directions: bool) -> Ints:
        """Fix the window, and return the gates to search."""
        settings, samples = self._settings, self._history.samples
        self._due_s = now_s + settings.scan_s
        # The samples that arrive during the scan must not overwrite any of its window.
        spare = 3 + math.ceil(len(self._lively) / settings.gates_per_s / settings.history.sample_s)
        places = self._history.latest(settings.window_s, settings.history.samples - spare)
        times_s = samples.times_s[places]
        ends_s = times_s[-1] + settings.history.sample_s / 2
        ends_s -= settings.stride_s * np.arange(CHANGES)[::-1, None]
        edges = np.searchsorted(times_s, ends_s - settings.change_s * np.array([2, 1, 0]))
        self._window = Window(places, samples.frames[places].astype(float), edges)
        live = profiles.live_count
        self._search = Search(
            directions,
            live,
            settings.least_changes,
            settings.sigmas,
            # The fewer the elements, the more their energy varies by chance.
            settings.disturbed + 14 / live,
            settings.outlier + 4 / live,
            settings.depth,
            min(settings.per_gate, live),
        )
        self._signs = Signs(
            np.empty((_MOST_SIGNS, signs.COLUMNS)),
            np.empty((_MOST_SIGNS, self._geometry.elements), np.complex64),
            np.empty((_MOST_SIGNS, len(places)), np.complex64),
        )
        self._count, self._scans = 0, self._scans + 1
        return np.flatnonzero(self._lively | ((self._scans - 1) % settings.quiet_scans == 0))

    def _end_scan(self) -> Scan:
        """Rule out machines, the flutter of static echoes, and whatever moved only once."""
        settings, count = self._settings, self._count
        table = self._signs.table[:count]
        found = Signs(table, self._signs.waves[:count], self._signs.series[:count])
        gates = table[:, signs.GATE].astype(int)
        noise = self._history.noise[gates]
        # An echo's flutter spills into the gates beside it, where the echo itself may be small.
        latest = np.abs(self._history.samples.means[:, self._window.places[-1]]) ** 2
        beside = latest.sum(axis=1)[np.clip(gates[:, None] + _BESIDE, 0, len(latest) - 1)].max(
            axis=1
        )
        spilt = (
            settings.flutter**2 * beside * settings.spill / min(self._search.live, _SPILL_ELEMENTS)
        )
        power, static = table[:, signs.POWER] - table[:, signs.NOISE], table[:, signs.STATIC]
        quick = table[:, signs.FLICKER] - _NOISE_MARGIN * (noise + settings.flutter**2 * static)
        sigmas = np.minimum(table[:, signs.SIGMAS], 2 * settings.sigmas)
        alive = (
            (power > settings.slow_over_quick * quick)
            & (power > np.maximum(settings.least_movement**2 * static, spilt))
            & (table[:, signs.TYPICAL] - table[:, signs.NOISE] > settings.persistence * power)
            & (table[:, signs.LASTING] > settings.lasting * sigmas)
        )
        times_s = self._history.samples.times_s[self._window.places]
        return Scan(found, alive, quick, noise, times_s, settings.stride_s, self._search)


@kernel
def _stirs(
    stir: Reals,
    means: Complexes,
    frames: Ints,
    noise: BinReals,
    newest: int,
    live: int,
    sigmas: float,
    flutter: float,
) -> bool:
    """Whether the last three samples of any gate stir more than its noise and flutter would."""
    for gate in range(len(stir)):
        stirred = expected = 0.0
        for sample in range(newest - 2, newest + 1):
            place = sample % len(frames)
            stirred += stir[gate, place]
            expected += noise[gate] * live / frames[place]
            for value in means[gate, place]:
                expected += flutter**2 * (value.real**2 + value.imag**2)
        if stirred > by_chance(3.0 * live, sigmas) * expected:
            return True
    return False
