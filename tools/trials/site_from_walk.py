"""What a site model could learn from one walk: `python -m tools.trials.site_from_walk`.

Someone walks for a minute behind an uneven wall. The *blind* lens has only that walk. In place of
a clear capture it is given the scatterers that were found, rebuilt as plane waves with the body
drawn together on its smoothed bearing, and it is taught again twice from its own answers. The
*oracle* is given a true clear capture of every frame, which no user has.
"""

from dataclasses import replace

import numpy as np
from scipy.ndimage import median_filter

from tools.trials.site import BLANK, table_by_wall
from twlive.denoise.denoiser import through_lens
from twlive.denoise.model import Model
from twlive.denoise.store import load_model
from twlive.imaging.cube import Cube
from twlive.imaging.picture import Picture, form_picture
from twlive.imaging.scatterers import AMPLITUDE, PHASE, RANGE, X, Y
from twlive.sensor.antennas import LATTICE_SHAPE
from twlive.simulation import Walk
from twlive.training.examples import Example, shows_target, with_target
from twlive.training.lens import fit_lens
from twlive.training.scoring import INPUT, Trial
from twlive.training.synthetic import Site

RATE_HZ, WALK_S = 10, 60
ROUNDS = 3
BLIND_LENS, ORACLE_LENS = (10.0, 1.0), (0.3, 1.4)
"""Caution and latitude, chosen on other seeds. Every bolder blind lens did worse."""
BODY_M = 0.4
"""A scatterer further than this from the walker's bearing is taken for the wall's sidelobe."""
_UP, _ACROSS = (np.arange(size) - (size - 1) / 2 for size in LATTICE_SHAPE)


def walk(site: Site, rng: np.random.Generator) -> list[Example]:
    (person,) = site.people(1, walking=True)
    corners_m = rng.uniform((-1.0, 1.5), (1.0, 3.2), (WALK_S, 2)).tolist()
    first_m, *rest_m = ((x_m, z_m) for x_m, z_m in corners_m)
    walker = replace(person, route_m=(first_m,), plan=tuple(map(Walk, rest_m)), repeats=True)
    times_s = np.arange(RATE_HZ * WALK_S) / RATE_HZ
    return list(site.examples((walker,), times_s, range(len(times_s)), 0))


def rebuilt(picture: Picture, across: float) -> Cube:
    """The cube that a body at the direction cosine `across` would give with no wall."""
    cube, own_across = picture.cube, picture.groups[0, X] / np.linalg.norm(picture.groups[0, :3])
    waves = np.zeros((len(cube.waves), *LATTICE_SHAPE), complex)
    for point in picture.scatterers:
        u, v = point[X] / point[RANGE] - own_across, point[Y] / point[RANGE]
        if abs(u) * point[RANGE] < BODY_M:
            cycles = np.add.outer(_UP * v, _ACROSS * (u + across)) / cube.sine_per_cycle
            gate = np.abs(cube.range_m - point[RANGE]).argmin()
            waves[gate] += point[AMPLITUDE] * np.exp(1j * (2 * np.pi * cycles + point[PHASE]))
    return cube._replace(waves=waves.reshape(cube.waves.shape).astype(np.complex64))


def blind(examples: list[Example], shipped: Model) -> Model:
    seen, model = [e for e in examples if shows_target(e.steady, BLANK.imaging)], shipped
    for _ in range(ROUNDS):
        pictures = [through_lens(model, form_picture(e.steady, BLANK.imaging)) for e in seen]
        places_m = np.array([picture.groups[0, :3] for picture in pictures])
        bearings = median_filter(places_m[:, X] / np.linalg.norm(places_m, axis=1), RATE_HZ + 1)
        cubes = map(rebuilt, pictures, bearings)
        taught = [e._replace(clear=cube) for e, cube in zip(seen, cubes, strict=True)]
        model = replace(shipped, lens=fit_lens(BLANK, taught, *BLIND_LENS))
    return model


def trial(job: tuple[str, int]) -> list[float]:
    family, seed = job
    rng = np.random.default_rng([6, seed, *family.encode()])
    site, shipped = Site(rng, family, "test"), load_model("shipped")
    walked = walk(site, rng)
    oracle = replace(shipped, lens=fit_lens(BLANK, walked, *ORACLE_LENS))
    models = {"shipped": shipped, "blind": blind(walked, shipped), "oracle": oracle}
    times_s = np.arange(15) / RATE_HZ
    new = [
        example
        for take in range(60)
        for example in site.examples(site.people(1, take % 2 == 0), times_s, (9, 14), take)
    ]
    errors = Trial(models, with_target(new, BLANK.imaging), BLANK.imaging).errors()
    return [float(errors[name].mean()) for name in (INPUT, *models)]


def main() -> None:
    print(table_by_wall(trial, ["wall", "raw", "shipped", "blind", "oracle"]))


if __name__ == "__main__":
    main()
