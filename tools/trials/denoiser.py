"""The shipped denoiser on the simulated test suite, beside answers that need no network."""

from functools import cache
from itertools import product

import numpy as np
from scipy.ndimage import gaussian_filter

from tools.score.figures import Better, Cells, Figure, Run, figure
from twlive.denoise.store import load_model
from twlive.imaging.settings import ImagingSettings, WallSetting
from twlive.support.arrays import Ints, Reals
from twlive.training.evaluation import person_peak
from twlive.training.examples import FramePair, with_target
from twlive.training.metrics import nmse
from twlive.training.scoring import (
    BLURRED,
    BLURS,
    BOTH,
    INPUT,
    INTEGRATED,
    Rivals,
    Scores,
    Trial,
    best_scale_nmse,
    blur_and_restore,
)
from twlive.training.suite import EMPTY, KINDS, THING, TWO_PEOPLE, Case, CaseKind, suite_examples
from twlive.training.synthetic import LOSSY, MILD, UNEVEN, UNSEEN

IMAGING = ImagingSettings()
SITES = 60
NAMES = dict(zip(KINDS, ("one frame", "still", "walking"), strict=True))
SIGMAS = tuple(product((0.0, 1.0, 2.0, 3.0, 4.0), (0.0, 0.5, 1.0, 1.5)))
"""Of a plain Gaussian blur, in rows and columns."""


def answered(
    examples: list[FramePair], wall: WallSetting = "auto", rivals: Rivals | None = None
) -> Trial:
    return Trial({"clean": load_model("shipped")}, examples, IMAGING, rivals, wall)


def examples_of(wall: str, kind: CaseKind, sites: range) -> list[FramePair]:
    return with_target(suite_examples(Case(wall, kind), "test", sites), IMAGING)


def by_take(values: Reals, takes: Ints) -> list[Reals]:
    return [values[takes == take] for take in np.unique(takes)]


def gain(before: Reals, after: Reals, takes: Ints, better: Better = "") -> Figure:
    """How much lower the mean error is."""
    pairs = by_take(np.column_stack([before, after]), takes)
    return figure(pairs, "%", better, lambda both: 100 - 100 * both[1::2].sum() / both[::2].sum())


def unseen(run: Run) -> Cells:
    """Single frames. Each blur has the settings that suit these very frames best."""
    sets = {wall: examples_of(wall, "single", run.seeds(150)) for wall in UNSEEN}
    sets["both"] = [e._replace(take=2 * e.take + i) for i, w in enumerate(UNSEEN) for e in sets[w]]
    for name, examples in sets.items():
        told = answered(examples, "uneven")
        raw, clean, truth = told.answers[INPUT], told.answers["clean"], told.truth
        before, shapes, takes = nmse(raw, truth), best_scale_nmse(raw, truth), told.takes
        yield name, "error of `raw`", figure(by_take(before, takes))
        yield name, "`auto`", gain(before, answered(examples).errors()["clean"], takes, "higher")
        yield name, "`uneven`", gain(before, nmse(clean, truth), takes, "higher")
        if run.has_rivals:
            errors = (nmse(blur_and_restore(raw, *blur), truth) for blur in BLURS)
            yield name, "blur", gain(before, min(errors, key=sum), takes)
        after = best_scale_nmse(clean, truth)
        yield name, "best scale: `uneven`", gain(shapes, after, takes, "higher")
        if run.has_rivals:
            errors = (best_scale_nmse(gaussian_filter(raw, (0, *each)), truth) for each in SIGMAS)
            yield name, "best scale: blur", gain(shapes, min(errors, key=sum), takes)


def settings(run: Run) -> Cells:
    """What a wrong `wall` costs behind mild walls, in single frames."""
    for wall in MILD:
        examples = examples_of(wall, "single", run.seeds(SITES))
        auto, told = answered(examples), answered(examples, "uneven")
        yield wall, "`raw`", figure(by_take(auto.errors()[INPUT], auto.takes))
        for name, trial in (("`auto`", auto), ("`uneven`", told)):
            yield wall, name, figure(by_take(trial.errors()["clean"], trial.takes), "", "lower")


@cache
def tuned_rivals() -> Rivals:
    cases = Case("rough", "single"), Case("studs", "single")
    taught = [e for case in cases for e in suite_examples(case, "training", range(SITES))]
    return Rivals(with_target(taught, IMAGING), IMAGING)


@cache
def scored(wall: str, kind: CaseKind, run: Run) -> tuple[Scores, Ints]:
    rivals = tuned_rivals() if run.has_rivals else None
    trial = answered(examples_of(wall, kind, run.seeds(SITES)), rivals=rivals)
    return {"nmse": trial.errors(), **trial.located()}, trial.takes


def trained(run: Run) -> Cells:
    """New walls of the uneven kinds that were trained on."""
    for kind in KINDS:
        parts = [scored(wall, kind, run) for wall in UNEVEN]
        takes = np.concatenate([at * len(parts) + i for i, (_, at) in enumerate(parts)])
        names = parts[0][0]["nmse"]
        errors = {name: np.concatenate([own["nmse"][name] for own, _ in parts]) for name in names}
        yield NAMES[kind], "error of `raw`", figure(by_take(errors[INPUT], takes))
        yield NAMES[kind], "`auto`", gain(errors[INPUT], errors["clean"], takes, "higher")
        if run.has_rivals:
            best = min((errors[name] for name in (INTEGRATED, BLURRED, BOTH)), key=sum)
            yield NAMES[kind], "best control", gain(errors[INPUT], best, takes)


def walls(run: Run) -> Cells:
    for wall, kind in product((*MILD, *LOSSY, *UNEVEN, TWO_PEOPLE, THING), KINDS):
        scores, takes = scored(wall, kind, run)
        yield wall, f"{NAMES[kind]}: `raw`", figure(by_take(scores["nmse"][INPUT], takes))
        error = figure(by_take(scores["nmse"]["clean"], takes), "", "lower")
        yield wall, f"{NAMES[kind]}: `clean`", error


def targets(run: Run) -> Cells:
    rows = {"mild walls": MILD, "uneven walls": UNEVEN, TWO_PEOPLE: [TWO_PEOPLE], THING: [THING]}
    for (row, own), measure, kind in product(rows.items(), ("found", "extra"), KINDS):
        parts = [scored(wall, kind, run) for wall in own]
        shares = [take for scores, at in parts for take in by_take(scores[measure]["clean"], at)]
        better: Better = "higher" if measure == "found" else "lower"
        yield row, f"{measure}: {NAMES[kind]}", figure(shares, "%", better)


def empty(run: Run) -> Cells:
    examples = suite_examples(Case(EMPTY, "still"), "test", run.seeds(SITES))
    wall: WallSetting
    for wall in ("auto", "uneven"):
        trial = answered(examples, wall)
        false = trial.false_frames(person_peak())["false_frames"]["clean"]
        yield (
            f"`{wall}`",
            "frames that show anyone",
            figure(by_take(false, trial.takes), "%", "lower"),
        )


TRIALS = (unseen, settings, trained, walls, targets, empty)
