"""How right the daemon's targets are once it has watched a while: `python -m tools.trials.targets`.

`twlive-train evaluate` scores a take's first seconds, with no tracker. These go through the whole
chain. The rival is every echo, which is what the last release published.
"""

from typing import Annotated

import numpy as np
import typer

from twlive.calibration.state import Calibration
from twlive.pipeline import Chain, Setup
from twlive.sensor.frame import Frame
from twlive.simulation import Person
from twlive.support.arrays import Reals
from twlive.training.progress import on_all_cores
from twlive.training.report import markdown_table
from twlive.training.scoring import locate
from twlive.training.synthetic import MILD, SPLITS, UNEVEN, Site, Split, place_m

TIMES_S = np.arange(300) / 10
ARRIVAL, SCORED = 50, 150
"""The frames at which the first person comes, and from which all count."""
MIXED = ("none", "wood", "plasterboard", "rough")
CASES = {
    "someone still, mild walls": (MILD, 1, 0),
    "someone still, uneven walls": (UNEVEN, 1, 0),
    "two people": (MIXED, 2, 0),
    "a person and a thing": (MIXED, 1, 1),
}


def trial(job: tuple[str, Split, int]) -> Reals:
    """(every echo and the targets, found and extra and extra if nobody holds a reflector).

    Every second scene starts with everyone there.
    """
    case, split, index = job
    walls, people, things = CASES[case]
    rng = np.random.default_rng([SPLITS.index(split), index, *case.encode()])
    site = Site(rng, walls[index % len(walls)], split)
    bodies, radar = site.cast(people, things), site.walled
    late = ARRIVAL * (index // len(walls) % 2)
    chain, scores = Chain(Setup(radar.sensor, Calibration(radar.background()))), []
    for seq, time_s in enumerate(TIMES_S.tolist()):
        tones = radar.tones(time_s, bodies[seq < late :])
        record = chain.run(Frame(seq, 0, round(time_s * 1e9), tones))
        if seq >= SCORED:
            places_m = np.array([place_m(body, time_s) for body in bodies])
            answers = record.targets + record.ghosts, record.targets
            scores.append([locate(places_m, np.reshape(each, (-1, 4)))[::2] for each in answers])
    means = np.mean(scores, axis=0)
    holds = any(isinstance(body, Person) and body.reflectors for body in bodies)
    return np.column_stack([means, np.where(holds, np.nan, means[:, 1])])


def main(
    sites: int = 40,
    validation: Annotated[bool, typer.Option(help="The scenes for choosing a design.")] = False,
) -> None:
    split: Split = "validation" if validation else "test"
    jobs = [(case, split, index) for case in CASES for index in range(sites)]
    scores = np.reshape(list(on_all_cores(trial, jobs, "Takes")), (len(CASES), sites, 2, 3))
    rows = [
        [case, *(f"{before:.1f} → {after:.1f}" for before, after in percent.T)]
        for case, percent in zip(CASES, 100 * np.nanmean(scores, axis=1), strict=True)
    ]
    header = "per cent, from every echo to the targets", "found", "extra", "with empty hands"
    print(markdown_table([header, *rows]))


if __name__ == "__main__":
    typer.run(main)
