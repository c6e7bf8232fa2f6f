import pydoc
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.core.reference import PAIRS, TONE_HZ, C, echoes
from twlive.ranging.tones import to_signals
from twlive.sensor.antennas import lattice_order, pair_positions_m
from twlive.sensor.description import WALABOT_PRO
from twlive.simulation import (
    LYING,
    SITTING,
    TYPING,
    Away,
    Breathing,
    Build,
    Busy,
    Chair,
    Curtain,
    Door,
    Fan,
    Flaws,
    Hardware,
    Lie,
    Person,
    Pet,
    Reflector,
    SensorPose,
    Sit,
    Stand,
    Walk,
    random_wall,
    simulate,
)
from twlive.simulation.bodies import Pose, Scatterers
from twlive.simulation.radar import Radar
from twlive.simulation.scenes import Room, Scene, demo_scene
from twlive.simulation.wall_families import ALL_WALLS
from twlive.simulation.walls import Layer, Slab, slab_response

QUIET = Hardware(noise_db=-200, drift=0, taper="none")


def echo_of(scene):
    radar = Radar(scene, hardware=QUIET)
    return radar.tones() - radar.background()


def field_behind(wall, antennas_m, points_m):
    """(antennas, points, tones): the product of a passage's factors."""
    gain, excess_m, ripple, ripple_of = wall.passage(antennas_m, points_m, TONE_HZ)
    delay = np.exp(-2j * np.pi * TONE_HZ * excess_m[..., None] / C)
    return gain[..., None] * delay * ripple[ripple_of]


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
    tabled = field_behind(Slab(0.2, layers), np.zeros((1, 3)), point_m)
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


@pytest.mark.parametrize("family", ALL_WALLS)
def test_a_seed_fixes_everything(family):
    def tones(seed):
        wall = ALL_WALLS[family](np.random.default_rng(seed))
        return Radar(Scene(demo_scene().bodies, wall), seed).tones(1.0)

    np.testing.assert_array_equal(tones(1), tones(1))
    assert not np.allclose(tones(1), tones(2))


def test_a_walker_keeps_to_the_floor_the_route_and_the_speed():
    walker = Person(((-1, 2), (1, 2)), Build(height_m=1.8), speed_m_s=0.5, floor_y_m=-1)
    for time_s, x_m in ((0, -1), (2, 0), (5, 0.5)):
        points_m = walker.scatterers(time_s).points_m
        np.testing.assert_allclose(points_m.mean(axis=0)[[0, 2]], (x_m, 2), atol=0.08)
        np.testing.assert_allclose(np.sort(points_m[:, 1])[[0, -1]], (-0.97, 0.68), atol=0.08)


class Flyer:
    """A point in straight flight."""

    def scatterers(self, time_s):
        points_m = np.array([[0.4, 0.1, 2.0]]) + np.multiply.outer(time_s, [[0.5, 0, -1.5]])
        return Scatterers(points_m, np.ones(1, complex))


@pytest.mark.parametrize("schedule", ["transmitters", (17, 1, 18, 4), "pairs", "tones"])
def test_each_tone_of_each_pair_sees_a_mover_where_it_is_at_that_instant(schedule):
    radar = Radar(Scene((Flyer(),)), hardware=replace(QUIET, sweep_s=0.1, schedule=schedule))
    pairs = radar.sensor.pairs
    if schedule == "tones":
        shares = np.tile(np.linspace(0, 1, 137), (40, 1))
    elif schedule == "pairs":
        shares = (np.arange(40)[:, None] + 0.5) / 40
    else:
        order = (1, 4, 17, 18) if schedule == "transmitters" else schedule
        shares = np.array([[(order.index(tx) + 0.5) / 4] for tx, _ in pairs])
    places_m = Flyer().scatterers(0.1 * (shares - 0.5)).points_m
    path_m = np.linalg.norm(places_m - pair_positions_m(pairs)[:, None], axis=-1).sum(axis=-1)
    expected = np.exp(-2j * np.pi * TONE_HZ * (path_m / C + 0.5e-9))
    # Tone by tone, a path's length changes evenly, which here strays by 0.8 mm.
    limit_rad = 0.13 if schedule == "tones" else 1e-3
    assert np.abs(np.angle((radar.tones() - radar.background()) / expected)).max() < limit_rad


@pytest.mark.parametrize("family", ["brick", "hollow-block"])
def test_the_fast_sum_equals_the_product_of_whole_fields(family):
    wall, person = random_wall(family), Person(((0.5, 2.5),))
    points_m, reflectivity = person.scatterers(0.0)
    fields = []
    for antennas_m in pair_positions_m(WALABOT_PRO.pairs).swapaxes(0, 1):
        field = 0
        for image_m, bounce in ((points_m, 1), (points_m * (-1, 1, 1) + (4, 0, 0), -0.3)):
            range_m = np.linalg.norm(image_m - antennas_m[:, None], axis=-1)[..., None]
            wave = np.exp(-2j * np.pi * TONE_HZ * (range_m / C + 0.25e-9))
            wave *= bounce * np.sqrt(image_m[:, 2:] / range_m) / range_m
            field += wave * field_behind(wall, antennas_m, image_m)
        fields.append(field)
    expected = 0.3 * 0.076 / 137 * np.einsum("apf,apf,p->af", *fields, reflectivity)
    got = echo_of(Scene((person,), wall, Room(side_walls_x_m=(2.0,))))
    assert np.linalg.norm(got - expected) < 0.02 * np.linalg.norm(expected)


def empty_frames(frames=200, noise_db=-46, **flaws):
    """(frames, pairs, tones) less a perfect background, and that background."""
    hardware = replace(QUIET, noise_db=noise_db, flaws=Flaws(**flaws))
    radar = Radar(Scene(), hardware=hardware)
    background = radar.background(10**8)
    return radar.sweeps(np.arange(frames) * 0.08) - background, background


def power_db(values, axis=None):
    return 10 * np.log10(np.mean(np.abs(values) ** 2, axis=axis))


FLOOR_DB = 20 * np.log10(0.076) - 46 - 10 * np.log10(137)


def test_bursts_hit_their_tones_in_their_share_of_frames():
    noise, _ = empty_frames(burst_tones=(10, 11, 12))
    levels_db = power_db(noise[..., 10:13], (1, 2)) - FLOOR_DB
    assert np.mean(levels_db > 10) == pytest.approx(0.3, abs=0.08)
    assert np.median(levels_db[levels_db > 10]) == pytest.approx(20, abs=0.5)
    assert power_db(noise[..., 13:]) == pytest.approx(FLOOR_DB, abs=0.1)


def test_a_noisy_and_a_dead_pair():
    noise, background = empty_frames(20, noisy_pairs=((1, 3),), dead_pairs=((1, 4),))
    np.testing.assert_allclose(power_db(noise, (0, 2))[:3] - FLOOR_DB, (0, 30, 0), atol=0.4)
    assert power_db(background[2]) < power_db(background[3]) - 60


def test_noise_can_be_higher_at_short_range():
    by_gate_db = power_db(np.fft.ifft(empty_frames(near_noise_db=10)[0]), (0, 1))
    assert by_gate_db[3:9].mean() - by_gate_db[40:60].mean() == pytest.approx(10, abs=0.3)


def test_a_ripple_appears_after_the_background_as_a_late_copy():
    change, background = empty_frames(1, -200, ripple_db=-30)
    expected = 10**-1.5 * np.exp(-2j * np.pi * TONE_HZ * 5e-9)
    np.testing.assert_allclose(change[0, 0] / background[0], expected, atol=1e-4)


def test_jitter_delays_whole_frames():
    change, background = empty_frames(noise_db=-200, jitter_s=5e-12)
    delays_s = np.angle(1 + change / background) / (2 * np.pi * TONE_HZ)
    assert delays_s.std() == pytest.approx(5e-12, rel=0.15)
    assert delays_s.std(axis=(1, 2)).max() < 1e-14


def test_flutter_follows_the_static_echoes_and_is_slow():
    change, background = empty_frames(600, -200, flutter_db=-40)
    assert power_db(change) - power_db(background) == pytest.approx(-40, abs=1)
    assert np.vdot(change[1:], change[:-1]).real / np.vdot(change, change).real == pytest.approx(
        0.8, abs=0.06
    )


def test_a_subset_of_pairs_hears_the_same_echoes():
    scene = Scene((Person(),), random_wall("rough"))
    radar = Radar(scene, hardware=QUIET.with_pairs([(4, 7)]))
    expected = echo_of(scene)[WALABOT_PRO.pairs.index((4, 7))]
    np.testing.assert_allclose((radar.tones() - radar.background())[0], expected, atol=4e-7)


def range_profile_db(echo):
    """In steps of 1 cm."""
    return power_db(np.fft.ifft(echo * np.hanning(137), 1200), 0)


def test_multipath_fills_metres_behind_the_body_only():
    point = (Reflector((0, 0, 2)),)
    rooms = Room(), Room(multipath_db=-10, multipath_db_per_m=3)
    direct, both = (echo_of(Scene(point, room=room)) for room in rooms)
    tail_db = range_profile_db(both - direct) - range_profile_db(direct).max()
    assert tail_db[230:330].max() == pytest.approx(-10, abs=5)
    assert tail_db[400:500].max() == pytest.approx(-17, abs=7)
    assert tail_db[:195].max() < -35


def test_the_floor_gives_a_ghost_where_the_mirror_image_is():
    point = (Reflector((0, 0.4, 2)),)
    direct, both = (echo_of(Scene(point, room=Room(floor_reflection=r))) for r in (0, 0.3))
    one_bounce_m = (np.hypot(0.4, 2) + np.hypot(2 * 1.1 + 0.4, 2)) / 2
    farther_m = (range_profile_db(both - direct).argmax() - range_profile_db(direct).argmax()) / 100
    assert farther_m == pytest.approx(one_bounce_m - np.hypot(0.4, 2), abs=0.04)


@pytest.mark.parametrize(("x_m", "lost"), [(0.0, 0.6), (1.5, 0.0)])
def test_a_person_shadows_what_is_right_behind_them(x_m, lost):
    cupboard = Reflector((0, 0, 4))
    alone_db = range_profile_db(echo_of(Scene((cupboard,))))[380:440].max()
    change = echo_of(Scene((Person(((x_m, 1.5),)),), room=Room((cupboard,), shadow=0.6)))
    change_db = range_profile_db(change)[380:440].max()
    assert 10 ** ((change_db - alone_db) / 20) == pytest.approx(lost, abs=0.08)


def test_a_sensor_elsewhere_sees_the_scene_from_there():
    from_the_side = SensorPose((3.0, 2.0), height_m=2.1, heading_deg=-90)
    seen = echo_of(Scene((Reflector((0, 0, 2.5)),), sensor=from_the_side))
    np.testing.assert_allclose(seen, echo_of(Scene((Reflector((0.5, -1.0, 3.0)),))), atol=4e-7)


def test_help_gives_the_meaning_of_a_field():
    assert "sway_m: RMS of the chest's sway" in pydoc.render_doc(Person, renderer=pydoc.plaintext)


def test_typing_moves_the_hands_and_is_not_a_walk():
    times_s = np.arange(2, 60, 0.05)
    resting, typing = (Person(pose=SITTING, plan=(Sit(99, busy=b),)) for b in (Busy(), TYPING))
    speeds = [
        np.diff(p.scatterers(times_s).points_m, axis=0).std(axis=0) for p in (resting, typing)
    ]
    assert speeds[1].max() > 5 * speeds[0].max()
    assert not any(truth.moving for truth in typing.truths(times_s))


@pytest.mark.parametrize("per_minute", [6, 15, 40])
def test_the_stated_breathing_rate_is_the_chests(per_minute):
    breathing, times_s = Breathing(per_minute, 0.006, variation=0.05), np.arange(0, 120, 0.01)
    chest_m = breathing.chest_m(times_s, 7)
    starts = np.flatnonzero((chest_m[:-1] == 0) & (chest_m[1:] > 0))
    breaths = breathing.rate(times_s, 7)[starts[0] : starts[-1]].sum() * 0.01 / 60
    assert breaths == pytest.approx(len(starts) - 1, abs=0.02)
    assert np.percentile(chest_m, 95) == pytest.approx(0.006, rel=0.25)


def test_a_plan_is_followed_without_jumps_and_its_truth_is_told():
    plan = Away(1), Walk((0, 2)), Sit(2), Lie(2, 90), Stand(1), Walk((1, 3)), Away(5)
    person = Person(((0, 4),), plan=plan)
    take = simulate(Scene((person,)), 22, rate_hz=10)
    assert take.people[5] == take.people[-1] == ()
    (walking,), (seated,), (lying,) = (take.people[i] for i in (22, 60, 110))
    assert walking.moving and walking.z_m == pytest.approx(3.05, abs=0.02)
    assert not seated.moving and seated[1:4] == pytest.approx((0, -0.21, 2), abs=0.03)
    assert not lying.moving and lying[1:4] == pytest.approx((-0.35, -0.5, 2), abs=0.01)
    points_m, reflectivity = person.scatterers(np.arange(0, 22, 0.01))
    assert np.linalg.norm(np.diff(points_m, axis=0), axis=-1).max() < 0.05
    assert not reflectivity[[50, -1]].any() and reflectivity[600].all()


def test_people_sway_less_the_more_they_are_held_up():
    def sway_m(pose):
        person = Person(pose=pose, breathing=Breathing(depth_m=0))
        return np.linalg.norm(person.scatterers(np.arange(600.0)).points_m[:, 3].std(axis=0))

    assert sway_m(Pose()) == pytest.approx(np.hypot(0.003, 0.0018), rel=0.2)
    assert sway_m(LYING) < 0.15 * sway_m(Pose())


@pytest.mark.parametrize(
    "room",
    [
        Room((Fan(oscillation_deg=40),)),
        Room((Door(),)),
        Room((Door(opens_at_s=0),)),
        Room((Curtain(),)),
        Room((Chair(to_m=(1, 2), moved_at_s=0),)),
        Room((Pet(((0, 2), (1, 2))),)),
        Room(wall_vibration_m=1e-4),
    ],
)
def test_furniture_moves_and_a_take_agrees_with_single_triggers(room):
    hardware, scene = replace(QUIET, sweep_s=0.04), Scene((), random_wall("wood"), room)
    take = simulate(scene, 1.0, hardware=hardware, uneven=0.5)
    tones = np.array([frame.tones for frame, _ in take])
    assert power_db(tones - tones[0]) > FLOOR_DB - 45
    single = Radar(scene, hardware=hardware).tones(take.times_s[17])
    np.testing.assert_allclose(tones[17], single, atol=1e-8)
    assert 0.025 <= np.diff(take.times_s).min() < np.diff(take.times_s).max() <= 0.075


@pytest.mark.slow
def test_the_manuals_example_runs_as_printed_and_sees_its_person(capsys):
    manual = (Path(__file__).parents[2] / "docs" / "simulator.md").read_text()
    exec(manual.split("```python")[1].split("```")[0], {})
    really, seen = np.array(re.findall(r"x (\S+) m, z (\S+) m", capsys.readouterr().out), float)
    np.testing.assert_allclose(really, (0, 2))
    np.testing.assert_allclose(seen, really, atol=0.25)
