import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from twlive.scene.beams import strongest_direction
from twlive.scene.signs import by_chance, ranked


@given(st.floats(-0.45, 0.45), st.floats(-0.45, 0.45))
def test_a_plane_wave_gives_its_own_phase_steps(across, up):
    rows, columns = np.divmod(np.arange(40), 5)
    wave = np.exp(2j * np.pi * (across * columns + up * rows))[:, None]
    planes = np.array([wave.real, wave.imag], np.float32)
    assert strongest_direction(planes) == pytest.approx((across, up), abs=0.012)


@given(st.lists(st.floats(0, 2.0**100, width=32, allow_subnormal=False), min_size=1), st.data())
def test_ranking_by_bits_agrees_with_sorting(values, data):
    rank = data.draw(st.integers(0, len(values) - 1))
    found = ranked(np.abs(np.array(values, np.float32)), rank)
    assert found == pytest.approx(sorted(values)[rank], rel=0.01, abs=1e-37)


@pytest.mark.parametrize("looks", [3, 22, 120])
def test_the_chance_limit_is_just_above_the_gamma_distributions(looks):
    exact = stats.gamma.isf(stats.norm.sf(4.5), looks) / looks
    assert exact <= by_chance(looks, 4.5) <= 1.1 * exact
