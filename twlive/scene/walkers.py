"""Following echoes from frame to frame, and telling which of them walk.

Every echo is followed, a fan's and a chair's too. Only one that covers some ground along a line,
step by step, is a walker.
"""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from twlive.scene.kalman import Filter
from twlive.scene.movers import Detection

_TURN_M = 0.2
"""What counts against a turn, so that walkers who pass each other carry straight on."""
_MIDDLE = 0.28
"""Over half of a steady walk lies within this share of its length from its middle."""


@dataclass(frozen=True)
class WalkerSettings:
    error_m: float = 0.1
    """How far a body's echo wanders about its centre."""
    manoeuvre_m2_s3: float = 0.6
    """The power spectral density of a walker's acceleration."""
    speed_m_s: float = 1.0
    """The deviation of a new echo's unknown speed."""
    fastest_m_s: float = 2.5
    """Indoors. More comes only of a leap from one echo to another."""
    reach_m: float = 0.7
    """An echo this near a prediction may be the same body: a hand may outshine its owner."""
    reach_sigmas: float = 3.0
    farthest_m: float = 1.1
    """So may one within this many deviations of it, up to a second's walk away."""
    merge_m: float = 0.9
    """Walkers nearer than this to each other may give one echo between them."""
    merged_doubt: float = 16.0
    """Such an echo's variance, against that of an echo of one body."""
    coast_s: float = 1.0
    """A walker who is not seen is predicted for this long, and any other echo for half of it."""
    trail_s: float = 1.5
    stride_m: float = 0.35
    """The ground that proves a walk. It is more than a fan is wide, or a chest deep."""
    straightness: float = 0.22
    """The trail's RMS distance from its line may be this share of its length."""
    least_steps: int = 4
    stop_s: float = 1.3
    """A walker who has not covered a stride in this time has stopped."""
    proof_s: float = 6.0
    """So has one whose trail has not been a line for this long."""
    smoothing_s: float = 0.3
    bounce_db: float = 4.0
    """The least that a bounce off a wall costs, beyond the longer path's own loss."""
    same_velocity: float = 0.8
    """As a share of the walker's speed. Loose, since a far echo's velocity is noisy."""
    same_depth_m: float = 0.35
    same_bearing_rad: float = 0.25


class Echo:
    """One thing that is followed."""

    def __init__(self, first: Detection, now_s: float, settings: WalkerSettings) -> None:
        self.filter = Filter(first.x_m, first.z_m, settings.error_m**2, settings.speed_m_s**2)
        self.y_m, self.snr_db = first.y_m, first.snr_db
        self.stride_db = first.snr_db
        """Its mean strength up to its latest stride. With no background it then fades."""
        self.trail = deque([(now_s, first)])
        self.seen_s = self.moved_s = self.strode_s = self.proved_s = now_s
        self.seen_m = self.strode_m = self.origin_m = first.x_m, first.z_m
        """Where it was last seen, where its latest stride ended, and where its walk began."""
        self.ghost_s = -math.inf
        """When it last looked like another's ghost."""
        self.walks = False

    def saw(self, seen: Detection, now_s: float, stride_m: float) -> None:
        self.seen_s, self.seen_m = now_s, (self.filter.x_m, self.filter.z_m)
        if seen.moves:
            self.moved_s = now_s
        if self.walks and self.apart_m(*self.strode_m) > stride_m:
            self.stride(now_s)

    def stride(self, now_s: float) -> None:
        self.strode_s, self.strode_m = now_s, self.seen_m
        self.stride_db = sum(seen.snr_db for _, seen in self.trail) / len(self.trail)

    def apart_m(self, x_m: float, z_m: float) -> float:
        return math.hypot(x_m - self.filter.x_m, z_m - self.filter.z_m)

    def miss_m(self, seen: Detection) -> float:
        """From its prediction or, as after a sharp turn, from where it was last seen."""
        turned_m = math.hypot(seen.x_m - self.seen_m[0], seen.z_m - self.seen_m[1]) + _TURN_M
        return min(self.apart_m(seen.x_m, seen.z_m), turned_m)

    @property
    def speed_m_s(self) -> float:
        return math.hypot(self.filter.vx_m_s, self.filter.vz_m_s)


class Walkers:
    def __init__(self, settings: WalkerSettings | None = None) -> None:
        self._settings = settings or WalkerSettings()
        self.reset()

    def reset(self) -> None:
        self._echoes: list[Echo] = []
        self._last_s = 0.0

    def process(self, detections: Sequence[Detection], now_s: float) -> list[Echo]:
        """The echoes that walk. Each is the same object for as long as its walk lasts."""
        settings, step_s = self._settings, now_s - self._last_s
        self.predict(now_s)
        if not (detections or self._echoes):
            return []
        matches, free = self._assign(detections)
        hidden = [echo for echo in self._echoes if echo.walks and echo not in matches]
        for echo, seen in matches.items():
            merged = [e for e in hidden if e.apart_m(seen.x_m, seen.z_m) < settings.merge_m]
            if merged and echo.walks:
                self._share(seen, [echo, *merged], now_s)
            else:
                self._update(echo, seen, now_s)
        for echo in self._echoes:
            if echo.walks:
                echo.walks = (
                    now_s - echo.seen_s <= settings.coast_s
                    and now_s - echo.strode_s <= settings.stop_s + step_s
                    and now_s - echo.proved_s <= settings.proof_s + 4 * step_s
                )
        self._echoes = [
            e for e in self._echoes if e.walks or now_s - e.seen_s <= settings.coast_s / 2
        ]
        self._echoes += [Echo(seen, now_s, settings) for seen in free]
        return [echo for echo in self._echoes if echo.walks]

    def predict(self, now_s: float) -> list[Echo]:
        """The same for a frame that is not looked at."""
        step_s, self._last_s = now_s - self._last_s, now_s
        for echo in self._echoes:
            echo.filter.predict(step_s, self._settings.manoeuvre_m2_s3)
        return [echo for echo in self._echoes if echo.walks]

    def _assign(
        self, detections: Sequence[Detection]
    ) -> tuple[dict[Echo, Detection], list[Detection]]:
        """Nearest first. Walkers choose before the rest, and prefer an echo that moves.

        But a walker who is missed must not leap to an echo that has long been there.
        """
        settings, options = self._settings, []
        for j, seen in enumerate(detections):
            apart_m = [echo.miss_m(seen) for echo in self._echoes]
            settled_m = math.inf
            for echo, own_m in zip(self._echoes, apart_m, strict=True):
                if not echo.walks and self._last_s - echo.strode_s > settings.trail_s:
                    settled_m = min(settled_m, own_m)
            for i, echo in enumerate(self._echoes):
                spread_m = math.sqrt(echo.filter.place_m2 + settings.error_m**2)
                reach_m = max(settings.reach_m, settings.reach_sigmas * spread_m)
                if apart_m[i] < min(reach_m, settled_m + settings.stride_m, settings.farthest_m):
                    options.append(
                        (not echo.walks, echo.walks and not seen.moves, apart_m[i], i, j)
                    )
        matches: dict[Echo, Detection] = {}
        free = dict(enumerate(detections))
        for *_, i, j in sorted(options):
            if j in free and self._echoes[i] not in matches:
                matches[self._echoes[i]] = free.pop(j)
        return matches, list(free.values())

    def _update(self, echo: Echo, seen: Detection, now_s: float) -> None:
        settings = self._settings
        # A faint echo's bearing is sometimes far out, so a wide miss is trusted less.
        error_m = max(settings.error_m, echo.apart_m(seen.x_m, seen.z_m) / settings.reach_sigmas)
        echo.filter.correct(seen.x_m, seen.z_m, error_m**2)
        if (excess := echo.speed_m_s / settings.fastest_m_s) > 1:
            echo.filter.vx_m_s /= excess
            echo.filter.vz_m_s /= excess
        share = 1 - math.exp((echo.seen_s - now_s) / settings.smoothing_s)
        echo.y_m += share * (seen.y_m - echo.y_m)
        echo.snr_db += share * (seen.snr_db - echo.snr_db)
        echo.saw(seen, now_s, settings.stride_m)
        echo.trail.append((now_s, seen))
        while (
            len(echo.trail) > settings.least_steps and echo.trail[0][0] < now_s - settings.trail_s
        ):
            echo.trail.popleft()
        if echo.walks and now_s - echo.proved_s < settings.proof_s / 2:
            return
        if not _has_walked(echo, settings):
            return
        if any(_is_ghost(echo, other, settings) for other in self._echoes):
            echo.ghost_s = now_s
        elif now_s - echo.ghost_s > settings.coast_s / 2:
            if not echo.walks:
                echo.origin_m = echo.trail[0][1].x_m, echo.trail[0][1].z_m
            echo.walks, echo.proved_s = True, now_s
            echo.stride(now_s)

    def _share(self, seen: Detection, group: list[Echo], now_s: float) -> None:
        """One echo for several walkers says where their middle is, and nothing of who is where.

        They are moved together, so each keeps the velocity that will tell them apart again.
        """
        shift_x_m = seen.x_m - sum(echo.filter.x_m for echo in group) / len(group)
        shift_z_m = seen.z_m - sum(echo.filter.z_m for echo in group) / len(group)
        error_m2 = self._settings.merged_doubt * self._settings.error_m**2
        for echo in group:
            echo.filter.correct(echo.filter.x_m + shift_x_m, echo.filter.z_m + shift_z_m, error_m2)
            echo.saw(seen, now_s, self._settings.stride_m)


def _has_walked(echo: Echo, settings: WalkerSettings) -> bool:
    first, last = echo.trail[0][1], echo.trail[-1][1]
    if math.hypot(last.x_m - first.x_m, last.z_m - first.z_m) < settings.stride_m:
        return False
    trail = list(echo.trail)
    # A fan's echo, or that of several people at rest, may wander along a line by chance. So a walk
    # must begin where such movement is unusual, though pacing may then make it usual.
    if 2 * sum(seen.is_quick if echo.walks else seen.moves for _, seen in trail) < len(trail):
        return False
    # A young echo's first place is often a stray one.
    is_young = len(trail) <= 2 * settings.least_steps
    return _is_a_walk(trail, settings) or (is_young and _is_a_walk(trail[1:], settings))


def _is_a_walk(trail: list[tuple[float, Detection]], settings: WalkerSettings) -> bool:
    """Whether a trail is a line, long enough, and not a jump from one echo to another."""
    if (count := len(trail)) < settings.least_steps:
        return False
    first_s, span_s = trail[0][0], trail[-1][0] - trail[0][0]
    if span_s <= 0:
        return False
    # As complex numbers, the places are fitted by `middle + way × share` in one go.
    shares = [(time_s - first_s) / span_s for time_s, _ in trail]
    places = [complex(seen.x_m, seen.z_m) for _, seen in trail]
    half, middle = sum(shares) / count, sum(places) / count
    steps = [(share - half, place - middle) for share, place in zip(shares, places, strict=True)]
    way = sum(share * place for share, place in steps) / sum(share**2 for share, _ in steps)
    if abs(way) < settings.stride_m:
        return False
    stray = math.sqrt(sum(abs(place - way * share) ** 2 for share, place in steps) / (count - 2))
    along = [(place / way).real for _, place in steps]
    centre, length = (max(along) + min(along)) / 2, max(along) - min(along)
    midway = sum(abs(share - centre) < _MIDDLE * length for share in along)
    return stray < settings.straightness * abs(way) and midway >= max(2, count / 3)


def _is_ghost(echo: Echo, walker: Echo, settings: WalkerSettings) -> bool:
    """Whether `echo` is `walker` again by way of a wall: farther, weaker, and moving to match."""
    own, real = echo.filter, walker.filter
    range_m, real_range_m = math.hypot(own.x_m, own.z_m), math.hypot(real.x_m, real.z_m)
    if not range_m > real_range_m > 0 or len(walker.trail) < settings.least_steps:
        return False
    if echo.snr_db > walker.snr_db - 40 * math.log10(range_m / real_range_m) - settings.bounce_db:
        return False
    alike_m_s = settings.same_velocity * walker.speed_m_s
    # A side wall keeps z and reverses the motion in x.
    mirrored = (
        abs(own.z_m - real.z_m) < settings.same_depth_m
        and math.hypot(own.vx_m_s + real.vx_m_s, own.vz_m_s - real.vz_m_s) < alike_m_s
    )
    # The floor, and ringing inside the wall in front, only delay the echo.
    turn_rad = math.atan2(own.x_m, own.z_m) - math.atan2(real.x_m, real.z_m)
    delayed = (
        abs(turn_rad) < settings.same_bearing_rad
        and math.hypot(own.vx_m_s - real.vx_m_s, own.vz_m_s - real.vz_m_s) < alike_m_s
    )
    return mirrored or delayed
