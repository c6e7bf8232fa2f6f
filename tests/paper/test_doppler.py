from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from twlive.paper.doppler import (
    AZIMUTH_DEG,
    ELEVATION_DEG,
    StrideEchoes,
    doppler_peaks,
    frontal_images,
    render,
)
from twlive.paper.plan import FULL, QUICK
from twlive.paper.walker import Stride, ellipsoid_reflectivity, random_stride
from twlive.simulation.fdtd.room import Domain

WAVELENGTH_M = 0.03997
GRID = Domain().kept


def mover(azimuth_deg, elevation_deg, closing_m_s):
    azimuth, elevation = np.radians([azimuth_deg, elevation_deg])
    level = np.cos(elevation)
    direction = np.array([level * np.sin(azimuth), np.sin(elevation), level * np.cos(azimuth)])
    range_m = 2.5 - closing_m_s * (np.arange(100) - 50) / 1000
    return Stride(np.outer(range_m, direction)[:, None], np.ones((100, 1)))


def pixel(point_m):
    x_m, y_m, z_m = point_m
    row = np.abs(ELEVATION_DEG - np.degrees(np.arctan2(y_m, np.hypot(x_m, z_m)))).argmin()
    return row, np.abs(AZIMUTH_DEG - np.degrees(np.arctan2(x_m, z_m))).argmin()


@given(st.integers(8, 83), st.integers(8, 83), st.integers(-45, 45))
def test_a_scatterer_lands_in_its_doppler_bin_and_its_pixel(row, column, doppler_bin):
    stride = mover(AZIMUTH_DEG[column], ELEVATION_DEG[row], 10 * doppler_bin * WAVELENGTH_M / 2)
    peaks = doppler_peaks(StrideEchoes(stride).in_free_space())
    doppler_hz, _, _, amplitude = peaks[peaks[:, 3].argmax()]
    assert doppler_hz == pytest.approx(10 * doppler_bin)
    assert amplitude == pytest.approx(1, abs=0.07)
    assert divmod(render(peaks).argmax(), 92) == (row, column)


def test_doppler_separates_two_scatterers_inside_one_beam():
    echoes = sum(StrideEchoes(mover(*way)).in_free_space() for way in ((-1, 0, 1.0), (1, 0, -2.0)))
    peaks = doppler_peaks(echoes)
    strongest = peaks[np.argsort(-peaks[:, 3])[:2]]
    found = {round(hz): np.degrees(np.arcsin(u)) for hz, u, _, _ in strongest}
    assert found == pytest.approx({50: -1, -100: 1}, abs=0.2)


def test_the_free_space_walker_shows_head_arms_and_legs():
    stride = random_stride(0, 0)
    images = frontal_images(StrideEchoes(stride).in_free_space(), 30)
    assert images.shape == (30, 92, 92)
    image = images.mean(axis=0) / images.mean(axis=0).max()
    centres_m = stride.points_m.mean(axis=0)
    head, forearms, shins = centres_m[0], centres_m[[3, 9]], centres_m[[6, 12]]
    for part_m in (head, *forearms, *shins):
        assert image[pixel(part_m)] > 0.15
    assert image[pixel(head + np.array([0.35, 0, 0]))] < 0.02
    assert image[pixel(shins[1] + np.array([0.35, 0, 0]))] < 0.02


def test_limbs_swing_toward_the_radar_head_on_and_across_it_side_on():
    head_on, side_on = (np.ptp(random_stride(0, a).points_m[:, -1], axis=0) for a in (0, 90))
    assert head_on[0] < 0.01 < 0.4 < head_on[2]
    np.testing.assert_allclose(side_on, head_on[::-1], atol=1e-9)


def test_an_ellipsoid_has_its_textbook_cross_sections():
    ahead_m = np.array([[0, 0, 2.0]] * 3)
    sphere, broadside, end_on = ellipsoid_reflectivity(
        ahead_m, np.array([[0, 0, 0], [0, 0.3, 0], [0, 0, 0.3]]), np.full(3, 0.1)
    )
    assert sphere**2 == pytest.approx(np.pi * 0.1**2)
    assert broadside**2 == pytest.approx(np.pi * 0.3**2)
    assert end_on**2 == pytest.approx(np.pi * 0.1**4 / 0.3**2)


def test_the_walls_ratio_is_read_at_the_scatterer_and_squared():
    def wave(x_m, z_m):
        return 0.5 * np.exp(1j * (60 * x_m + 20 * z_m))

    stride, columns = mover(10, -5, 2.0), np.linspace(1, 2, 10)
    mean = columns[:, None, None] * wave(GRID.x_m, GRID.z_m[:, None])
    echoes = StrideEchoes(stride)
    got = next(echoes.through(np.array([mean, 0 * mean]), GRID, np.random.default_rng(0)))
    x_m, _, z_m = stride.points_m[:, 0].T
    one_way = np.outer(wave(x_m, z_m + 0.5), columns)[:, None]
    np.testing.assert_allclose(got, echoes.in_free_space() * one_way**2, rtol=2e-3)


def test_sampled_walls_have_the_given_deviation_and_differ_between_elements():
    ratio = np.multiply.outer([1, 0.1j], np.ones((10, *GRID.shape)))
    echoes = StrideEchoes(mover(0, 0, 0.0))
    samples = np.array(list(islice(echoes.through(ratio, GRID, np.random.default_rng(0)), 300)))
    one_way = np.sqrt(samples / echoes.in_free_space())
    np.testing.assert_allclose(one_way[:, 0], one_way[:, -1], atol=1e-5)
    draws = one_way[:, 0, 0].imag
    assert draws.std() == pytest.approx(0.1, rel=0.05)
    assert draws.mean(axis=1).std() == pytest.approx(0.1 / np.sqrt(10), rel=0.15)


def test_a_stride_outside_the_room_is_refused():
    ratio = np.ones((2, 10, *GRID.shape), complex)
    with pytest.raises(ValueError, match="leaves the simulated room"):
        next(StrideEchoes(mover(-29, 0, 0.0)).through(ratio, GRID, np.random.default_rng(0)))


@pytest.mark.parametrize("plan", [FULL, QUICK], ids=["full", "quick"])
def test_every_walker_stays_inside_the_room_and_the_field_of_view(plan):
    for seed in range(plan.walkers):
        for aspect_deg in (0, 45, 90, 180):
            x_m, y_m, z_m = random_stride(seed, aspect_deg).points_m.T
            assert np.abs(x_m).max() < plan.domain.half_width_m
            assert z_m.max() + 0.5 < plan.domain.far_m
            assert np.abs(y_m / z_m).max() < np.tan(np.radians(30))
