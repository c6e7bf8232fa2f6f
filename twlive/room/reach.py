"""How far the sensor sees, so that nothing beyond that is called clear.

An echo's power falls with the fourth power of its range, and with the square of the cosine of its
angle off the beam. So one echo of a known kind tells what the wall lets through, and from that the
*reach* follows: the range along the beam up to which a sleeper would be found. A walker is such an
echo. Until one has been seen, the room's strongest static echo stands in.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import product

import numpy as np

from twlive.ranging.profiles import Profiles, bin_energy
from twlive.room.plan import TRUNK_HEIGHT_M, Outline, Place, Room, contains
from twlive.support.arrays import Reals

FIELD_OF_VIEW_DEG = 65.0
"""Off the beam, in any direction."""
FAINTEST_PERSON = 100.0
"""The power of a walker's echo, over the noise and summed over the elements and a second's frames,
that is needed for the same person to be found asleep."""
FURNITURE_OVER_PERSON = 4.0
"""The power that a room's strongest static echo is taken to have, over a person's in its place."""
FAINTEST_STATIC = 8.0
"""A static echo with less power over the noise may be a sidelobe of the wall's."""
PAST_THE_WALL_M = 1.6
"""Nearer echoes may be the wall's own, or the board's ringing."""
WALKED_S, WALKS_KEPT_S = 1.5, 120.0
"""Walkers are believed after the first of these times, and averaged over the second."""
_FRAME_S = 0.5
"""A walker's echo fades from frame to frame, so one frame counts for no longer than this."""
USUAL_DEPTH_M = 4.0
"""A room whose walls are not drawn is taken to fill the field of view to this range."""
ENOUGH_SEEN, ALL_SEEN = 2 / 3, 0.88
"""A room may be clear if the first share of its floor is within reach. From the second share on
there is no fault to report, since the corners beside a sensor are never in view."""
SHOULDER_M = 0.25
"""Someone whose middle is this far out of reach still has a part of their body in it."""

OUT_OF_VIEW = "it is outside the sensor's field of view"
TOO_FAR = "too little comes back through the wall from that far"
_STATIC_EVERY_S = 5.0
_STEP_M = 0.25
"""The reach changes in such steps, so that what is said of a zone does not flicker."""


class Reach:
    def __init__(self, room: Room, farthest_m: float) -> None:
        """`farthest_m` is the last range that is searched."""
        self._farthest_m = farthest_m
        self._watched_s = self._waited_s = self._static_m = self._walked_s = self._walkers_log = 0.0
        self.range_m: float | None = None
        """Along the beam. None until the first echoes have been measured."""
        self.use_room(room)

    def use_room(self, room: Room) -> None:
        self._room = room
        self._zones_m = {
            zone.name: float(self._needed_m(_inset(zone.outline_m)).max()) for zone in room.zones
        }
        depth_m = min(USUAL_DEPTH_M, self._farthest_m)
        self._floor_m: Reals = depth_m * np.sqrt(np.linspace(0, 1, 100))
        """The reach that is needed for each of some points, spread evenly over the room's floor."""
        if room.walls_m and len(points_m := _spread_over(room.walls_m)):
            self._floor_m = self._needed_m(points_m)
        self._judge()

    def measure(
        self, profiles: Profiles, walkers: Sequence[Place], rate_hz: float, watched_s: float
    ) -> None:
        """From a frame that stands for the time since the last, after watching for so long."""
        seconds, self._watched_s = watched_s - self._watched_s, watched_s
        elements, noise = profiles.live_count, profiles.floor**2
        self._waited_s += seconds
        if self._waited_s >= _STATIC_EVERY_S:
            self._waited_s = 0.0
            self.hear_static(
                bin_energy(profiles.clutter) / noise, profiles.range_m, elements, rate_hz
            )
        for seen_m in map(self._room.sensor.seen, walkers):
            range_m = math.hypot(*seen_m) or 1.0
            own = profiles.energy[np.abs(profiles.range_m - range_m) < SHOULDER_M].max(initial=0)
            power = rate_hz * float(own / noise - elements)
            self.hear_walker(power, range_m, seen_m[2] / range_m, min(seconds, _FRAME_S))

    def hear_static(self, power: Reals, range_m: Reals, elements: int, rate_hz: float) -> None:
        """`power` is that of each range bin's static echo, summed over the elements, in noises."""
        # Static echoes are measured with noise too: at most a frame's, and less if they are a mean.
        noise = min(np.sort(power)[len(power) // 4], elements)
        is_echo = power > max(noise * (2 + 30 / elements), FAINTEST_STATIC)
        # The record wraps round, so the coupling's sidelobes fill its last quarter.
        is_echo &= (range_m > PAST_THE_WALL_M) & (range_m < 0.75 * range_m[-1])
        at_one_metre = (power * range_m**4).max(initial=0, where=is_echo) / FURNITURE_OVER_PERSON
        self._static_m = (rate_hz * float(at_one_metre) / FAINTEST_PERSON) ** 0.25
        self._settle()

    def hear_walker(self, power: float, range_m: float, cosine: float, seconds: float) -> None:
        """`power` is summed over a second's frames. `cosine` is of their angle off the beam."""
        if power > 0 and cosine > 0 and range_m > PAST_THE_WALL_M:
            reach_m = range_m * (power / cosine**2 / FAINTEST_PERSON) ** 0.25
            self._walked_s = min(self._walked_s + seconds, WALKS_KEPT_S)
            self._walkers_log += (math.log(reach_m) - self._walkers_log) * seconds / self._walked_s
            if self._walked_s >= WALKED_S:
                self._settle()

    @cached_property
    def outline_m(self) -> Outline | None:
        """On the plan, round all that is within reach. It is empty if nothing is."""
        if self.range_m is None:
            return None
        steps_m = np.linspace(-self._farthest_m, self._farthest_m, 81)
        grid_m = np.dstack(np.meshgrid(steps_m, steps_m)) + self._room.sensor.place_m
        if not len(within_m := grid_m[self._needed_m(grid_m) <= self.range_m]):
            return ()
        # The region is convex, so each ray from its middle crosses its edge once.
        middle_m, angles = within_m.mean(axis=0), np.radians(np.arange(0, 360, 5))
        bearings = np.stack([np.sin(angles), np.cos(angles)], axis=-1)
        along_m = np.arange(0, 2 * self._farthest_m, 0.04)
        rays_m = middle_m + along_m[:, None, None] * bearings
        edge_m = along_m[(self._needed_m(rays_m) > self.range_m).argmax(axis=0)]
        return tuple(map(tuple, (middle_m + edge_m[:, None] * bearings).round(2).tolist()))

    def _settle(self) -> None:
        range_m = math.exp(self._walkers_log) if self._walked_s >= WALKED_S else self._static_m
        if self.range_m is None or abs(range_m - self.range_m) > _STEP_M:
            self.range_m = range_m
            self._judge()

    def _judge(self) -> None:
        vars(self).pop("outline_m", None)  # It is worked out again when it is next asked for.
        range_m = self.range_m or 0.0
        self.blind: dict[str | None, str] = {
            name: OUT_OF_VIEW if needed_m == math.inf else TOO_FAR
            for name, needed_m in self._zones_m.items()
            if needed_m > range_m
        }
        """Why each zone cannot be called clear, and under None the room."""
        seen = float(np.mean(self._floor_m < range_m))
        if seen < ENOUGH_SEEN:
            is_in_view = np.mean(self._floor_m < math.inf) >= ENOUGH_SEEN
            self.blind[None] = TOO_FAR if is_in_view else OUT_OF_VIEW
        self.problem = None if self.range_m is None else self._describe(range_m, seen)
        """In a sentence with its fix, if anything that matters is out of reach."""

    def _describe(self, range_m: float, seen: float) -> str | None:
        if not range_m:
            return (
                "The sensor sees nothing past the wall, so it never says that the room is clear. "
                "Walk about in the room, or move the sensor to a thinner wall."
            )
        parts = [f"the zone {name!r}" for name in self.blind if name is not None]
        if seen < ALL_SEEN:
            parts.insert(0, f"{1 - seen:.0%} of the room")
        if not parts:
            return None
        advice = "" if self._room.walls_m else ", or draw the walls if the room is smaller"
        return (
            f"Someone can be missed in {' and '.join(parts)}: the sensor reaches "
            f"{min(range_m, self._farthest_m):.1f} m, and {FIELD_OF_VIEW_DEG:.0f}° off its beam. "
            f"Move or turn it{advice}."
        )

    def _needed_m(self, points_m: Reals) -> Reals:
        """The reach that takes in a trunk over each of (..., 2) points of the plan."""
        pose = self._room.sensor
        up_m = 0.0 if pose.height_m is None else TRUNK_HEIGHT_M - pose.height_m
        offsets_m = np.insert(points_m - np.array(pose.place_m), 1, up_m, axis=-1)
        range_m = np.linalg.norm(offsets_m, axis=-1) + 1e-9
        cosine = offsets_m @ pose.rotation[:, 2] / range_m
        is_in_view = cosine >= math.cos(math.radians(FIELD_OF_VIEW_DEG))
        is_in_view &= range_m <= self._farthest_m
        return np.where(is_in_view, range_m / np.sqrt(np.abs(cosine) + 1e-9), np.inf)


def _inset(outline_m: Outline) -> Reals:
    """Its corners, each moved toward its middle by `SHOULDER_M`."""
    corners_m = np.array(outline_m, float)
    inward_m = corners_m.mean(axis=0) - corners_m
    lengths_m = np.linalg.norm(inward_m, axis=1, keepdims=True)
    return np.asarray(corners_m + inward_m * SHOULDER_M / np.maximum(lengths_m, SHOULDER_M))


def _spread_over(outline_m: Outline) -> Reals:
    """(n, 2): the points of a grid that lie inside it."""
    corners_m = np.min(outline_m, axis=0), np.max(outline_m, axis=0)
    xs_m, zs_m = np.linspace(*corners_m, 41)[1::2].T.tolist()
    return np.array([point_m for point_m in product(xs_m, zs_m) if contains(outline_m, point_m)])
