"""How right the daemon's targets are once it has watched a while.

`twlive-train evaluate` scores a take's first seconds, with no tracker. These go through the whole
chain. The rival is every echo that the imaging finds.
"""

import numpy as np

from tools.score.figures import Cells, Run, figure
from twlive.calibration.state import Calibration
from twlive.pipeline import Chain, Setup
from twlive.sensor.frame import Frame
from twlive.support.arrays import Reals
from twlive.training.scoring import locate
from twlive.training.synthetic import MILD, SPLITS, UNEVEN, SimulatedSite, place_m

TIMES_S = np.arange(150) / 5
ARRIVAL, SCORED = 25, 75
"""The frames at which the first person comes, and from which all count."""
MIXED = ("none", "wood", "plasterboard", "rough")
CASES = {
    "someone still, mild walls": (MILD, 1, 0),
    "someone still, uneven walls": (UNEVEN, 1, 0),
    "two people": (MIXED, 2, 0),
    "a person and a thing": (MIXED, 1, 1),
}


def watch(case: str, index: int) -> Reals:
    """(targets and every echo, found and extra): the shares of the scored frames.

    Every second scene starts with everyone there.
    """
    walls, people, things = CASES[case]
    rng = np.random.default_rng([SPLITS.index("test"), index, *case.encode()])
    site = SimulatedSite(rng, walls[index % len(walls)], "test")
    bodies, radar = site.cast(people, things), site.walled
    late = ARRIVAL * (index // len(walls) % 2)
    chain, scores = Chain(Setup(radar.sensor, Calibration(radar.background()))), []
    for seq, time_s in enumerate(TIMES_S.tolist()):
        tones = radar.tones(time_s, bodies[seq < late :])
        record = chain.run(Frame(seq, 0, round(time_s * 1e9), tones))
        if seq >= SCORED:
            places_m = np.array([place_m(body, time_s) for body in bodies])
            answers = np.reshape(record.targets, (-1, 4)), record.steady.groups[:, :4]
            scores.append([locate(places_m, each)[::2] for each in answers])
    return np.asarray(np.mean(scores, axis=0))


def settled(run: Run) -> Cells:
    for case in CASES:
        ours, rivals = np.transpose([watch(case, index) for index in run.seeds(100)], (1, 2, 0))
        yield case, "found", figure(ours[0], "%", "higher")
        yield case, "extra target", figure(ours[1], "%", "lower")
        yield case, "rival found", figure(rivals[0], "%")
        yield case, "rival's extra", figure(rivals[1], "%")


TRIALS = (settled,)
