import numpy as np
import pytest

from tests.core.test_simulation import field_behind
from twlive.sensor.antennas import ANTENNA_M, LIGHT_M_S
from twlive.sensor.description import WALABOT_PRO
from twlive.simulation.fdtd.masonry import Inserts, Masonry
from twlive.simulation.fdtd.medium import Grid, Medium, nodes_m
from twlive.simulation.fdtd.solver import response
from twlive.simulation.fdtd.walabot import FullWaveWall, full_wave_wall, random_masonry
from twlive.simulation.walls import Layer, Slab

ANTENNAS_M = np.array(list(ANTENNA_M.values()))
TONE_HZ = WALABOT_PRO.tone_hz


def fan_m(range_m, height_m):
    azimuth = np.radians(np.linspace(-60, 60, 13))
    return np.c_[range_m * np.sin(azimuth), np.full(13, height_m), range_m * np.cos(azimuth)]


def test_a_wall_of_air_changes_nothing():
    points_m = np.vstack([fan_m(0.7, 0.0), fan_m(5.0, -1.0)])
    ratio = field_behind(FullWaveWall(Masonry(0.05, 0.05, 1.0, 0.0)), ANTENNAS_M, points_m)
    assert ratio.shape == (18, 26, 137)
    assert np.abs(ratio - 1).max() < 0.12
    assert np.abs(ratio - 1).mean() < 0.04


def test_an_even_wall_matches_the_plane_wave_slab_above_and_below_the_level():
    points_m = np.vstack([fan_m(3.0, height_m) for height_m in (-1.1, 0.0, 0.7)])
    loss = 376.73 * 0.03 * LIGHT_M_S / (2 * np.pi * 7.15e9)
    wall, slab = (
        FullWaveWall(Masonry(0.05, 0.05, 2.0, 0.03)),
        Slab(0.05, (Layer(0.05, 2 - 1j * loss),)),
    )
    got, expected = (field_behind(w, ANTENNAS_M, points_m) for w in (wall, slab))
    assert np.abs(got / expected - 1).mean() < 0.1
    np.testing.assert_allclose(wall.reflection(TONE_HZ), slab.reflection(TONE_HZ), atol=0.01)


def test_the_carried_field_matches_an_fdtd_that_reaches_the_points():
    masonry = Masonry(0.04, 0.06, 3.9, 0.03, (Inserts("gaps", 0.1, 0.05, 0.03, 0.03, 0.02),))
    grid = Grid.around(nodes_m(-0.7, 0.7, 0.002), nodes_m(-0.01, 0.46, 0.002))
    behind, free = (
        response(medium, (0.03, 0.0), TONE_HZ, 2.5, grid.node(0, 0.45)[0])[0]
        for medium in (masonry.on(grid), Medium.empty(grid))
    )
    seen = np.flatnonzero(np.abs(grid.x_m) < 0.4)[::10]
    expected = behind[seen] / free[seen]
    points_m = np.c_[grid.x_m[seen], np.zeros(len(seen)), np.full(len(seen), 0.45)]
    (got,) = field_behind(FullWaveWall(masonry), np.array([[0.03, 0, 0]]), points_m)
    assert np.abs(expected).std() > 0.1
    assert np.linalg.norm(got - expected) < 0.1 * np.linalg.norm(expected)


def test_seeds_give_both_kinds_and_repeat():
    assert [random_masonry(seed).inserts[0].kind for seed in range(4)] == ["rods", "gaps"] * 2
    assert random_masonry(5) == random_masonry(5) != random_masonry(7)


def test_any_point_gives_a_passive_answer_and_another_band_is_refused():
    wall = full_wave_wall(2)
    points_m = np.array([[0, 0, 0.01], [9, 0, 0.5], [0, -3, 0.4], [0, 0, 30.0]])
    assert np.abs(field_behind(wall, ANTENNAS_M, points_m)).max() < 1.5
    with pytest.raises(ValueError, match="full-wave walls span"):
        wall.passage(ANTENNAS_M, points_m, np.linspace(3.3e9, 10e9, 271))
