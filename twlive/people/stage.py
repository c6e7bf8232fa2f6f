"""The stage that turns range profiles and echoes into people, zones, occupancy and events."""

import math
from collections.abc import Iterator
from itertools import count, islice

import numpy as np

from twlive.people.beams import BIN_M, RANGE_M, Beams
from twlive.people.breathing import BreathMeter
from twlive.people.detector import Detector
from twlive.people.history import STEP_S, SlowTime
from twlive.people.network import shipped
from twlive.people.tracker import CERTAIN, Tracker, TrackState
from twlive.people.vital_signs import Chest
from twlive.ranging.faults import BACKGROUND_MISMATCH, NO_BACKGROUND, OUT_OF_REACH
from twlive.ranging.profiles import Profiles
from twlive.result import Track
from twlive.room.events import EventFinder
from twlive.room.occupancy import Attendance
from twlive.room.plan import Place, Room
from twlive.room.reach import Reach
from twlive.sensor.antennas import pair_positions_m
from twlive.sensor.frame import NO_TIME
from twlive.stage import Fault, Record, Stage
from twlive.support.arrays import Complexes
from twlive.support.blas import thread_limiter

LONGEST_GAP_S = 32.0
"""People outlast a gap of 30 s, and the frames' own spacing on top of it."""
_FOLLOW_EVERY_S = 0.17
"""Echoes that are closer in time have much the same error, and add little to a walker's place."""
_QUICK_HZ = 12.0
"""Above this rate, a step's work is spread over its frames, so that none takes long."""
_STILL_S = 7.0
"""After keeping still for so long, someone's arc can be found, and their chest traced."""
_BREATHING_EVERY_S = 7.5


class People(Stage):
    outlasts_gaps = True

    def prepare(self) -> None:
        shipped()  # Damaged weights are refused now, and not at the first frame.
        usable = np.flatnonzero(self.transform.between(RANGE_M[0] - BIN_M / 2, math.inf))
        first = min([*usable[:1].tolist(), len(self.transform.range_m) - 2])
        self._usable = first + np.arange(max(len(usable), 2))
        self._room, self._ids, self._events = self.setup.room or Room(), count(1), EventFinder()
        self._start(self.transform.on_lattice)

    def _start(self, has_directions: bool) -> None:
        """With no directions, everyone is straight ahead of a sensor that is nowhere."""
        room, imaging = self._room if has_directions else Room(), self.setup.imaging
        elements_m = pair_positions_m(self.transform.pairs) @ self.setup.mounting.board_to_room.T
        wavelength_m, range_m = self.setup.sensor.wavelength_m, self.transform.range_m[self._usable]
        beams = self._beams = Beams(
            elements_m if has_directions else None, wavelength_m, range_m, room.sensor
        )
        self._bins = self._usable[beams.nearest]
        self._one_thread = thread_limiter()
        self._history = SlowTime(len(self._bins), len(self.transform.pairs))
        self._detector = Detector(beams, self._history, (imaging.min_range_m, imaging.max_range_m))
        self._tracker, self._attendance = Tracker(room, self._ids), Attendance(self._room)
        self._breathing: dict[int, BreathMeter] = {}
        self._work: Iterator[None] | None = None
        farthest_m = float(RANGE_M[beams.is_measured].max(initial=0))
        self.reach = Reach(room, min(farthest_m, imaging.max_range_m))

    def reset(self) -> None:
        self._last_s = self._untimed_s = self._followed_s = -math.inf

    def process(self, record: Record) -> None:
        profiles, now_s = record.profiles, record.frame.mono_ns / 1e9
        is_new = not 0 <= now_s - self._last_s <= LONGEST_GAP_S
        if is_new or self._beams.has_directions != record.has_directions:
            self._start(record.has_directions)
        self._last_s, tracker = now_s, self._tracker
        if not (is_timed := NO_TIME not in record.frame.flags):
            self._untimed_s = now_s

        if now_s - self._followed_s >= _FOLLOW_EVERY_S and any(t.is_moving for t in tracker.tracks):
            self._followed_s = now_s
            groups = record.steady.groups.tolist() if record.has_directions else ()
            tracker.follow([tracker.room.sensor.place_of(*group[:3]) for group in groups], now_s)
        wave = profiles.whole(self._bins)
        if self._history.add(wave, now_s):
            self._do(parts=None)
            self._work = self._after_step(profiles, NO_BACKGROUND not in record.flags)
        self._do(parts=1 if self._history.rate_hz > _QUICK_HZ else None)

        if self.reach.problem:
            record.report(Fault(OUT_OF_REACH, self.reach.problem, is_held=False))
        self._attendance.blind = self.reach.blind
        tracks = [self._track(person, wave, now_s, is_timed) for person in tracker.people]
        is_working = self._detector.features.noise > 0 and BACKGROUND_MISMATCH not in record.flags
        record.tracks, record.zones, record.occupancy = self._attendance.process(
            tracks, now_s, is_working, record.has_directions
        )
        record.events = self._events.process(record.tracks)

    def use_room(self, room: Room) -> None:
        self._room = self._attendance.room = room
        if self._beams.has_directions:
            self._beams.mount(room.sensor)
            self._tracker.use_room(room)
            self.reach.use_room(room)

    def _do(self, parts: int | None) -> None:
        """Do so many parts of the last step's work, or else all that are left."""
        if self._work:
            with self._one_thread():
                has_more = len(list(islice(self._work, parts))) == parts
            self._work = self._work if has_more else None

    def _after_step(self, profiles: Profiles, has_background: bool) -> Iterator[None]:
        """A step's work, with a yield wherever the rest may wait for the next frame."""
        features, tracker, history = self._detector.features, self._tracker, self._history
        is_sure = min((track.log_odds for track in tracker.tracks), default=0) >= CERTAIN
        if is_due := self._detector.is_due(is_sure and self._beams.has_directions):
            maps = features.maps(profiles.clutter[self._bins] if has_background else None)
            yield
            tracker.scan(self._detector.scan(maps), self._last_s)
            self._attendance.suspect(tracker.suspects)
            walkers = [p.place for p in tracker.people if p.is_moving and not p.is_missed]
            self.reach.measure(profiles, walkers, history.rate_hz, history.steps * STEP_S)
        if not is_due or history.rate_hz < 1 / STEP_S:  # The rest waits for a step with no scan.
            yield from features.spectrum.work(self._beams, features.noise)
            yield from self._listen(self._last_s)

    def _listen(self, now_s: float) -> Iterator[None]:
        """Measure the breathing of whoever has waited longest."""
        history, beams, people = self._history, self._beams, self._tracker.people
        timed_s = min(history.steps * STEP_S, now_s - self._untimed_s)
        still_s = {person.id: min(now_s - person.moved_s, timed_s) for person in people}
        resting = [id_ for id_ in still_s if still_s[id_] >= _STILL_S]
        meters = {id_: self._breathing.get(id_) or BreathMeter(history, beams) for id_ in resting}
        self._breathing = meters
        due = min(meters, key=lambda id_: meters[id_].measured_s, default=0)
        if due and now_s - meters[due].measured_s >= _BREATHING_EVERY_S:
            arcs, pose = {id_: meter.arc for id_, meter in meters.items()}, beams.pose
            known = people + self._tracker.lost  # Someone who has faded out may still lie there.
            chests = {p.id: Chest(*pose.range_and_across(p.place), arcs.get(p.id)) for p in known}
            meters[due].measured_s, own = now_s, chests.pop(due)
            yield from meters[due].measure(own, [*chests.values()], still_s[due])

    def _track(self, person: TrackState, wave: Complexes, now_s: float, is_timed: bool) -> Track:
        pose, is_placed, is_moving = self._beams.pose, self._beams.has_directions, person.is_moving
        (x_m, z_m, vx_m_s, vz_m_s), since_s = person.filter.state, now_s - person.filter.at_s
        vx_m_s, vz_m_s = (vx_m_s, vz_m_s) if is_moving else (0.0, 0.0)
        place = Place(x_m + vx_m_s * since_s, person.last.place.up_m, z_m + vz_m_s * since_s)
        (x_m, y_m, z_m), (vx_m_s, _, vz_m_s) = pose.seen(place), pose.turned((vx_m_s, 0, vz_m_s))
        is_seen = is_timed and not person.is_missed and not is_moving
        breathing = self._breathing.get(person.id) if is_seen else None
        return Track(
            person.id,
            x_m if is_placed else None,
            y_m if is_placed else None,
            z_m if is_placed else None,
            vx_m_s if is_placed and is_timed else None,
            vz_m_s if is_placed and is_timed else None,
            person.last.snr_db,
            now_s - person.born_s,
            now_s - person.seen_s if person.is_missed else 0.0,
            range_m := math.hypot(x_m, y_m, z_m),
            "moving" if is_moving else "still",
            breathing.rate_at(x_m / (range_m or 1)) if breathing else None,
            (),
            breathing.trace(wave, now_s) if breathing else None,
            place.plan_m if is_placed else None,
            person.confidence,
            person.posture,
            now_s - max(person.moved_s, person.born_s),
            person.covariance if is_placed and is_timed else None,
        )
