"""Seeded walls of each common kind."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from twlive.simulation.walls import Layer, PhaseScreen, Slab
from twlive.support.arrays import Reals

_WAVELENGTH_M = 0.042

# Typical relative permittivities near 7 GHz.
GLASS = 6.3 - 0.13j
WOOD = 2.0 - 0.10j
PLASTERBOARD = 2.7 - 0.14j
BRICK = 3.9 - 0.08j
CONCRETE = 5.2 - 0.54j
LIGHT_CONCRETE = 3.0 - 0.15j
AIR = 1.0 + 0j


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _standoff_m(rng: Generator) -> float:
    return rng.uniform(0.02, 0.15) if rng.random() < 0.3 else rng.uniform(0.15, 0.8)


def _layer(rng: Generator, material: complex, low_m: float, high_m: float) -> tuple[Layer]:
    return (Layer(rng.uniform(low_m, high_m), material * rng.uniform(0.85, 1.15)),)


def _drywall(rng: Generator) -> tuple[Layer, ...]:
    board = _layer(rng, PLASTERBOARD, 0.009, 0.016)
    return (*board, Layer(rng.uniform(0.05, 0.1), AIR), *board)


def rough_screen(rng: Generator, rms_m: float, scale_m: float) -> PhaseScreen:
    """A random field whose correlation falls to 1/e at about `scale_m`, with a grain of its own."""
    waves = 24
    stretch = (1.0, 1.0) if rng.random() < 0.5 else (1.0, log_uniform(rng, 0.05, 2.0))
    wavenumbers = rng.normal(size=(2, waves)) * np.sqrt(2) / scale_m * np.array(stretch)[:, None]
    phases = rng.uniform(0, 2 * np.pi, waves)
    path_weights = np.full(waves, rms_m * np.sqrt(2 / waves))
    loss_weights = rng.normal(size=waves) * rng.uniform(0, 0.25) * np.sqrt(2 / waves)
    to_angles = np.vstack([wavenumbers, phases]).astype(np.float32)
    weights = np.stack([loss_weights, path_weights], axis=1).astype(np.float32)

    def screen(x_m: Reals, y_m: Reals) -> tuple[Reals, Reals]:
        places = np.stack([x_m, y_m, np.ones_like(x_m)], axis=-1, dtype=np.float32)
        sums = np.cos(places @ to_angles) @ weights
        return np.exp(sums[..., 0]), sums[..., 1]

    return screen


def _bars(rng: Generator, pitch_m: float, width_m: float) -> Callable[[Reals], Reals]:
    """1 on a bar and 0 between, with edges softened over part of a wavelength."""
    offset_m, edge_m = rng.uniform(0, pitch_m), rng.uniform(0.01, 0.025)

    def cover(position_m: Reals) -> Reals:
        distance_m = np.abs((position_m + offset_m) % pitch_m - pitch_m / 2)
        return np.asarray(0.5 - 0.5 * np.tanh((distance_m - width_m / 2) / edge_m))

    return cover


def _rough(rng: Generator, scales_m: tuple[float, float] = (0.02, 0.3)) -> Slab:
    """Rubble, uneven plaster, a bookcase: 0.3 to 1.1 rad of one-way phase error."""
    rms_m = rng.uniform(0.3, 1.1) * _WAVELENGTH_M / (2 * np.pi)
    layers = _layer(rng, (WOOD, PLASTERBOARD, BRICK)[rng.integers(3)], 0.01, 0.12)
    return Slab(_standoff_m(rng), layers, rough_screen(rng, rms_m, log_uniform(rng, *scales_m)))


def _stone(rng: Generator) -> Slab:
    """Courses of stones, of which each has a delay of its own."""
    width_m, height_m = rng.uniform((0.12, 0.08), (0.4, 0.25))
    delays_m, starts = rng.normal(0, rng.uniform(0.003, 0.008), (16, 16)), rng.random(17)

    def screen(x_m: Reals, y_m: Reals) -> tuple[Reals, Reals]:
        course = np.floor(y_m / height_m + starts[-1]).astype(int) % 16
        stone = np.floor(x_m / width_m + starts[course]).astype(int) % 16
        return np.ones_like(x_m), delays_m[course, stone]

    return Slab(_standoff_m(rng), _layer(rng, BRICK, 0.05, 0.12), screen)


def _logs(rng: Generator) -> Slab:
    """Level logs or bowed boards, each of which is a lens."""
    pitch_m, bulge_m = rng.uniform((0.15, 0.008), (0.35, 0.025))
    start = rng.random()

    def screen(x_m: Reals, y_m: Reals) -> tuple[Reals, Reals]:
        return np.ones_like(x_m), bulge_m * np.abs(np.sin(np.pi * (y_m / pitch_m + start)))

    return Slab(_standoff_m(rng), _layer(rng, WOOD, 0.04, 0.12), screen)


def _studs(rng: Generator) -> Slab:
    layers = _drywall(rng)
    stud = _bars(rng, rng.uniform(0.3, 0.6), rng.uniform(0.038, 0.09))
    delay_m = layers[1].thickness_m * (np.sqrt(WOOD.real) - 1)
    return Slab(_standoff_m(rng), layers, lambda x, y: (1 - 0.35 * stud(x), delay_m * stud(x)))


def _rebar(rng: Generator) -> Slab:
    pitch_m = rng.uniform(0.1, 0.25)
    upright, level = _bars(rng, pitch_m, 0.03), _bars(rng, pitch_m, 0.03)
    delay_m = rng.uniform(0.008, 0.016)

    def screen(x_m: Reals, y_m: Reals) -> tuple[Reals, Reals]:
        across, up = upright(x_m), level(y_m)
        return (1 - 0.7 * across) * (1 - 0.5 * up), delay_m * (across + up)

    return Slab(_standoff_m(rng), _layer(rng, LIGHT_CONCRETE, 0.05, 0.1), screen)


def _hollow_block(rng: Generator) -> Slab:
    """Webs between the cavities, and a bed of mortar between the courses."""
    shell = _layer(rng, BRICK, 0.015, 0.03)
    web = _bars(rng, rng.uniform(0.1, 0.22), rng.uniform(0.025, 0.05))
    bed = _bars(rng, rng.uniform(0.19, 0.25), 0.025)
    delay_m = rng.uniform(0.012, 0.03)

    def screen(x_m: Reals, y_m: Reals) -> tuple[Reals, Reals]:
        solid = np.maximum(web(x_m), bed(y_m))
        return 1 - 0.3 * solid, delay_m * solid

    return Slab(_standoff_m(rng), (*shell, Layer(rng.uniform(0.06, 0.12), AIR), *shell), screen)


WALL_FAMILIES: dict[str, Callable[[Generator], Slab | None]] = {
    "none": lambda rng: None,
    "glass": lambda rng: Slab(_standoff_m(rng), _layer(rng, GLASS, 0.004, 0.024)),
    "wood": lambda rng: Slab(_standoff_m(rng), _layer(rng, WOOD, 0.015, 0.045)),
    "plasterboard": lambda rng: Slab(_standoff_m(rng), _drywall(rng)),
    "brick": lambda rng: Slab(_standoff_m(rng), _layer(rng, BRICK, 0.09, 0.22)),
    "concrete": lambda rng: Slab(_standoff_m(rng), _layer(rng, CONCRETE, 0.04, 0.08)),
    "rough": _rough,
    "studs": _studs,
    "rebar": _rebar,
    "hollow-block": _hollow_block,
}
ALL_WALLS = WALL_FAMILIES | {
    # Wider than the board, its bumps only tilt each wavefront. No frame tells it from no wall.
    "smooth": lambda rng: _rough(rng, scales_m=(0.1, 0.3)),
    # No model is trained on these two, so they show what it gains on a wall that it has not met.
    "stone": _stone,
    "logs": _logs,
}


def random_wall(family: str, seed: int = 0) -> Slab | None:
    """One wall of a family. The seed fixes its distance, thickness and make."""
    if family not in ALL_WALLS:
        raise ValueError(f"there is no wall {family!r}. Choose from {', '.join(ALL_WALLS)}.")
    return ALL_WALLS[family](np.random.default_rng(seed))
