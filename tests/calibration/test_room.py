"""Recording the empty room, and noticing when it has changed."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tools.trials import calibration as trial
from tools.trials.calibration import ALL_FLAWS, FLAWS, Site, scan_of, watched
from twlive.calibration.state import Calibration
from twlive.calibration.stillness import Scan
from twlive.files.base import Stretch
from twlive.files.take import open_take
from twlive.pipeline import Chain, Pipeline
from twlive.ranging.faults import ROOM_CHANGED, SENSOR_MOVED
from twlive.sensor.description import WALABOT_PRO
from twlive.simulation import (
    Away,
    Breathing,
    Build,
    Fan,
    Flaws,
    Lie,
    Person,
    Reflector,
    Room,
    Scene,
    Stand,
    Walk,
    random_wall,
    simulate,
)

STILL = (Person(((0.3, 2.0),)),)
CHAIR = (Reflector((0.5, -0.3, 2.2), 0.7),)
FAN = Fan((-0.8, 0.0, 1.4))
MEASURED = Path(__file__).parents[3] / "shared" / "measured"


def site(**board):
    made = Site(1, "wood")
    made.board = replace(made.board, noise_db=-46, **board)
    return made


def person_m(at, bodies=(), rate_hz=5):
    return scan_of(at.take(bodies, max(5, 16 / rate_hz), rate_hz)).person_m()


@pytest.mark.parametrize("gain", [1e-12, 1.0, 1e12])
@pytest.mark.parametrize("rate_hz", [1, 20])
def test_an_empty_room_is_taken_and_someone_still_is_refused(gain, rate_hz):
    assert person_m(site(gain=gain), (), rate_hz) is None
    assert person_m(site(gain=gain), STILL, rate_hz) == pytest.approx(2.05, abs=0.2)


@pytest.mark.parametrize("flaws", [*FLAWS.values(), Flaws(dead_pairs=((1, 3),))])
def test_no_flaw_of_the_sensor_is_taken_for_a_person(flaws):
    assert person_m(site(flaws=flaws)) is None


@pytest.mark.slow
@pytest.mark.parametrize(("bodies", "is_refused"), [((), False), (STILL, True)])
def test_a_turning_fan_neither_stops_it_nor_hides_someone(bodies, is_refused):
    busy = site().furnished(replace(FAN, oscillation_deg=40), wall_vibration_m=1e-4)
    assert trial.is_refused(busy.take(bodies, 45, 5)) == is_refused


@pytest.mark.parametrize(("swing_m", "per_s", "is_person"), [(3e-4, 0.25, 1), (2e-3, 7.3, 0)])
def test_a_faint_slow_point_is_refused_though_the_tracker_sees_nobody(swing_m, per_s, is_person):
    """The echoes are a closed form, and not the simulator's."""
    rng, time_s = np.random.default_rng(0), np.arange(100) / 20
    range_m = 3.0 + swing_m * np.sin(2 * np.pi * per_s * time_s)
    delay_s = 2 * range_m[:, None, None] / 299_792_458 + 0.5e-9
    tones = np.exp(-2j * np.pi * WALABOT_PRO.tone_hz * delay_s) * 0.05 + np.ones((40, 1))
    tones += 0.03 * (rng.normal(size=tones.shape) + 1j * rng.normal(size=tones.shape))
    found_m = Scan(WALABOT_PRO, tones.astype(np.complex64), time_s, (0.3, 8)).person_m(True)
    assert found_m == (pytest.approx(3.0, abs=0.05) if is_person else None)


def test_averaging_frames_finds_a_breath_that_no_single_frame_shows():
    rng, time_s = np.random.default_rng(0), np.arange(100) / 20
    delay_s = 2 * (3 + 2e-3 * np.sin(1.5 * time_s[:, None, None])) / 299_792_458 + 0.5e-9
    tones = np.exp(-2j * np.pi * WALABOT_PRO.tone_hz * delay_s) * 0.0018 + np.ones((40, 1))
    tones += 0.03 * (rng.normal(size=tones.shape) + 1j * rng.normal(size=tones.shape))
    scan = Scan(WALABOT_PRO, tones.astype(np.complex64), time_s, (0.3, 8))
    assert scan.person_m() == pytest.approx(3.0, abs=0.05)
    assert replace(scan, time_s=100 * time_s).person_m() is None  # too far apart to be averaged


def test_someone_beyond_the_searched_ranges_does_not_count():
    scan = scan_of(site().take(STILL, 5, 5))
    assert replace(scan, searched_m=(0.3, 1.7)).person_m() is None
    assert replace(scan, searched_m=(2.9, 8.0)).person_m() is None


def test_someone_who_crosses_for_one_frame_is_refused():
    scan = scan_of(site().take((), 5, 20))
    scan.tones[40] = scan_of(site().take(STILL, 5, 20)).tones[40]
    assert scan.person_m() == pytest.approx(2.05, abs=0.2)


def test_one_pair_is_enough_for_a_background():
    single = site()
    single.board = single.board.with_pairs([(1, 2)])
    assert person_m(single, (), 20) is None
    assert person_m(single, (Person(((0.0, 1.5),)),), 20) == pytest.approx(1.5, abs=0.25)


@pytest.mark.skipif(not MEASURED.exists(), reason="the measured traces are not here")
@pytest.mark.parametrize(
    ("name", "start_s", "expected_m"),
    [("nobody", 0, None), ("nobody", 7, None), *(("breathing", s, 1.73) for s in (35, 70, 105))],
)
def test_real_traces_are_told_apart(name, start_s, expected_m):
    setup, *frames = open_take(MEASURED / f"{name}.npz").events(Stretch(start_s, start_s + 5))
    tones, time_s = np.stack([f.tones for f in frames]), np.array([f.mono_ns / 1e9 for f in frames])
    found_m = Scan(setup.sensor, tones, time_s, (0.3, 8)).person_m()
    assert found_m == (expected_m and pytest.approx(expected_m, abs=0.2))


def test_bursts_and_jitter_are_kept_out_of_the_background():
    ours_db, plain_db = trial.background_errors_db(seed=1)
    assert ours_db < -12
    assert plain_db > ours_db + 10


def test_a_new_background_is_compared_with_the_last():
    empty, furnished = site().take((), 5, 5), site().take(CHAIR, 5, 5)
    assert scan_of(empty).newcomer_m(empty.background) is None
    found_m = scan_of(furnished).newcomer_m(empty.background)
    assert found_m == pytest.approx(np.linalg.norm(CHAIR[0].position_m), abs=0.06)


@pytest.mark.parametrize("gain", [1e-12, 1e12])
def test_furniture_is_noticed_and_forgotten_but_a_person_is_neither(gain):
    at, behind = site(gain=gain), (Person(((0.0, 3.5),)),)
    chain, verdicts = Chain(at.take((), 1, 1).setup()), []
    for turn, bodies in enumerate([STILL, (), CHAIR, STILL, (), CHAIR + behind]):
        for second, frame in enumerate(at.take(bodies, 48, 1).frames()):
            record = chain.run(replace(frame, mono_ns=(48 * turn + second) * 10**9))
        verdicts.append([flag for flag in record.flags if flag in (ROOM_CHANGED, SENSOR_MOVED)])
    changed = ["room_changed"]
    assert verdicts == [[], [], changed, changed, [], changed]


@pytest.mark.slow
@pytest.mark.parametrize("rate_hz", [5, 20])
def test_a_faint_door_behind_a_fan_is_noticed(rate_hz):
    door, at = trial.echo_of(site(), 17), site().furnished(FAN)
    for bodies, flags in (((), set()), ((door,), {"room_changed"})):
        take = at.take(bodies, 30, rate_hz)
        assert watched(take, take.setup()) == flags


def test_a_moved_sensor_is_noticed_with_someone_in_the_room():
    take = trial.pulled_back(Site(1, "wood", close=True)).take(STILL, 30, 5)
    before = Site(1, "wood", close=True).take((), 1, 1).setup()
    assert watched(take, before) == {"room_changed", "sensor_moved"}


def test_the_noise_of_a_one_frame_background_is_no_change():
    take = site().take((), 30, 5)
    single = next(replace(take, seed=take.seed, times_s=np.array([-9.0])).frames()).tones
    assert watched(take, replace(take.setup(), calibration=Calibration(single))) == set()


@pytest.mark.parametrize("seed", range(4))
def test_neither_drift_nor_a_person_raises_a_flag_in_a_random_room(seed):
    at = Site(seed).flawed(ALL_FLAWS)
    take = at.take(at.people(), 30, 5)
    take = replace(take, times_s=take.times_s + 3600)
    assert watched(take, take.setup()) == set()


def test_someone_still_stays_visible_through_hours_of_drift():
    take = replace(site().take(STILL, 1, 1), times_s=np.linspace(0, 8 * 3600, 120))
    pipeline = Pipeline(take.setup())
    results = [pipeline.process(frame) for frame in take.frames()]
    assert all(np.hypot(r.targets[0].x_m - 0.3, r.targets[0].z_m - 2.0) < 0.3 for r in results)
    peaks = [result.raw.max() for result in results]
    assert np.median(peaks[-30:]) == pytest.approx(np.median(peaks[:30]), rel=0.15)


@pytest.mark.slow
@pytest.mark.parametrize(("wall", "seed"), [("plasterboard", 1), ("brick", 2)])
def test_a_sleeper_is_no_change_in_the_room(wall, seed):
    plan, breathing = (Walk((0.4, 2.2)), Lie(900, 0)), Breathing(11, depth_m=0.004)
    sleeper = Person(((-1.5, 1.2),), Build(seed=3), breathing=breathing, plan=plan)
    scene = Scene((sleeper,), random_wall(wall, seed), Room(multipath_db=-15))
    take = simulate(scene, 50, 4, seed=seed, uneven=0.05)
    assert watched(take, take.setup()) == set()


@pytest.mark.slow
def test_a_chair_is_noticed_once_whoever_stood_by_it_has_gone():
    plan = Walk((0.2, 2.2)), Stand(25, 0), Walk((-2.0, 3.5)), Away(900)
    take = site().take((*CHAIR, Person(((-2.0, 3.5),), plan=plan)), 70, 4)
    assert watched(take, take.setup()) == {"room_changed"}
