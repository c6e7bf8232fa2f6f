"""Noticing a board whose pairs do not add in phase, from whatever moves in front of it.

A link is two neighbouring elements with the same transmitter. The phase across a link owes nothing
to the transmitter, nor so to motion during the sweep. On an even board, parallel links have the
same phase, however many people there are and wherever. Their *evenness* is then 1 at best, and was
0.59 or more behind every simulated wall. Pairs with phases of their own bring it down to chance.
"""

import math
from collections.abc import Sequence

import numpy as np

from twlive.ranging.faults import BACKGROUND_MISMATCH, RANGE_ONLY, UNCALIBRATED, fault
from twlive.ranging.profiles import FLUTTER, Profiles, distance, power_of
from twlive.sensor.antennas import LATTICE_SHAPE, Pair
from twlive.stage import Record, Stage
from twlive.support.arrays import Bool1, Complex1, Complex2, Float1, Int2, Ints
from twlive.support.jit import kernel

_EVERY_S = 0.18
"""A walker's echo is a new one after this long, so comparing more often would add little."""
_PATIENCE_S = 1.0
"""How long a frame is kept to compare with. A chest moves by millimetres in this time. It is also
the time between comparisons once the board has been found even."""
_ABOVE_NOISE_SIGMAS = 4.0
"""A range bin counts if it has changed by this many deviations more than noise does, and by more
than two frames' flutter. The coupling flutters too, and is no plane wave."""
_SETTLED = 6.0
"""A verdict needs the links to be as sure as this many clean comparisons would make them."""
_KEPT = 0.99
"""At each comparison, so that about a hundred are remembered."""
_FEWEST_LINKS = 20
"""Of the 53 that a whole board has. Chance could not be told from order with fewer."""
_UNEVEN = 0.36
"""Phases that differ by 1 rad RMS give this evenness. Chance gives 0.2 ± 0.07."""
_EVEN = 0.55
"""From this evenness the board is compared less often."""
_HYSTERESIS = 0.1
"""Added to the limit once the flag is up, so that it does not flicker."""


class CoherenceWatch(Stage):
    def prepare(self) -> None:
        imaging, pairs = self.setup.imaging, self.transform.pairs
        self._searched = self.transform.between(imaging.min_range_m, imaging.max_range_m)
        ends = _links(pairs) if self.transform.on_lattice else np.zeros((0, 2), int)
        self._ends, self._is_level = ends, ends[:, 1] - ends[:, 0] == 1

    def reset(self) -> None:
        self.evenness: float | None = None
        """None until enough has moved."""
        self._is_uneven = False
        self._earlier: Profiles | None = None
        self._compared_ns, self._every_s = 0, _EVERY_S
        self._links = np.zeros(len(self._is_level), complex)
        self._scatter = 0.0
        self._comparisons = 0

    def process(self, record: Record) -> None:
        if RANGE_ONLY in record.flags or BACKGROUND_MISMATCH in record.flags:
            return
        profiles = record.profiles  # as measured, before the sweep is corrected
        if self._earlier is None:
            self._earlier, self._compared_ns = profiles, profiles.mono_ns
        elif profiles.mono_ns - self._compared_ns >= 1e9 * self._every_s:
            self._compared_ns = profiles.mono_ns
            self._compare(profiles, self._earlier)
        if self._is_uneven:
            record.report(fault(UNCALIBRATED))
            record.has_directions = False

    def _compare(self, now: Profiles, earlier: Profiles) -> None:
        """Only changes count, and each just once: a stale background's remains prove nothing."""
        links = np.zeros(len(self._links), np.complex64)
        energy, waves = 0.0, (now.echoes, earlier.echoes, now.clutter)
        if now.live.tobytes() == earlier.live.tobytes():
            energy = _add_links(
                *waves, now.live_count, now.noise, self._searched, self._ends, links
            )
        if energy or now.mono_ns - earlier.mono_ns >= 1e9 * _PATIENCE_S:
            self._earlier = now
        if energy:
            links /= energy  # Every comparison weighs the same.
            self._links = _KEPT * self._links + links
            self._scatter = _KEPT**2 * self._scatter + float(np.vdot(links, links).real)
            self._comparisons += 1
            if self._comparisons % 4 == 0:  # a verdict costs more than a comparison
                self._judge()

    def _judge(self) -> None:
        links, size = self._links, np.abs(self._links)
        # Links of random phase would add up to `scatter`, and n equal ones to n times that.
        if size @ size < _SETTLED * self._scatter or np.count_nonzero(size) < _FEWEST_LINKS:
            return
        level = links[self._is_level].sum()
        self.evenness = float((abs(level) + abs(links.sum() - level)) / size.sum())
        self._is_uneven = self.evenness < _UNEVEN + _HYSTERESIS * self._is_uneven
        self._every_s = _PATIENCE_S if self.evenness > _EVEN else _EVERY_S


def _links(pairs: Sequence[Pair]) -> Ints:
    """(links, 2): an element, and its neighbour to the right or above."""
    index = np.arange(len(pairs)).reshape(LATTICE_SHAPE)
    neighbours = [(index[:, :-1], index[:, 1:]), (index[:-1], index[1:])]
    ends = np.concatenate([np.stack(two, axis=-1).reshape(-1, 2) for two in neighbours])
    transmitters = np.array([tx for tx, _ in pairs])[ends]
    return np.asarray(ends[transmitters[:, 0] == transmitters[:, 1]])


@kernel
def _add_links(
    now: Complex2,
    earlier: Complex2,
    clutter: Complex2,
    live: int,
    noise: Float1,
    searched: Bool1,
    ends: Int2,
    links: Complex1,
) -> float:
    """Sum each link's phase over the range bins that have changed. Returns the change's energy."""
    total, by_chance = 0.0, 2 * (live + _ABOVE_NOISE_SIGMAS * math.sqrt(live))
    for i in range(len(now)):
        energy = distance(now[i], earlier[i]) - by_chance * noise[i] ** 2
        is_real = energy > 0 and energy > 2 * FLUTTER**2 * (power_of(clutter[i]) + power_of(now[i]))
        if searched[i] and is_real:
            total += np.float64(distance(now[i], earlier[i]))
            for link in range(len(links)):
                a, b = ends[link, 0], ends[link, 1]
                links[link] += (now[i, b] - earlier[i, b]) * (now[i, a] - earlier[i, a]).conjugate()
    return total
