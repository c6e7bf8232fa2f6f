from dataclasses import replace

import numpy as np
import pytest

from tools.trials.calibration import CHAIR, is_refused, moved, random_site, vigil, watched
from twlive.calibration.stillness import newcomer_m, still_mean
from twlive.calibration.watch import RoomWatch
from twlive.errors import UserError
from twlive.simulation.bodies import Person
from twlive.simulation.radar import Hardware, Radar
from twlive.simulation.scenes import demo_scene

STILL = (Person(((0.3, 2.0),)),)
ROOM = replace(demo_scene(), bodies=())


@pytest.fixture(params=[1e-12, 1.0, 1e12], ids="gain {:g}".format)
def radar(request):
    return Radar(ROOM, hardware=Hardware(gain=request.param))


def test_an_empty_room_is_averaged_and_someone_still_is_refused(radar):
    assert not is_refused(radar, ())
    assert is_refused(radar, STILL)


def test_someone_who_crosses_for_one_frame_is_refused():
    radar = Radar(ROOM)
    tones = np.array([radar.tones(0.05 * i, STILL if i == 40 else ()) for i in range(100)])
    with pytest.raises(UserError, match=r"something moved 2\.[01] m"):
        still_mean(radar.sensor, tones)


def test_a_new_background_is_compared_with_the_last():
    radar = Radar(ROOM)

    def newcomer(bodies):
        tones = np.array([radar.tones(0.2 * index, bodies) for index in range(25)])
        return newcomer_m(radar.sensor, tones, radar.background())

    assert newcomer(()) is None
    assert newcomer(CHAIR) == pytest.approx(np.linalg.norm(CHAIR[0].position_m), abs=0.06)


def test_furniture_is_noticed_and_forgotten_but_a_person_is_neither(radar):
    watch = RoomWatch(radar.sensor, radar.background())
    behind = (Person(((0.0, 3.5),)),)
    story = [(), STILL, CHAIR, STILL, (), CHAIR + behind]
    verdicts = [watched(watch, radar, bodies, 60 * turn) for turn, bodies in enumerate(story)]
    changed = ("room_changed",)
    assert verdicts == [(), (), changed, changed, (), changed]


def test_a_moved_sensor_is_noticed_with_someone_in_the_room():
    radar = Radar(ROOM)
    watch = RoomWatch(radar.sensor, radar.background())
    assert watched(watch, moved(radar, seed=0), STILL, 0) == ("room_changed", "sensor_moved")


@pytest.mark.parametrize("seed", range(6))
def test_neither_drift_nor_a_person_raises_a_flag_in_a_random_room(seed):
    radar, person = random_site(seed)
    watch = RoomWatch(radar.sensor, radar.background())
    assert watched(watch, radar, (), 3600) == watched(watch, radar, person, 7200) == ()
    assert not is_refused(radar, ())


def test_someone_still_stays_visible_through_hours_of_drift():
    found, peaks, flagged = vigil(hours=8, frames=240)
    assert found.all()
    assert not flagged.any()
    assert np.median(peaks[-30:]) == pytest.approx(np.median(peaks[:30]), rel=0.1)
