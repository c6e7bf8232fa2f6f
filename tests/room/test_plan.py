import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path
from scipy.spatial.transform import Rotation

from twlive.room.plan import SensorPose, outside_m, overlap, rectangle

metres = st.floats(-6, 6)
L_SHAPE = ((0, 0), (4, 0), (4, 2), (2, 2), (2, 5), (0, 5))


@given(metres, metres, metres, st.floats(-180, 180), st.floats(-90, 90))
def test_the_pose_is_a_tilt_and_then_a_turn(x, y, z, heading, tilt):
    pose = SensorPose((1.0, -2.0), 2.2, heading, tilt)
    turned = Rotation.from_euler("xy", (-tilt, heading), degrees=True).apply((x, y, z))
    place = pose.place_of(x, y, z)
    assert place == pytest.approx((1 + turned[0], turned[1], turned[2] - 2), abs=1e-9)
    assert pose.seen(place) == pytest.approx((x, y, z), abs=1e-9)


def test_the_distance_to_an_outline_is_that_to_the_nearest_of_many_points_on_it():
    corners = np.array([*L_SHAPE, L_SHAPE[0]])
    edge = np.linspace(corners[:-1], corners[1:], 2000).reshape(-1, 2)
    for point in np.random.default_rng(0).uniform(-2, 7, (200, 2)):
        inside = Path(corners).contains_point(point)
        expected = 0 if inside else np.linalg.norm(edge - point, axis=1).min()
        assert outside_m(L_SHAPE, tuple(point)) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(
    ("corners_m", "overlaps"),
    [
        (((3, 3), (4, 4)), False),
        (((2, 2), (4, 5)), False),
        (((-1, 1), (9, 1.2)), True),
        (((-1, -1), (9, 9)), True),
    ],
    ids=["in the notch", "along two walls", "right across", "all round"],
)
def test_outlines_overlap_when_they_share_an_area(corners_m, overlaps):
    assert overlap(rectangle(*corners_m), L_SHAPE) == overlaps
