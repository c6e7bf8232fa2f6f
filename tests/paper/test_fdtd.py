from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tools.benchmarks.fdtd import numba_run, numpy_run
from tools.trials import fdtd as accuracy
from twlive.simulation.fdtd.cache import cache_dir, cached
from twlive.simulation.fdtd.masonry import Inserts, Masonry
from twlive.simulation.fdtd.medium import Grid, Medium, nodes_m
from twlive.simulation.fdtd.room import BRICK, CELL_M, WALLS, Domain
from twlive.simulation.fdtd.solver import response

SMALL = Grid.around(nodes_m(-0.1, 0.1, 0.002), nodes_m(-0.02, 0.14, 0.002))
THIN = Masonry(0.03, 0.08, 3.91, 0.0238)


def test_free_space_matches_the_hankel_function_at_second_order():
    (size, coarse), (_, fine) = (accuracy.free_space_error(CELL_M / n) for n in (1, 2))
    assert size < 0.05
    assert coarse / fine == pytest.approx(4, rel=0.1)


def test_a_slab_matches_its_closed_form_at_second_order():
    (_, coarse), (size, fine) = (accuracy.slab_error(CELL_M / n) for n in (2, 4))
    assert size < 0.05
    assert coarse / fine == pytest.approx(4, rel=0.1)


def test_the_papers_wall_matches_its_closed_form_and_loses_about_12_db():
    size, phase_rad, loss_db = accuracy.room_error(Domain(0.4, 0.45, 1.55), 1.5)
    assert size < 0.05
    assert phase_rad < 0.4
    assert loss_db == pytest.approx(12, abs=2)


def test_the_pml_reflects_under_minus_40_db():
    assert accuracy.pml_reflection_db(CELL_M) < -40


def test_the_stochastic_run_matches_100_monte_carlo_runs():
    wall = replace(THIN, spread=(0.015, 0.1))
    mean_error, deviation_ratio = accuracy.monte_carlo(wall, 100, together=True)
    assert mean_error < 0.04
    assert deviation_ratio == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("spread", [(0.001, 0.0), (0.0, 0.05)])
def test_the_deviation_is_the_fields_change_for_one_sigma(spread):
    wall = replace(THIN, inserts=(Inserts("rods", 0.08, 0.01, 0.04),))
    medium = replace(wall, spread=spread).on(SMALL)
    above, below = (
        Medium(
            SMALL,
            *(medium.permittivity, medium.conductivity_s_m) + sign * medium.spread,
            medium.metal,
        )
        for sign in (1, -1)
    )
    stochastic, high, low = (accuracy.at_carrier(m, (0, 0), 1.0) for m in (medium, above, below))
    change = (high[0] - low[0]) / 2
    assert np.linalg.norm(stochastic[1] - change) < 0.01 * np.linalg.norm(change)


def test_the_kernel_matches_the_plain_numpy_update():
    medium = replace(THIN, inserts=(Inserts("gaps", 0.06, 0.03, 0.04, 0.04),)).on(SMALL)
    inputs = medium.stencil(SMALL.longest_step_m), 22, 40, np.sin(0.2 * np.arange(400, dtype="f4"))
    np.testing.assert_allclose(numba_run(*inputs), numpy_run(*inputs), atol=1e-5)


def test_a_pulse_over_the_band_agrees_with_one_for_each_tone():
    medium, tone_hz, line = THIN.on(SMALL), np.array([6.3e9, 8e9]), np.s_[-18, 15:-15]
    both = response(medium, (0, 0), tone_hz, 1.5, line)
    each = [response(medium, (0, 0), one_hz, 1.5, line) for one_hz in tone_hz[:, None]]
    np.testing.assert_allclose(both, np.concatenate(each, axis=-1), rtol=0.03)


def test_a_row_of_touching_rods_lets_nothing_through():
    shield = replace(THIN, inserts=(Inserts("rods", 0.008, 0.012, 0.04),))
    field = accuracy.at_carrier(shield.on(SMALL), (0, 0), 0.5)[0]
    assert np.abs(field[SMALL.z_m > 0.08]).max() == 0 < np.abs(field[SMALL.z_m < 0.06]).max()


@given(st.floats(0.0, 0.03), st.floats(0.05, 0.1), st.floats(0.005, 0.04), st.floats(-1, 1))
def test_the_grid_holds_the_walls_true_area(front_m, thickness_m, gap_m, offset_m):
    gaps = Inserts("gaps", 0.05, gap_m, thickness_m / 2, 0.021, offset_m)
    medium = Masonry(front_m, thickness_m, 2.0, 0.0, (gaps,)).on(SMALL)
    four_pitches_m2 = (medium.permittivity[:, :100] - 1).sum() * 0.002**2
    assert four_pitches_m2 == pytest.approx(0.2 * thickness_m - 4 * gap_m * 0.021)


@pytest.mark.parametrize("name", WALLS)
def test_the_papers_walls_are_their_own_mirror_images(name):
    medium = Domain().medium(WALLS[name])
    np.testing.assert_allclose(medium.permittivity, medium.permittivity[:, ::-1])
    np.testing.assert_array_equal(medium.metal, medium.metal[:, ::-1])


def test_the_last_element_is_where_it_should_be():
    domain = Domain(0.12, 0.48, 1.32)
    fields = domain.fields(BRICK)
    direct = accuracy.at_carrier(domain.medium(BRICK), (0.09, 0.5), 2.33)
    for x_m, z_m in ((0.08, 0.8), (-0.04, 1.32)):
        got, expected = (
            fields[:, 9, *domain.kept.node(x_m, z_m)],
            direct[:, *domain.grid.node(x_m, z_m)],
        )
        np.testing.assert_allclose(got, expected, rtol=0.01)


def test_the_cache_is_keyed_by_every_input_and_survives_damage():
    calls = []

    def field(wall, scale):
        return cached(
            lambda: calls.append(scale) or wall.on(SMALL).permittivity * scale, wall, scale
        )

    first = field(THIN, 2)
    np.testing.assert_array_equal(field(replace(THIN), 2), first)
    assert len(calls) == 1
    (path,) = cache_dir().iterdir()
    path.write_bytes(path.read_bytes()[:1000])
    np.testing.assert_array_equal(field(THIN, 2), first)
    field(THIN, 3)
    field(replace(THIN, conductivity_s_m=0.0238 + 1e-12), 2)
    field(replace(THIN, inserts=(Inserts("rods", 0.08, 0.01, 0.04),)), 2)
    assert len(calls) == 5
    for place in (0, 80, 5000):  # in the zip's header, the array's header and the values
        content = bytearray(path.read_bytes())
        content[place] ^= 0x40
        path.write_bytes(content)
        np.testing.assert_array_equal(field(THIN, 2), first)


def test_a_change_in_the_code_changes_the_key(tmp_path):
    (tmp_path / "solver.py").write_text("STEPS = 1")
    assert cached(lambda: 1, THIN, code=tmp_path) == cached(lambda: 2, THIN, code=tmp_path) == 1
    (tmp_path / "solver.py").write_text("STEPS = 2")
    assert cached(lambda: 2, THIN, code=tmp_path) == 2


def test_a_cache_that_cannot_be_written_costs_only_time(tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    np.testing.assert_array_equal(cached(lambda: np.ones(2)), [1, 1])
    assert "XDG_CACHE_HOME" in caplog.text
