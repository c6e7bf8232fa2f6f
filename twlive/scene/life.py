"""Finding people who keep still, by their breathing and sway. It needs no background.

Every two seconds a scan searches each gate's history for signs of life, a few gates in each frame
so that none is held up. The signs are then gathered into people.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from twlive.arrays import GateReals
from twlive.ranging.profiles import Profiles
from twlive.scene import signs
from twlive.scene.bodies import Body, BodySettings, Scan, find_bodies
from twlive.scene.geometry import Geometry
from twlive.scene.history import History, HistorySettings
from twlive.scene.signs import CHANGES, Search, Signs, Window, by_chance, find_signs

_MOST_SIGNS = 128
_NOISE_MARGIN = 1.2
"""A sign's flicker is a mean of about a hundred samples, so this is two deviations of noise."""


@dataclass(frozen=True)
class LifeSettings:
    scan_s: float = 2.0
    spread_s: float = 0.8
    """A scan's gates are shared among the frames of this long."""
    window_s: float = 32.0
    """Three of the slowest breaths."""
    change_s: float = 1.0
    """Each half of a change. It passes 6 to 40 breaths a minute, and 22 best."""
    stride_s: float = 0.72
    """From one change to the next: under half of the quickest breath."""
    least_changes: int = 10
    """Eight seconds, since what stirs for less may be a door or a chair."""
    sigmas: float = 5.5
    """Noise passes in one of a scan's 8000 beams about once in 5000 scans."""
    stir_sigmas: float = 3.5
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
    least_movement: float = 0.055
    """A body changes by over this share of the static echo in its place. What shakes by 0.1 mm
    changes by up to 0.04, the chest of someone lying down by 0.1, and any other by 0.3 or more."""
    least_by_range: float = 8.0
    """With no plane wave to vouch for it, a sign needs this many times the power that its flicker
    implies. A real receiver's noise is stronger at slow rates than at quick ones."""
    persistence: float = 0.2
    """The median change must imply this share of the mean's power. A single move gives nothing."""
    history: HistorySettings = field(default_factory=HistorySettings)
    bodies: BodySettings = field(default_factory=BodySettings)


class Life:
    def __init__(self, geometry: Geometry, settings: LifeSettings | None = None) -> None:
        self._geometry, self._settings = geometry, settings or LifeSettings()
        self._history = History(geometry.gates, geometry.elements, self._settings.history)
        self.reset()

    def reset(self) -> None:
        settings = self._settings
        self._history.reset()
        self._due_s = settings.least_changes * settings.stride_s
        self._last_s = 0.0
        self._next_gate: int | None = None

    def process(
        self, profiles: Profiles, noise: GateReals, now_s: float, directions: bool
    ) -> list[Body] | None:
        """Those who keep still, in the frame that ends a scan, and None in any other."""
        self._history.add(profiles, noise, now_s)
        elapsed_s, self._last_s = now_s - self._last_s, now_s
        if self._next_gate is None:
            if now_s < self._due_s or self._history.count < self._settings.least_changes:
                return None
            self._begin_scan(profiles, now_s, directions)
            self._next_gate = 0
        gates = len(self._history.noise)
        if self._next_gate < gates:
            first = self._next_gate
            share = math.ceil(gates * elapsed_s / self._settings.spread_s)
            self._next_gate = min(first + share, gates)
            rings = self._history.samples[:4]
            self._count = find_signs(
                first, self._next_gate, rings, self._window, self._search, self._signs, self._count
            )
            if elapsed_s < self._settings.spread_s:
                return None
        self._next_gate = None
        geometry = self._geometry if directions else self._geometry._replace(board_to_room=None)
        if directions != self._search.on_lattice or not self._count:
            return []
        return find_bodies(self._end_scan(), geometry, self._settings.bodies)

    def stirs(self, range_m: float, live: int) -> bool:
        """Whether anything near this range has moved, however little, in the last two seconds."""
        history, gates = self._history, self._geometry.near(range_m)
        places = history.latest(math.inf, 3)
        if not len(places):
            return False
        stir = history.samples.stir[gates, places].mean(axis=1)
        noise = history.noise[gates] * live / history.samples.frames[places].mean()
        static = (np.abs(history.samples.means[gates, places[-1]]) ** 2).sum(axis=1)
        limit = by_chance(live * len(places), self._settings.stir_sigmas)
        return bool((stir > limit * (noise + self._settings.flutter**2 * static)).any())

    def _begin_scan(self, profiles: Profiles, now_s: float, directions: bool) -> None:
        settings, samples = self._settings, self._history.samples
        self._due_s = now_s + settings.scan_s
        spare = math.ceil(2 * settings.spread_s / settings.history.sample_s)
        places = self._history.latest(settings.window_s, settings.history.samples - spare)
        times_s = samples.times_s[places]
        ends_s = times_s[-1] + settings.history.sample_s / 2
        ends_s -= settings.stride_s * np.arange(CHANGES)[::-1, None]
        edges = np.searchsorted(times_s, ends_s - settings.change_s * np.array([2, 1, 0]))
        self._window = Window(places, samples.frames[places].astype(float), edges)
        live = max(np.count_nonzero(profiles.live), 1)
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
        self._count = 0

    def _end_scan(self) -> Scan:
        """Rule out machines, the flutter of static echoes, and whatever moved only once."""
        settings, found = self._settings, Signs(*(part[: self._count] for part in self._signs))
        table = found.table
        noise = self._history.noise[table[:, signs.GATE].astype(int)]
        power, static = table[:, signs.POWER] - table[:, signs.NOISE], table[:, signs.STATIC]
        quick = table[:, signs.FLICKER] - _NOISE_MARGIN * (noise + settings.flutter**2 * static)
        alive = (
            (power > settings.slow_over_quick * quick)
            & (power > settings.least_movement**2 * static)
            & (table[:, signs.TYPICAL] - table[:, signs.NOISE] > settings.persistence * power)
            & (table[:, signs.LASTING] > 1)
        )
        if not self._search.on_lattice:
            alive &= power > settings.least_by_range * table[:, signs.NOISE]
        times_s = self._history.samples.times_s[self._window.places]
        return Scan(found, alive, quick, noise, times_s, settings.stride_s, self._search.live == 1)
