"""What a site model gains on new people behind its own wall, and what it costs elsewhere.

A model that `fit` would refuse counts as the shipped one.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from tools.score.figures import Cells, Run, figure
from tools.trials.denoiser import IMAGING, gain
from twlive.denoise.model import Model
from twlive.denoise.store import load_model
from twlive.errors import UserError
from twlive.sensor.description import WALABOT_PRO
from twlive.support.arrays import Reals
from twlive.training.examples import FramePair, with_target
from twlive.training.scoring import INPUT, Trial
from twlive.training.site import fit_site
from twlive.training.synthetic import SimulatedSite
from twlive.training.verdict import Verdict

WALLS = ("rough", "smooth", "studs", "hollow-block", "stone", "logs")
MISPLACED_M = 0.03
"""RMS error of a pose's place when it is repeated."""


def poses(site: SimulatedSite, rng: np.random.Generator) -> list[FramePair]:
    """Each held for 2 s behind the wall, and again in the open, later and a little misplaced."""
    examples, times_s = [], np.arange(10) / 5
    for take in range(20):
        (person,) = site.people(1)
        x_m, z_m = rng.normal(person.route_m[0], MISPLACED_M)
        seen, wanted = (
            site.examples((who,), times_s, range(len(times_s)), take)
            for who in (person, replace(person, route_m=((x_m, z_m),)))
        )
        examples += [
            e._replace(clear=o.clear, again=o.again) for e, o in zip(seen, wanted, strict=True)
        ]
    return examples


def errors(seed: int, pairs: int) -> Reals:
    """(its own wall, another and none; raw, shipped, site and unguarded).

    No `pairs` means 20 poses. The unguarded model does not test whether its wall is there.
    """
    family = WALLS[seed % len(WALLS)]
    rng, other_rng = np.random.default_rng([4, seed]).spawn(2)
    site, shipped = SimulatedSite(rng, family, "test"), load_model("shipped")
    new, models = list(site.singles(100, 0)), {"shipped": shipped, "site": shipped}
    taught = [e for take in range(20) for e in site.singles(pairs // 20, take)] or poses(site, rng)
    with suppress(UserError):  # as when nobody shows through the wall
        fit = fit_site(Model(WALABOT_PRO).with_correction_of(shipped), taught)
        models["site"] = shipped if Verdict(fit, shipped).objection() else fit.model
    own = models["site"]
    models["unguarded"] = replace(own, site=own.site and replace(own.site, own_wall=None))
    moved = list(SimulatedSite(other_rng, family, "test").singles(40, 0))
    scenes = new, moved, [example.without_wall() for example in new[:40]]
    scored = [Trial(models, with_target(each, IMAGING), IMAGING).errors() for each in scenes]
    return np.array([[each[name].mean() for name in (INPUT, *models)] for each in scored])


def fitted(run: Run) -> Cells:
    for row, pairs in (("20 poses", 0), ("600 pairs", 600)):
        own, other, gone = np.stack([errors(seed, pairs) for seed in run.seeds(12)], axis=1)
        takes = np.arange(len(own))
        yield row, "below `raw`", gain(own[:, 0], own[:, 2], takes, "higher")
        yield row, "below the shipped model", gain(own[:, 1], own[:, 2], takes, "higher")
        for place, each in (("at another wall", other), ("with no wall", gone)):
            yield row, f"error added {place}", figure(each[:, 2] - each[:, 1], "", "lower")
            yield f"{row}, unguarded", f"error added {place}", figure(each[:, 3] - each[:, 1])
        yield f"{row}, unguarded", "below the shipped model", gain(own[:, 1], own[:, 3], takes)


TRIALS = (fitted,)
