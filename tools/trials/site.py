"""What a site model gains, on new people behind its own wall: `python -m tools.trials.site`."""

from dataclasses import replace

import numpy as np

from twlive.denoise.inference import denoise
from twlive.denoise.model import Model
from twlive.denoise.store import load_model
from twlive.imaging.picture import form_picture
from twlive.sensor.description import WALABOT_PRO
from twlive.training.examples import Example, images, with_target
from twlive.training.metrics import nmse
from twlive.training.progress import on_all_cores
from twlive.training.report import markdown_table
from twlive.training.site import fit_site
from twlive.training.synthetic import UNEVEN, random_site, site_examples

WALLS_PER_FAMILY = 3
BLANK = Model(WALABOT_PRO)


def error(model: Model, examples: list[Example]) -> float:
    """The mean NMSE of the model's images or, for `BLANK`, of the raw ones."""
    raw = [form_picture(example.wall, model.imaging) for example in examples]
    answers = np.array([(p if model is BLANK else denoise(model, p)).image for p in raw])
    return float(nmse(answers, images([e.clear for e in examples], model.imaging)).mean())


def trial(job: tuple[str, int]) -> list[float]:
    family, seed = job
    rng = np.random.default_rng([3, seed, *family.encode()])
    site, shipped = random_site(rng, family, held_out=True), load_model("shipped")
    pairs = site_examples(replace(site, held_out=False), rng, [1] * 1200)
    taught = [example._replace(take=i // 60) for i, example in enumerate(pairs)]
    new = with_target(list(site_examples(site, rng, [1] * 200)), BLANK.imaging)
    model = fit_site(BLANK, taught, shipped).model
    few = fit_site(BLANK, [e._replace(take=i) for i, e in enumerate(taught[:30])], shipped).model
    lens_alone = replace(BLANK, lens=model.lens)
    models = BLANK, shipped, lens_alone, replace(model, site=None), model, few
    unwalled = [example._replace(wall=example.again or example.clear) for example in new]
    return [*(error(each, new) for each in models), error(BLANK, unwalled), error(model, unwalled)]


def main() -> None:
    jobs = [(family, seed) for family in UNEVEN for seed in range(WALLS_PER_FAMILY)]
    errors = np.array(list(on_all_cores(trial, jobs, "Sites"))).reshape(len(UNEVEN), -1, 8)
    names = ["raw", "shipped", "lens", "+ general", "+ site", "from 30 pairs", "floor", "no wall"]
    rows = [["wall", *names, "lower than raw, each wall"]]
    for family, walls in zip(UNEVEN, errors, strict=True):
        gains = ", ".join(f"{1 - wall[4] / wall[0]:.0%}" for wall in walls)
        rows.append([family, *(f"{value:.3f}" for value in walls.mean(axis=0)), gains])
    mean = errors.mean(axis=(0, 1))
    rows.append(["all", *(f"{value:.3f}" for value in mean), f"{1 - mean[4] / mean[0]:.0%}"])
    print(markdown_table(rows))


if __name__ == "__main__":
    main()
