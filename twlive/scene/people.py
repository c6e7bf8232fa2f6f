"""The scene's stages in order: from range profiles and targets to people and zones."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from twlive.ranging.profiles import Profiles
from twlive.result import Target, Track, ZoneCount
from twlive.room.plan import Room
from twlive.scene.bodies import Place
from twlive.scene.breathing import Trace
from twlive.scene.geometry import Geometry
from twlive.scene.life import Life, LifeSettings
from twlive.scene.movers import Movers, MoverSettings
from twlive.scene.tracker import Person, Senses, Tracker, TrackerSettings
from twlive.scene.walkers import Walkers, WalkerSettings
from twlive.scene.zones import Zones, ZoneSettings


@dataclass(frozen=True)
class PeopleSettings:
    look_s: float = 0.075
    """Walkers are looked for at most this often, and are predicted in the frames between."""
    beyond_wall_m: float = 0.35
    """Someone by a wall may seem this far beyond it, since a wall in front lengthens the range."""
    movers: MoverSettings = field(default_factory=MoverSettings)
    walkers: WalkerSettings = field(default_factory=WalkerSettings)
    life: LifeSettings = field(default_factory=LifeSettings)
    tracker: TrackerSettings = field(default_factory=TrackerSettings)
    zones: ZoneSettings = field(default_factory=ZoneSettings)


class People:
    def __init__(
        self, geometry: Geometry, room: Room | None = None, settings: PeopleSettings | None = None
    ) -> None:
        self._settings = settings = settings or PeopleSettings()
        self._geometry, self._room = geometry, room
        self._life = Life(geometry, settings.life)
        self._movers = Movers(geometry, self._life.recent_stir, settings.movers)
        self._walkers = Walkers(settings.walkers)
        senses = Senses(self._movers.moves, lambda range_m: self._life.stirs(range_m, self._live))
        self._tracker = Tracker(senses, settings.tracker)
        self._zones = Zones(room or Room(), settings.zones)
        self.reset()

    def reset(self) -> None:
        for stage in (self._movers, self._walkers, self._life, self._tracker, self._zones):
            stage.reset()
        self._first_ns: int | None = None
        self._live, self._directions, self._look_s = 1, True, 0.0
        self._traces: dict[int, Trace] = {}

    def process(
        self, profiles: Profiles, targets: Sequence[Target] | None
    ) -> tuple[tuple[Track, ...], tuple[ZoneCount, ...]]:
        """`targets` is None where there are no directions. No zone is then counted."""
        if self._first_ns is None:
            self._first_ns = profiles.mono_ns
        now_s = (profiles.mono_ns - self._first_ns) / 1e9
        self._use_directions(targets is not None)

        if now_s >= self._look_s:
            self._look_s = now_s + self._settings.look_s
            self._live = profiles.live_count
            detections = self._movers.process(profiles, self._live, targets)
            walks = self._walkers.process([d for d in detections if self._admits(d[:3])], now_s)
        else:
            walks = self._walkers.predict(now_s)
        bodies = self._life.process(profiles, self._movers.noise, now_s, self._directions)
        bodies = bodies and [body for body in bodies if self._admits(body.place_m)]
        people = self._tracker.process(walks, bodies, now_s)

        self._traces = {p.id: self._traces.get(p.id) or self._trace() for p in people if p.arc}
        tracks = tuple(self._track(person, profiles, now_s) for person in people)
        if self._room and self._room.zones and self._directions:
            return self._zones.process(tracks, profiles.mono_ns)
        return tracks, ()

    def compile_kernels(self, profiles: Profiles) -> None:
        """Take one frame over and over, until a scan has run, and then forget it."""
        for second in range(2 * self._settings.life.least_changes):
            self.process(profiles._replace(mono_ns=second * 10**9), ())
        self._life.stirs(self._geometry.first_m, self._live)
        self.reset()

    def _admits(self, place_m: Place) -> bool:
        room, margin_m = self._room, self._settings.beyond_wall_m
        return not (room and self._directions) or room.admits(*place_m, margin_m)

    def _use_directions(self, directions: bool) -> None:
        """A place gives a range, so people outlast the loss of directions, but not their return."""
        if directions != self._directions:
            self._directions = directions
            self._walkers.reset()
            if directions:
                self._tracker.reset()
            else:
                self._tracker.forget_directions()

    def _trace(self) -> Trace:
        return Trace(self._geometry.wavelength_m, self._settings.life.bodies.breathing)

    def _track(self, person: Person, profiles: Profiles, now_s: float) -> Track:
        walk, chest_mm = person.walk, None
        if arc := person.arc:
            gate = self._geometry.gates.start + arc.gate
            wave = profiles.echoes[gate] + profiles.clutter[gate]
            chest_mm = self._traces[person.id].process(arc, wave, now_s)
        velocity = (walk.filter.vx_m_s, walk.filter.vz_m_s) if walk else (0.0, 0.0)
        placed = self._directions
        return Track(
            person.id,
            person.x_m if placed else None,
            person.y_m if placed else None,
            person.z_m if placed else None,
            velocity[0] if placed else None,
            velocity[1] if placed else None,
            person.snr_db,
            now_s - person.born_s,
            unseen_s if (unseen_s := now_s - person.seen_s) > self._settings.look_s else 0.0,
            person.range_m,
            "moving" if walk else "still",
            person.rate.per_minute if person.rate else None,
            (),
            chest_mm,
        )
