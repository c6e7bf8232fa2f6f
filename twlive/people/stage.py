"""The stage that turns range profiles and targets into people, zones and occupancy."""

import math
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from twlive.people.beams import Beams
from twlive.people.breathing import BreathMeter
from twlive.people.detector import CALM_STEPS, URGENT_STEPS, USUAL_STEPS, Detector
from twlive.people.features import noise_power
from twlive.people.history import STEP_S, SlowTime
from twlive.people.tracker import Tracker, TrackState
from twlive.ranging.faults import BACKGROUND_MISMATCH, NO_BACKGROUND, OUT_OF_REACH
from twlive.ranging.profiles import Profiles, bin_energy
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
_STILL_S = 7.0
"""After keeping still for so long, someone's arc can be found, and their chest traced."""
_BREATHING_EVERY_S = 4.0

_blas = cache(ThreadpoolController)


class People(Stage):
    outlasts_gaps = True

    def prepare(self) -> None:
        imaging = self.setup.imaging
        searched = np.flatnonzero(self.transform.between(imaging.min_range_m, imaging.max_range_m))
        first = min([*searched[:1].tolist(), len(self.transform.range_m) - 2])
        self._bins = slice(first, first + max(len(searched), 2))
        self._room = self.setup.room or Room()
        self._tracker = Tracker(self._room)
        self._events = EventFinder()
        self.reach = Reach(self._room, 0.0)

    def reset(self) -> None:
        self._history: SlowTime | None = None
        self._last_s = self._untimed_s = -math.inf

    def process(self, record: Record) -> None:
        profiles, now_s = record.profiles, record.frame.mono_ns / 1e9
        history = self._history
        is_new = not 0 <= now_s - self._last_s <= LONGEST_GAP_S
        if is_new or not history or history.beams.has_directions != record.has_directions:
            history = self._start(record.has_directions)
        self._last_s, tracker = now_s, self._tracker

        if not (is_timed := NO_TIME not in record.frame.flags):
            self._untimed_s = now_s

        wave = profiles.echoes[self._bins] + profiles.clutter[self._bins]
        tracker.predict(now_s)
        if any(track.is_moving for track in tracker.tracks):
            echoes = record.targets + record.ghosts  # what lies on a walker's track is no ghost
            tracker.follow([tracker.room.sensor.place_of(*each[:3]) for each in echoes])
        if history.add(wave, now_s):
            # More threads only spin on matrices this small, and their rounding would differ.
            with _blas().limit(limits=1):
                self._after_step(history, record, now_s)

        tracks = [self._track(person, wave, now_s, is_timed) for person in tracker.people]
        is_working = self._has_signal and BACKGROUND_MISMATCH not in record.flags
        self._attendance.blind = self.reach.blind
        if self.reach.problem:
            record.report(Fault(OUT_OF_REACH, self.reach.problem))
        record.tracks, record.zones, record.occupancy = self._attendance.process(
            tracks, now_s, is_working, record.has_directions
        )
        record.events = self._events.process(record.tracks)

    def _after_step(self, history: SlowTime, record: Record, now_s: float) -> None:
        tracker, clutter = self._tracker, record.profiles.clutter[self._bins]
        background = None if NO_BACKGROUND in record.flags else clutter
        if scan := self._detector.process(background, self._scan_steps(record.has_motion)):
            tracker.scan(scan.detections(), scan.at)
            self._has_signal = noise_power(history) < math.inf
        self._listen(history, now_s, is_busy=not self._detector.was_idle)
        self._measure_reach(history, record.profiles)

    def _measure_reach(self, history: SlowTime, profiles: Profiles) -> None:
        rate_hz, elements = history.frames_per_step / STEP_S, profiles.live_count
        noise, range_m, usable = profiles.floor**2, profiles.range_m, self.transform.usable
        if history.steps % 20 == 0:
            static = bin_energy(profiles.clutter)[usable] / noise
            self.reach.hear_static(static, range_m[usable], elements, rate_hz)
        for person in self._tracker.people:
            if person.is_moving:
                seen_m = history.beams.pose.seen(person.place)
                far_m = math.hypot(*seen_m) or 1.0
                own = profiles.energy[np.abs(range_m - far_m) < 0.3].max(initial=0)
                power = rate_hz * float(own / noise - elements)
                self.reach.hear_walker(power, far_m, seen_m[2] / far_m, STEP_S)

    def _scan_steps(self, has_motion: bool) -> int:
        tracker = self._tracker
        if tracker.is_in_doubt or (has_motion and not tracker.tracks):
            return URGENT_STEPS
        return CALM_STEPS if tracker.is_calm and not has_motion else USUAL_STEPS

    def use_room(self, room: Room) -> None:
        """It disturbs no track."""
        self._room = room
        if self._history and self._history.beams.has_directions:
            self._history.beams = self._beams(room.sensor, has_directions=True)
            self._tracker.use_room(room)
            self._attendance.room = room
            self.reach.use_room(room)

    def _start(self, has_directions: bool) -> SlowTime:
        """With no directions, everyone is straight ahead of a sensor that is nowhere."""
        pairs, room = self.transform.pairs, self._room if has_directions else Room()
        self._history = SlowTime(self._beams(room.sensor, has_directions), len(pairs))
        self._detector, self._has_signal = Detector(self._history), False
        self._tracker.room = room
        self._tracker.reset()
        self._attendance = Attendance(self._room)
        self.reach = Reach(room, float(self._history.beams.range_m[-1]))
        self._breathing: dict[int, BreathMeter] = {}
        return self._history

    def _beams(self, pose: SensorPose, has_directions: bool) -> Beams:
        elements_m = pair_positions_m(self.transform.pairs) @ self.setup.mounting.board_to_room.T
        wavelength_m, range_m = self.setup.sensor.wavelength_m, self.transform.range_m[self._bins]
        return Beams(elements_m if has_directions else None, wavelength_m, range_m, pose)

    def _listen(self, history: SlowTime, now_s: float, is_busy: bool) -> None:
        """Measure the breathing of whoever has waited longest, if possible between scans."""
        known_s = min(history.steps * STEP_S, now_s - self._untimed_s)
        still = {
            person.id: (person, still_s)
            for person in self._tracker.people
            if (still_s := min(now_s - person.moved_s, known_s)) >= _STILL_S
            and not self._tracker.unseen_s(person)
        }
        self._breathing = {
            id_: self._breathing.get(id_) or BreathMeter(history.beams.wavelength_m)
            for id_ in still
        }
        for id_, breathing in sorted(self._breathing.items(), key=lambda item: item[1].measured_s):
            if now_s - breathing.measured_s >= _BREATHING_EVERY_S + is_busy:
                person, still_s = still[id_]
                breathing.measured_s = now_s
                breathing.measure(
                    history, *history.beams.pose.range_and_across(person.place), still_s
                )
                break

    def _track(self, person: TrackState, wave: Complexes, now_s: float, is_timed: bool) -> Track:
        pose, place, kalman = self._tracker.room.sensor, person.place, person.filter
        x_m, y_m, z_m = pose.seen(place)
        vx_m_s, _, vz_m_s = pose.turned((kalman.vx_m_s, 0.0, kalman.vz_m_s))
        is_placed = bool(self._history and self._history.beams.has_directions)
        breathing = self._breathing.get(person.id) if is_timed else None
        return Track(
            person.id,
            x_m if is_placed else None,
            y_m if is_placed else None,
            z_m if is_placed else None,
            vx_m_s if is_placed and is_timed else None,
            vz_m_s if is_placed and is_timed else None,
            person.last.snr_db,
            now_s - person.born_s,
            self._tracker.unseen_s(person),
            math.hypot(x_m, y_m, z_m),
            "moving" if person.is_moving else "still",
            breathing.per_minute if breathing else None,
            (),
            breathing.trace(wave, now_s) if breathing else None,
            place.plan_m if is_placed else None,
            person.confidence,
            still_s=now_s - max(person.moved_s, person.born_s),
        )
