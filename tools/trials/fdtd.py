"""The FDTD against closed forms and Monte Carlo."""

from dataclasses import replace

import numpy as np
from scipy.special import hankel2

from tools.score.figures import Cells, Run, figure
from twlive.sensor.antennas import LIGHT_M_S
from twlive.simulation.fdtd.masonry import Masonry
from twlive.simulation.fdtd.medium import IMPEDANCE_OHM, Grid, Medium, nodes_m
from twlive.simulation.fdtd.room import ARRAY_Z_M, BRICK, CARRIER_HZ, CELL_M, WALLS, Domain
from twlive.simulation.fdtd.solver import in_threads, response
from twlive.support.arrays import Complexes, Reals

WAVENUMBER = 2 * np.pi * CARRIER_HZ / LIGHT_M_S


def at_carrier(medium: Medium, source_m: tuple[float, float], travel_m: float) -> Complexes:
    """(layers, rows, columns)"""
    return response(medium, source_m, np.array([CARRIER_HZ]), travel_m)[..., 0]


def line_source(wavenumber: float, distance_m: Reals) -> Complexes:
    """The exact field of a line source in free space."""
    return np.asarray(-0.25j * hankel2(0, wavenumber * distance_m))


def through_slab(wall: Masonry, wavenumber: float, x_m: Reals, z_m: float) -> Complexes:
    """A line source's exact field, `z_m` ahead and behind a plain slab: a sum of plane waves."""
    share = (np.arange(2000) + 0.5) / 2000
    angle = np.concatenate([np.pi / 2 * share, np.pi / 2 + 1j * share])  # then the evanescent ones
    weight = np.repeat([np.pi / 2, 1j], len(share)) / len(share)
    permittivity = wall.permittivity - 1j * IMPEDANCE_OHM * wall.conductivity_s_m / wavenumber
    outside, inside = np.cos(angle), np.sqrt(permittivity - np.sin(angle) ** 2)
    echo = ((outside - inside) / (outside + inside)) ** 2
    crossing = np.exp(-1j * wavenumber * inside * wall.thickness_m)
    transmission = (1 - echo) * crossing / (1 - echo * crossing**2)
    waves = weight * transmission * np.exp(-1j * wavenumber * (z_m - wall.thickness_m) * outside)
    return np.asarray(-0.5j / np.pi * np.cos(wavenumber * np.outer(x_m, np.sin(angle))) @ waves)


def worst(ratio: Complexes) -> tuple[float, float]:
    """The largest errors of a ratio that should be 1: in magnitude, and in radians."""
    return float(np.abs(np.abs(ratio) - 1).max()), float(np.abs(np.angle(ratio)).max())


def free_space_error(cell_m: float) -> tuple[float, float]:
    """Against the Hankel function, in every direction from one to seven wavelengths."""
    grid = Grid.around(nodes_m(-0.3, 0.3, cell_m), nodes_m(-0.3, 0.3, cell_m))
    field = at_carrier(Medium.empty(grid), (0.0, 0.0), 0.6)[0]
    distance_m = np.hypot(grid.x_m, grid.z_m[:, None])
    ring = (distance_m > 0.04) & (distance_m < 0.28)
    return worst(field[ring] / line_source(WAVENUMBER, distance_m[ring]))


def slab_error(cell_m: float) -> tuple[float, float]:
    """Through 10 cm of brick on an even grid, out to 30°."""
    wall = replace(BRICK, front_m=0.06, thickness_m=0.1, spread=None)
    grid = Grid.around(nodes_m(-0.2, 0.2, cell_m), nodes_m(-0.02, 0.26, cell_m))
    field = at_carrier(wall.on(grid), (0.0, 0.0), 1.3)[0, grid.node(0, 0.24)[0]]
    seen = np.abs(grid.x_m) < 0.14
    return worst(field[seen] / through_slab(wall, WAVENUMBER, grid.x_m[seen], 0.24))


def room_error(domain: Domain, z_m: float) -> tuple[float, float, float]:
    """The paper's dielectric wall as a ratio to free space: both errors, and its two-way dB."""
    grid, wall = domain.grid, replace(BRICK, spread=None)
    behind, free = in_threads(
        lambda medium: at_carrier(medium, (0.0, ARRAY_Z_M), z_m + 1.5)[0],
        (domain.medium(wall), domain.medium(None)),
    )
    row, seen = grid.node(0, z_m)[0], np.abs(grid.x_m) < 0.8 * domain.half_width_m
    x_m, ahead_m = grid.x_m[seen], z_m - ARRAY_Z_M
    ratio = behind[row, seen] / free[row, seen]
    exact = through_slab(wall, WAVENUMBER, x_m, ahead_m)
    exact /= line_source(WAVENUMBER, np.hypot(x_m, ahead_m))
    return *worst(ratio / exact), float(-40 * np.log10(np.abs(ratio).mean()))


def pml_reflection_db(cell_m: float) -> float:
    """The worst over 6 to 8 GHz along an edge, against a grid too large for any echo to return."""
    tone_hz = np.linspace(6e9, 8e9, 9)
    edges = []
    for half_m in (0.12, 0.6):
        grid = Grid.around(nodes_m(-half_m, half_m, cell_m), nodes_m(-half_m, half_m, cell_m))
        (field,) = response(Medium.empty(grid), (0.0, 0.0), tone_hz, 0.5, grid.node(0, 0.112)[0])
        edges.append(field[np.abs(grid.x_m) < 0.1151])
    return float(20 * np.log10(np.abs(edges[0] / edges[1] - 1).max()))


def monte_carlo(wall: Masonry, runs: int, *, together: bool) -> tuple[float, float]:
    """Behind `wall`: the stochastic mean's RMS error, and its deviation over Monte Carlo's.

    The wall's cells vary `together` or each on its own. Permittivity and conductivity are
    independent in both.
    """
    half_m = 0.14 if wall.inserts else 0.06
    rows_m = nodes_m(-0.01, wall.back_m + 0.04, CELL_M / 2)
    grid = Grid.around(nodes_m(-half_m, half_m, CELL_M / 2), rows_m)
    medium = wall.on(grid)
    assert medium.spread is not None
    behind = np.outer(grid.z_m > wall.back_m, np.abs(grid.x_m) <= half_m)
    behind &= (grid.z_m <= rows_m[-1])[:, None]

    def run(sample: Medium) -> Complexes:
        return at_carrier(sample, (0.0, 0.0), 7 * wall.back_m)[:, behind]

    # Draws with exactly the right mean and deviation, so that few runs suffice.
    draws = np.random.default_rng(0).normal(size=(runs, 2, *((1, 1) if together else grid.shape)))
    changes = (draws - draws.mean(axis=0)) / draws.std(axis=0) * medium.spread
    walls = [
        Medium(
            grid, medium.permittivity + change[0], medium.conductivity_s_m + change[1], medium.metal
        )
        for change in changes
    ]
    samples = np.concatenate(in_threads(run, walls))
    mean, deviation = run(medium)
    return (
        float(np.linalg.norm(mean - samples.mean(axis=0)) / np.linalg.norm(samples.mean(axis=0))),
        float(np.linalg.norm(deviation) / np.linalg.norm(samples.std(axis=0))),
    )


def closed_forms(run: Run) -> Cells:
    errors = {
        f"{name}, λ/{cells}": error(10 * CELL_M / cells)
        for name, error, coarse in (("free space", free_space_error, 10), ("brick", slab_error, 20))
        for cells in (coarse, 2 * coarse, 4 * coarse)
    }
    if run.share == 1:
        errors["the paper's dielectric wall"] = room_error(Domain(), 2.5)[:2]
    for row, (size, phase_rad) in errors.items():
        yield row, "magnitude", figure([size], "%", "lower")
        yield row, "phase", figure([phase_rad], "rad", "lower")


def stochastic(run: Run) -> Cells:
    for row, wall, together in (
        ("dielectric", BRICK, True),
        ("air gaps", WALLS["air_gaps"], True),
        ("four times the spread", replace(BRICK, spread=(0.02, 0.2)), True),
        ("independent cells", BRICK, False),
    ):
        runs = len(run.seeds(40))
        mean, deviation = monte_carlo(replace(wall, front_m=0.03), runs, together=together)
        yield row, "mean's error", figure([mean], "%")
        yield row, "deviation over Monte Carlo's", figure([deviation])


TRIALS = (closed_forms, stochastic)
