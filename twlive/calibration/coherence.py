"""Noticing a board whose pairs do not add in phase, from whatever moves in front of it.

A link is two neighbouring elements with the same transmitter. The phase across a link owes nothing
to the transmitter, nor so to motion during the sweep, and two things hold for an even board:

    evenness   Parallel links have the same phase, however many people there are and wherever.
               A wall that touches the board can spoil this, by delaying each receiver differently.
    closure    Links between the same two receivers have the same phase, whichever antenna
               transmits. No wall spoils this, since both waves pass through the same parts of it.

Each is 1 at best, and was 0.59 or more behind every simulated wall. Pairs with phases of their own
bring both down to chance.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from twlive.ranging.profiles import Profiles
from twlive.sensor.antennas import LATTICE_SHAPE, Pair
from twlive.stage import Fault
from twlive.support.arrays import Bools, Complexes, GatesByElements, Ints, Reals
from twlive.support.jit import kernel

UNCALIBRATED = "uncalibrated"
UNCALIBRATED_FAULT = Fault(
    UNCALIBRATED,
    "The antenna pairs do not add in phase, so directions are withheld. Mend that with "
    "`twlive calibrate --walk X,Z`, which takes a minute.",
)


@dataclass(frozen=True)
class CoherenceSettings:
    look_s: float = 0.18
    """A walker's echo is a new one after this long, so looking more often would add little."""
    patience_s: float = 1.0
    """How long a look is kept to compare with. A chest moves by millimetres in this time."""
    above_noise_sigmas: float = 4.0
    """A gate counts if it has changed by this many deviations more than noise does."""
    above_clutter: float = 3e-3
    """And by this share of its whole echo. The coupling flutters too, and is no plane wave."""
    settled: float = 6.0
    """A verdict needs the links to be as sure as this many clean looks would make them."""
    memory_looks: int = 100
    fewest_links: int = 20
    """Of the 53 that a whole board has. Chance could not be told from order with fewer."""
    evenness: float = 0.45
    """Phases that differ by 0.9 rad RMS give this. Chance gives 0.2 ± 0.07."""
    closure: float = 0.45
    """Chance gives 0 ± 0.1. A board is uneven if both measures are below their limits."""
    scrambled: float = 0.33
    """Or if its evenness alone is below this, as when each antenna has a phase of its own."""
    hysteresis: float = 0.1
    """Added to the limits once the flag is up, so that it does not flicker."""


class CoherenceWatch:
    """`pairs` are those behind the 40 elements, and `searched` the gates to look in."""

    def __init__(
        self, pairs: Sequence[Pair], searched: Bools, settings: CoherenceSettings | None = None
    ) -> None:
        self._settings = settings or CoherenceSettings()
        self._searched = searched
        self._ends = _links(pairs)
        first, second = self._ends.T
        receivers = np.array([rx for _, rx in pairs])
        self._is_level = second - first == 1
        route = np.unique([receivers[first], receivers[second]], axis=1, return_inverse=True)[1]
        self._same_route = (route[:, None] == route) & ~np.eye(len(route), dtype=bool)
        self.reset()

    def reset(self) -> None:
        self.evenness: float | None = None
        self.closure: float | None = None
        """Both are None until enough has moved."""
        self._is_uneven = False
        self._earlier: Profiles | None = None
        self._looked_ns = 0
        self._links = np.zeros(len(self._ends), complex)
        self._scatter = 0.0
        self._looks = 0

    def process(self, profiles: Profiles) -> tuple[Fault, ...]:
        """`profiles` are as measured, before the sweep is corrected."""
        if self._earlier is None:
            self._earlier, self._looked_ns = profiles, profiles.mono_ns
        elif profiles.mono_ns - self._looked_ns >= 1e9 * self._settings.look_s:
            self._looked_ns = profiles.mono_ns
            self._look(profiles, self._earlier)
        return (UNCALIBRATED_FAULT,) if self._is_uneven else ()

    def _look(self, now: Profiles, earlier: Profiles) -> None:
        """Only changes count, and each just once: a stale background's remains prove nothing."""
        settings = self._settings
        scatter = _add_look(
            now.echoes,
            earlier.echoes,
            now.clutter,
            now.noise,
            now.live & earlier.live,
            self._searched,
            settings.above_noise_sigmas,
            settings.above_clutter,
            self._ends,
            1 - 1 / settings.memory_looks,
            self._links,
        )
        if scatter or now.mono_ns - earlier.mono_ns >= 1e9 * settings.patience_s:
            self._earlier = now
        if scatter:
            self._scatter = self._scatter * (1 - 1 / settings.memory_looks) ** 2 + scatter
            self._looks += 1
            if self._looks % 4 == 0:  # a verdict costs more than a look
                self._judge()

    def _judge(self) -> None:
        settings, links = self._settings, self._links
        size = np.abs(links)
        possible = size @ self._same_route @ size
        # Links of random phase would add up to `scatter`, and n equal ones to n times that.
        if size @ size < settings.settled * self._scatter:
            return
        if np.count_nonzero(size) < settings.fewest_links or not possible:
            return
        level = links[self._is_level].sum()
        self.evenness = float((abs(level) + abs(links.sum() - level)) / size.sum())
        self.closure = float((links @ self._same_route @ links.conj()).real / possible)
        slack = settings.hysteresis * self._is_uneven
        self._is_uneven = self.evenness < settings.scrambled + slack or (
            self.evenness < settings.evenness + slack and self.closure < settings.closure + slack
        )


def _links(pairs: Sequence[Pair]) -> Ints:
    """(links, 2): an element, and its neighbour to the right or above."""
    index = np.arange(len(pairs)).reshape(LATTICE_SHAPE)
    neighbours = [(index[:, :-1], index[:, 1:]), (index[:-1], index[1:])]
    ends = np.concatenate([np.stack(two, axis=-1).reshape(-1, 2) for two in neighbours])
    transmitters = np.array([tx for tx, _ in pairs])[ends]
    return np.asarray(ends[transmitters[:, 0] == transmitters[:, 1]])


@kernel
def _add_look(
    now: GatesByElements,
    earlier: GatesByElements,
    clutter: GatesByElements,
    noise: Reals,
    live: Bools,
    searched: Bools,
    sigmas: float,
    clutter_share: float,
    ends: Ints,
    kept: float,
    links: Complexes,
) -> float:
    """Add what has changed to `links`, every look weighing the same. Returns the look's energy."""
    count = max(live.sum(), 1)
    by_chance = 2 * (count + sigmas * np.sqrt(count))
    change = np.empty(len(live), np.complex64)
    look, total = np.zeros(len(ends), np.complex128), 0.0
    for gate in range(len(now)):
        if not searched[gate]:
            continue
        energy = static = np.float32(0)
        for element in range(len(live)):
            step = (now[gate, element] - earlier[gate, element]) * np.float32(live[element])
            change[element] = step
            energy += step.real**2 + step.imag**2
            whole = clutter[gate, element] + now[gate, element]
            static += whole.real**2 + whole.imag**2
        if energy > by_chance * noise[gate] ** 2 + clutter_share * static:
            total += float(energy)
            for link in range(len(ends)):
                look[link] += change[ends[link, 1]] * np.conj(change[ends[link, 0]])
    if total == 0:
        return 0.0
    scatter = 0.0
    for link in range(len(ends)):
        share = look[link] * (1 / total)
        links[link] = kept * links[link] + share
        scatter += share.real**2 + share.imag**2
    return scatter
