import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path
from scipy.spatial.transform import Rotation

from twlive.result import Track
from twlive.room.plan import Room, SensorPose, Zone, outside_m, rectangle
from twlive.scene.zones import Zones

metres = st.floats(-6, 6)
L_SHAPE = ((0, 0), (4, 0), (4, 2), (2, 2), (2, 5), (0, 5))


@given(metres, metres, metres, st.floats(-180, 180), st.floats(-90, 90))
def test_the_pose_is_a_tilt_and_then_a_turn(x, y, z, heading, tilt):
    pose = SensorPose((1.0, -2.0), 2.2, heading, tilt)
    turned = Rotation.from_euler("xy", (-tilt, heading), degrees=True).apply((x, y, z))
    assert pose.to_plan(x, y, z) == pytest.approx((1 + turned[0], turned[2] - 2), abs=1e-9)
    assert pose.above_floor_m(y, z) == pytest.approx(2.2 + turned[1], abs=1e-9)
    assert pose.to_plan(*pose.to_sensor((x, z))) == pytest.approx((x, z), abs=1e-9)


def test_the_distance_to_an_outline_is_that_to_the_nearest_of_many_points_on_it():
    corners = np.array([*L_SHAPE, L_SHAPE[0]])
    edge = np.linspace(corners[:-1], corners[1:], 2000).reshape(-1, 2)
    for point in np.random.default_rng(0).uniform(-2, 7, (200, 2)):
        inside = Path(corners).contains_point(point)
        expected = 0 if inside else np.linalg.norm(edge - point, axis=1).min()
        assert outside_m(L_SHAPE, tuple(point)) == pytest.approx(expected, abs=2e-3)


def test_nothing_beyond_a_wall_or_under_the_floor_is_admitted():
    room = Room(SensorPose((0, 1), height_m=1.0, heading_deg=90), L_SHAPE)
    assert room.admits(0, 0, 3.5, margin_m=0.2)
    assert not room.admits(0, 0, 4.5, margin_m=0.2)
    assert not room.admits(-2, 0, 3, margin_m=0.2)
    assert not room.admits(0, -1.8, 2, margin_m=0.2)


def zone_states(places):
    """One frame every 0.1 s. None is a frame with no one."""
    zones = Zones(Room(zones=(Zone("bed", rectangle((0, 1), (2, 3))),), hold_s=2))
    for frame, x_m in enumerate(places):
        tracks = () if x_m is None else (Track(1, x_m, 0, 2, 0, 0, 20, 1, 0, 2, "still"),)
        tracks, (count,) = zones.process(tracks, frame * 10**8)
        assert [track.zones for track in tracks if track.zones] == [("bed",)] * count.people
        yield count.people, count.occupied


def test_someone_on_the_edge_of_a_zone_stays_in_it():
    assert list(zone_states([-0.1, 0.1] * 10)) == [(0, False)] + [(1, True)] * 19


def test_a_zone_is_held_occupied_and_then_clears():
    states = list(zone_states([1.0] + [None] * 10 + [-0.5] * 20))
    assert states == [(1, True)] + [(0, True)] * 20 + [(0, False)] * 10
