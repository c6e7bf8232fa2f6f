import numpy as np

from twlive.result import Event, Track
from twlive.room.events import EventFinder
from twlive.room.occupancy import Attendance
from twlive.room.plan import Room, Zone, rectangle

BED = Zone("bed", rectangle((0, 1), (1, 3)), above_floor=True)
CORNER = Zone("corner", rectangle((0, 1), (2, 3)))


def events(*moments):
    """Each moment is someone's x and posture, or None."""
    attendance, finder, found = Attendance(Room(zones=(BED, CORNER))), EventFinder(), []
    for second, moment in enumerate(moments):
        tracks = []
        if moment:
            x_m, posture = moment
            track = Track(7, x_m, 0, 2, 0, 0, 20, 1, 0, np.hypot(x_m, 2), "still")
            tracks = [track._replace(plan_m=(x_m, 2), posture=posture)]
        found.append(finder.process(attendance.process(tracks, second, True)[0]))
    return found


def test_a_visit_has_an_arrival_and_an_exit_for_the_room_and_each_zone():
    assert events(None, (-1, None), (1.5, None), (1.5, "sitting"), None) == [
        (),
        (Event("arrival", None, 7),),
        (Event("arrival", "corner", 7),),
        (),
        (Event("exit", "corner", 7), Event("exit", None, 7)),
    ]


def test_someone_on_the_floor_has_left_the_bed_and_is_reported_once_until_they_get_up():
    postures = "lying", "on_floor", "on_floor", "standing", "on_floor"
    _, fall, later, _, again = events(*((0.5, posture) for posture in postures))
    down = Event("on_floor", None, 7), Event("on_floor", "corner", 7)
    assert fall == again == (Event("exit", "bed", 7), *down)
    assert later == ()


def test_a_posture_that_is_in_doubt_makes_no_second_event():
    assert events((-1, "on_floor"), (-1, None), (-1, "on_floor"))[1:] == [(), ()]
