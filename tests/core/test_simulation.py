import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.core.reference import PAIRS, TONE_HZ, C, echoes
from twlive.ranging.tones import to_signals
from twlive.sensor.antennas import lattice_order, pair_positions_m
from twlive.sensor.description import WALABOT_PRO
from twlive.simulation.bodies import Build, Person, Reflector
from twlive.simulation.radar import Hardware, Radar
from twlive.simulation.scenes import Room, Scene, demo_scene
from twlive.simulation.wall_families import WALL_FAMILIES
from twlive.simulation.walls import Layer, Slab, slab_response

QUIET = Hardware(noise_db=-200, drift=0, taper="none")


def echo_of(scene):
    radar = Radar(scene, hardware=QUIET)
    return radar.tones() - radar.background()


def test_the_pairs_fill_the_lattice_once():
    sums_m = pair_positions_m(PAIRS).sum(axis=1)[lattice_order(PAIRS)].reshape(8, 5, 3)
    rows, columns = np.mgrid[:8, :5]
    np.testing.assert_allclose(sums_m[..., 0], -0.04 + 0.02 * columns, atol=1e-9)
    np.testing.assert_allclose(sums_m[..., 1], -0.028 + 0.02 * rows, atol=1e-9)


def test_a_point_echo_has_the_phase_of_its_exact_path():
    point = (0.5, -0.3, 1.5)
    order = [PAIRS.index(pair) for pair in WALABOT_PRO.pairs]
    ratio = echo_of(Scene((Reflector(point),))) / echoes(np.array(point))[order]
    assert np.abs(np.angle(ratio)).max() < 1e-3


def test_a_side_wall_adds_the_mirror_images_ghost():
    ghosted = echo_of(Scene((Reflector((0, 0, 2)),), room=Room(side_walls_x_m=(1.5,))))
    profile = np.abs(np.fft.ifft(ghosted * np.hanning(137), 1200)).mean(axis=0)  # 1 cm steps
    assert 250 + profile[250:].argmax() - 7.5 == pytest.approx(
        100 * (2 + np.hypot(3, 2)) / 2, abs=3
    )


@given(thickness_m=st.floats(0.002, 0.3), permittivity=st.floats(1.1, 8), angle=st.floats(0, 1.3))
def test_a_slab_obeys_the_airy_formula(thickness_m, permittivity, angle):
    outside, inside = np.cos(angle), np.sqrt(permittivity - 0.1j - np.sin(angle) ** 2)
    face = (outside - inside) / (outside + inside)
    crossing = np.exp(-2j * np.pi * TONE_HZ / C * thickness_m * np.array([[inside], [outside]]))
    expected = (1 - face**2) * crossing[0] / (1 - (face * crossing[0]) ** 2) / crossing[1]
    layers = (Layer(thickness_m, permittivity - 0.1j),)
    exact, _ = slab_response(layers, np.array([outside]), TONE_HZ)
    np.testing.assert_allclose(exact[0], expected, atol=1e-9)
    point_m = 3 * np.array([[np.sin(angle), 0, np.cos(angle)]])
    tabled = Slab(0.2, layers).transmission(np.zeros((1, 3)), point_m, TONE_HZ)
    np.testing.assert_allclose(tabled[0, 0], expected, atol=0.02)


@given(st.lists(st.tuples(st.floats(0.005, 0.1), st.floats(1, 7)), min_size=1, max_size=4))
def test_lossless_layers_conserve_power(layers):
    stack = tuple(Layer(thickness_m, complex(value)) for thickness_m, value in layers)
    through, back = slab_response(stack, np.linspace(0.2, 1, 5), TONE_HZ)
    np.testing.assert_allclose(np.abs(through) ** 2 + np.abs(back) ** 2, 1)


def test_levels_are_the_measured_ones():
    radar = Radar(Scene(), hardware=Hardware(taper="none"))
    envelope = np.abs(np.fft.ifft(radar.background(), 1200, norm="forward"))  # 1 cm steps
    peaks = envelope.max(axis=1)
    assert np.median(peaks) == pytest.approx(0.076, rel=0.15)
    delays_ns = np.abs(to_signals(radar.sensor, radar.background())).argmax(axis=1) / 102.4
    assert 0.53 < np.median(delays_ns) < 0.64
    for near, level_db in ((65, -13), (110, -18)):
        ringing = envelope[:, near - 8 : near + 8].max(axis=1) / peaks
        assert 20 * np.log10(np.median(ringing)) == pytest.approx(level_db, abs=2)
    noise = np.fft.ifft(radar.tones() - radar.tones(), norm="forward")
    assert 20 * np.log10(noise.std() / 0.076) == pytest.approx(-43, abs=0.5)
    captures = np.array([radar.background(10**6, time_s) for time_s in range(0, 3600, 30)])
    gains = (captures * captures[0].conj()).sum(axis=-1) / (np.abs(captures[0]) ** 2).sum(axis=-1)
    assert 0.015 < np.ptp(np.abs(gains), axis=0).max() < 0.028
    assert 1.2 < np.ptp(np.angle(gains, deg=True), axis=0).max() < 2.25


@pytest.mark.parametrize("family", WALL_FAMILIES)
def test_a_seed_fixes_everything(family):
    def tones(seed):
        wall = WALL_FAMILIES[family](np.random.default_rng(seed))
        return Radar(Scene(demo_scene().bodies, wall), seed).tones(1.0)

    np.testing.assert_array_equal(tones(1), tones(1))
    assert not np.allclose(tones(1), tones(2))


def test_a_walker_keeps_to_the_floor_the_route_and_the_speed():
    walker = Person(((-1, 2), (1, 2)), Build(height_m=1.8), speed_m_s=0.5, floor_y_m=-1)
    for time_s, x_m in ((0, -1), (2, 0), (5, 0.5)):
        points_m = walker.scatterers(time_s).points_m
        np.testing.assert_allclose(points_m.mean(axis=0)[[0, 2]], (x_m, 2), atol=0.08)
        np.testing.assert_allclose(np.sort(points_m[:, 1])[[0, -1]], (-0.97, 0.68), atol=0.08)
