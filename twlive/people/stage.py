"""The stage that turns range profiles and echoes into people, zones, occupancy and events."""

import math
from contextlib import nullcontext
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from twlive.people.beams import RANGE_M, Beams
from twlive.people.breathing import BreathMeter
from twlive.people.detector import Detector
from twlive.people.features import SCAN_S
from twlive.people.history import STEP_S, SlowTime
from twlive.people.network import shipped
from twlive.people.tracker import Tracker, TrackState
from twlive.people.vital_signs import Chest
from twlive.ranging.faults import BACKGROUND_MISMATCH, NO_BACKGROUND, OUT_OF_REACH
from twlive.ranging.profiles import Profiles
from twlive.result import Track
from twlive.room.events import EventFinder
from twlive.room.occupancy import Attendance
from twlive.room.plan import Room, SensorPose
from twlive.room.reach import Reach
from twlive.sensor.antennas import pair_positions_m
from twlive.sensor.frame import NO_TIME
from twlive.stage import Fault, Record, Stage
from twlive.support.arrays import Complexes

LONGEST_GAP_S = 32.0
"""People outlast a gap of 30 s, and the frames' own spacing on top of it."""
_FOLLOW_EVERY_S = 0.12
"""Echoes that are closer in time have much the same error, and add little to a walker's place."""
_STILL_S = 7.0
"""After keeping still for so long, someone's arc can be found, and their chest traced."""
_BREATHING_EVERY_S = 5.0

_blas = cache(ThreadpoolController)


class People(Stage):
    outlasts_gaps = True
    reach: Reach
    _followed_s: float

    def prepare(self) -> None:
        shipped()  # Damaged weights are refused now, and not at the first frame.
        imaging = self.setup.imaging
        searched = np.flatnonzero(self.transform.between(imaging.min_range_m, imaging.max_range_m))
        first = min([*searched[:1].tolist(), len(self.transform.range_m) - 2])
        self._searched = first + np.arange(max(len(searched), 2))
        self._room = self.setup.room or Room()
        self._tracker, self._events = Tracker(self._room), EventFinder()
        self._start(self.transform.on_lattice)

    def reset(self) -> None:
        self._last_s = self._untimed_s = -math.inf

    def process(self, record: Record) -> None:
        profiles, now_s, tracker = record.profiles, record.frame.mono_ns / 1e9, self._tracker
        is_new = not 0 <= now_s - self._last_s <= LONGEST_GAP_S
        if is_new or self._detector.beams.has_directions != record.has_directions:
            self._start(record.has_directions)
        self._last_s = now_s
        if not (is_timed := NO_TIME not in record.frame.flags):
            self._untimed_s = now_s

        if tracker.predict(now_s) and now_s - self._followed_s >= _FOLLOW_EVERY_S:
            self._followed_s = now_s
            groups = record.steady.groups.tolist() if record.has_directions else ()
            tracker.follow([tracker.room.sensor.place_of(*group[:3]) for group in groups])
        wave = (profiles.echoes + profiles.clutter).take(self._bins, axis=0)
        if self._history.add(wave, now_s):
            # More threads only spin on matrices this small, and their rounding would differ.
            is_single = all(library.num_threads == 1 for library in _blas().lib_controllers)
            with nullcontext() if is_single else _blas().limit(limits=1):
                self._after_step(profiles, NO_BACKGROUND not in record.flags, now_s)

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
        """It disturbs no track."""
        self._room = self._attendance.room = room
        if self._detector.beams.has_directions:
            self._detector.use_beams(self._beams(room.sensor, has_directions=True))
            self._tracker.use_room(room)
            self.reach.use_room(room)

    def _start(self, has_directions: bool) -> None:
        """With no directions, everyone is straight ahead of a sensor that is nowhere."""
        room = self._tracker.room = self._room if has_directions else Room()
        beams = self._beams(room.sensor, has_directions)
        self._bins = self._searched[beams.nearest]
        self._history = SlowTime(len(self._bins), len(self.transform.pairs))
        self._detector, self._attendance = Detector(beams, self._history), Attendance(self._room)
        self._tracker.reset()
        self._breathing: dict[int, BreathMeter] = {}
        self._followed_s = -math.inf
        self.reach = Reach(room, float(RANGE_M[beams.is_measured].max(initial=0)))

    def _beams(self, pose: SensorPose, has_directions: bool) -> Beams:
        elements_m = pair_positions_m(self.transform.pairs) @ self.setup.mounting.board_to_room.T
        wavelength_m, range_m = self.setup.sensor.wavelength_m, self.transform.range_m
        return Beams(
            elements_m if has_directions else None, wavelength_m, range_m[self._searched], pose
        )

    def _after_step(self, profiles: Profiles, has_background: bool, now_s: float) -> None:
        """Breathing is measured between scans where frames allow, so that no frame does both."""
        found = self._detector.scan(profiles.clutter[self._bins] if has_background else None)
        if found is not None:
            self._tracker.scan(found, now_s)
            self._attendance.suspect(self._tracker.suspects)
            walkers = [p.place for p in self._tracker.people if p.is_moving and not p.is_missed]
            self.reach.measure(profiles, walkers, self._history.rate_hz, SCAN_S)
        if found is None or self._history.rate_hz < 1 / STEP_S:
            self._listen(now_s)

    def _listen(self, now_s: float) -> None:
        """Measure the breathing of whoever has waited longest."""
        beams, people = self._detector.beams, self._tracker.people
        timed_s = min(self._history.steps * STEP_S, now_s - self._untimed_s)
        still_s = {person.id: min(now_s - person.moved_s, timed_s) for person in people}
        meters = self._breathing = {
            id_: self._breathing.get(id_) or BreathMeter(beams.wavelength_m)
            for id_ in still_s
            if still_s[id_] >= _STILL_S
        }
        due = min(meters, key=lambda id_: meters[id_].measured_s, default=0)
        if due and now_s - meters[due].measured_s >= _BREATHING_EVERY_S:
            arcs = {id_: meter.arc for id_, meter in meters.items()}
            chests = {
                p.id: Chest(*beams.pose.range_and_across(p.place), arcs.get(p.id)) for p in people
            }
            meters[due].measured_s, own = now_s, chests.pop(due)
            meters[due].measure(self._history, beams, own, [*chests.values()], still_s[due])

    def _track(self, person: TrackState, wave: Complexes, now_s: float, is_timed: bool) -> Track:
        pose, place = self._tracker.room.sensor, person.place
        x_m, y_m, z_m = pose.seen(place)
        along_x_m_s, along_z_m_s = person.filter.state[2:] if person.is_moving else (0.0, 0.0)
        vx_m_s, _, vz_m_s = pose.turned((along_x_m_s, 0.0, along_z_m_s))
        is_placed = self._detector.beams.has_directions
        is_seen = is_timed and not person.is_missed and not person.is_moving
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
            math.hypot(x_m, y_m, z_m),
            "moving" if person.is_moving else "still",
            breathing.per_minute if breathing else None,
            (),
            breathing.trace(wave, now_s) if breathing else None,
            place.plan_m if is_placed else None,
            person.confidence,
            person.posture,
            now_s - max(person.moved_s, person.born_s),
            self._tracker.covariance(person) if is_placed and is_timed else None,
        )
