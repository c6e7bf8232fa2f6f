"""What a site model gains on new people behind its own wall: `python -m tools.trials.site`.

It is fitted to the 20 poses that the manual asks for. A model that `fit` would refuse counts as the
shipped one.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from twlive.denoise.model import Model
from twlive.denoise.store import load_model
from twlive.errors import UserError
from twlive.sensor.description import WALABOT_PRO
from twlive.training.examples import Example, with_target
from twlive.training.progress import on_all_cores
from twlive.training.report import markdown_table
from twlive.training.scoring import INPUT, Trial
from twlive.training.site import fit_site
from twlive.training.synthetic import UNEVEN, Site
from twlive.training.verdict import Verdict

WALLS_PER_FAMILY = 4
BLANK = Model(WALABOT_PRO)
MISPLACED_M = 0.03
"""RMS error of a pose's place when it is repeated."""


def poses(site: Site, rng: np.random.Generator) -> list[Example]:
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


def trial(job: tuple[str, int]) -> list[float]:
    family, seed = job
    rng, other_rng = np.random.default_rng([4, seed, *family.encode()]).spawn(2)
    site, shipped = Site(rng, family, "test"), load_model("shipped")
    models = {"shipped": shipped, "site": shipped}
    with suppress(UserError):  # as when nobody shows through the wall
        fit = fit_site(BLANK.with_correction_of(shipped), poses(site, rng))
        models["site"] = shipped if Verdict(fit, shipped).objection() else fit.model

    def errors(examples: list[Example], *names: str) -> list[float]:
        scored = Trial(models, with_target(examples, BLANK.imaging), BLANK.imaging).errors()
        return [float(scored[name].mean()) for name in names]

    new = list(site.singles(120, 0))
    gone = [example.without_wall(BLANK.imaging) for example in new]
    moved = list(Site(other_rng, family, "test").singles(60, 0))
    return [
        *errors(new, INPUT, *models),
        *errors(gone, INPUT, "site"),
        *errors(moved, "shipped", "site"),
        float(models["site"] is not shipped),
    ]


def main() -> None:
    jobs = [(family, seed) for family in UNEVEN for seed in range(WALLS_PER_FAMILY)]
    results = np.array(list(on_all_cores(trial, jobs, "Sites")))
    by_family = results.reshape(len(UNEVEN), WALLS_PER_FAMILY, -1).mean(axis=1)
    means = zip((*UNEVEN, "all"), (*by_family, results.mean(axis=0)), strict=True)
    header = ["wall", "raw", "shipped", "site", "no wall: raw", "no wall: site"]
    header += ["another wall: shipped", "another wall: site", "written"]
    print(markdown_table([header, *([name, *(f"{v:.3f}" for v in row)] for name, row in means)]))


if __name__ == "__main__":
    main()
