"""Nothing that the sensor cannot see is called clear."""

from dataclasses import replace

import numpy as np
import pytest

from twlive.pipeline import Chain
from twlive.room import plan
from twlive.room.reach import OUT_OF_VIEW, TOO_FAR, Reach
from twlive.simulation import Lie, Person, Reflector, Room, Scene, random_wall, simulate

FURNISHED = Room((Reflector((0.8, -0.3, 3.5)),))


def watch(wall, room, bodies=(), **described):
    take = simulate(Scene(bodies, random_wall(wall, 1), room), 24, 4)
    chain = Chain(replace(take.setup(), room=plan.Room(**described)))
    return chain, [chain.process(frame) for frame in take.frames()]


def zone(name, *corners_m):
    return plan.Zone(name, plan.rectangle(*corners_m))


def test_a_zone_beside_or_beyond_the_beam_is_unknown_and_says_why():
    zones = zone("nook", (2.5, 0.1), (4, 0.9)), zone("sofa", (-1, 2), (1, 3))
    chain, results = watch("brick", FURNISHED, zones=(*zones, zone("far", (0, 5), (1, 7))))
    assert [(each.occupancy, each.cause) for each in results[-1].zones] == [
        ("unknown", OUT_OF_VIEW),
        ("clear", None),
        ("unknown", TOO_FAR),
    ]
    assert results[-1].occupancy == "clear"
    assert "out_of_reach" in results[-1].flags
    assert "'nook' and the zone 'far'" in chain.faults[0]
    assert plan.contains(chain.reach_m, (0, 2.5))
    assert not any(plan.contains(chain.reach_m, at_m) for at_m in [(3, 0.5), (0.5, 6), (0, -1)])


@pytest.mark.parametrize("room", [Room(), FURNISHED])
def test_a_room_with_a_sleeper_behind_concrete_is_never_clear(room):
    chain, results = watch("concrete", room, (Person(((1, 3.2),), plan=(Lie(900, 0),)),))
    assert "clear" not in {result.occupancy for result in results}
    assert chain.faults


def test_a_sensor_that_sees_nothing_past_the_wall_never_says_clear():
    chain, results = watch("plasterboard", Room())
    assert {result.occupancy for result in results} == {"unknown"}
    assert "sees nothing past the wall" in chain.faults[0]
    assert chain.reach_m == ()


def test_a_room_that_is_within_reach_has_no_fault():
    chain, results = watch("wood", FURNISHED, walls_m=plan.rectangle((-2, 0.2), (2, 3.6)))
    assert (results[-1].occupancy, chain.faults) == ("clear", ())


def test_the_reach_follows_the_radar_equation_and_walkers_count_before_furniture():
    def reach_m(power, range_m, cosine):
        reach = Reach(plan.Room(), 8.0)
        reach.hear_static(1e6 * np.eye(128)[30], 0.1 * np.arange(128), 40, 5.0)
        reach.hear_walker(power, range_m, cosine, 5.0)
        return reach.range_m

    assert reach_m(1600, 2.0, 1.0) == pytest.approx(2 * reach_m(100, 2.0, 1.0))
    assert reach_m(100, 4.0, 1.0) == pytest.approx(reach_m(400, 2.0, 0.5))
