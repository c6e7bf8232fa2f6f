"""How right the tracks are, on simulated takes and real ones.

They go through the whole chain with default settings. The rivals are the last release and an energy
detector. Seeds under 2000 were used for tuning.
"""

import json
import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import astuple
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import twlive
from tools.baseline.build import LAST_RELEASE, built
from tools.score.figures import Better, Cells, Run, figure
from tools.trials import evenings as takes
from tools.trials.evenings import Case
from tools.trials.people_scores import Answer, EnergyDetector, Found, Tally
from twlive.pipeline import Chain
from twlive.sensor.frame import Frame
from twlive.simulation import Take
from twlive.support.arrays import Reals

MEASURED = Path(__file__).parents[3] / "shared" / "measured"
FIRST_SEED = 60_000
OWN, RELEASE, ENERGY = "twlive", "0.3.0", "energy"
Tallies = dict[str, list[Tally]]
"""Of twlive and of each rival, take by take."""


class Measure(NamedTuple):
    outcome: str
    unit: str = "%"
    better: Better = "higher"
    statistic: Callable[[Reals], ArrayLike] = np.mean


OCCUPANCY = {"occupancy is right": Measure("occupancy")}
COUNTS = {
    "count is right, with up to one person": Measure("count of one"),
    "the same, with up to three": Measure("count of three"),
}
RATES = {
    "after 45 s still, a rate is given": Measure("rate given"),
    "of those, within 1 a minute": Measure("rate right"),
}
FALSE_FALLS = {"false `on_floor`s an hour": Measure("false falls an hour", "", "lower")}
EVENING = {
    **OCCUPANCY,
    "the same, with no time allowed": Measure("occupancy at once"),
    "false `clear`s an hour": Measure("false clear", "", "lower", lambda each: 3600 * each.mean()),
    **COUNTS,
    "an arrival shows after": Measure("arrival", "s", "lower", np.median),
    "the room clears after": Measure("exit", "s", "lower", np.median),
    "a visit keeps one id": Measure("one id"),
    **RATES,
    "the same, in company": Measure("rate right in company"),
    "after 3 s at rest, a posture is given": Measure("posture given"),
    "of those, right": Measure("posture right"),
    **FALSE_FALLS,
    "a walker is in their 95 % ellipse": Measure("inside the ellipse", better=""),
}
ONE_PERSON = "exactly one person, within 0.5 m"


def evenings(run: Run) -> Cells:
    yield from _cells(_simulated(run, takes.evening, 40), EVENING)


def mountings(run: Run) -> Cells:
    measures = OCCUPANCY | {"count of two": Measure("count of three")}
    concrete = _simulated(run, lambda case: takes.evening(case._replace(is_concrete=True)), 8)
    yield from _cells(concrete, OCCUPANCY, "behind concrete: ")
    yield from _cells(_simulated(run, takes.overhead, 8, 800), measures, "on a ceiling: ")
    yield from _cells(_simulated(run, takes.sideways, 8, 900), measures, "a sideways board: ")


def things(run: Run) -> Cells:
    kinds = "fan", "turning fan", "curtain", "door", "robot", "walking pet", "sleeping pet"
    for index, thing in enumerate(kinds, 1):
        tallies = _simulated(run, partial(takes.lifeless, thing=thing), 8, 100 * index)
        yield from _cells(tallies, {thing: Measure("occupied", better="lower")})


def walkers(run: Run) -> Cells:
    measures = {
        "found": Measure("walker found"),
        "median error": Measure("walker's error", "cm", "lower", np.median),
    }
    for speed_m_s in 0.1, 0.3, 1.0, 2.0:
        tallies = _simulated(run, partial(takes.walker, speed_m_s=speed_m_s), 18)
        yield from _cells(tallies, measures, f"{speed_m_s:g} m/s: ", without=ENERGY)


def breathing(run: Run) -> Cells:
    measures = dict(zip(("a rate", "within 1 a minute"), RATES.values(), strict=True))
    for name, make in ("at rest: ", takes.resting), ("swaying: ", takes.swaying):
        yield from _cells(_simulated(run, make, 18), measures, name, without=ENERGY)


def floor(run: Run) -> Cells:
    """No rival tells posture."""
    measures = {
        "`on_floor` comes within 30 s": Measure("fall reported"),
        "after": Measure("fall's delay", "s", "lower", np.median),
    }
    tallies = _simulated(run._replace(has_rivals=False), takes.fall, 40, 1000)
    yield from _cells(tallies, measures | FALSE_FALLS)


def nights(run: Run) -> Cells:
    """Of eight hours, or shorter in a quick run."""
    measures = {
        **OCCUPANCY,
        "count is right": Measure("count of one"),
        "a rate is given": Measure("rate given"),
        "the slowest exit shows after": Measure("exit", "s", "lower", np.max),
    }
    night = partial(takes.night, seconds=8 * 3600 * run.share**2)
    yield from _cells(_simulated(run._replace(has_rivals=False), night, 2, 1100), measures)


def real(run: Run) -> Cells:
    """One pair of antennas, and then one person before three columns or a narrow band."""
    if not MEASURED.exists():
        return
    labels = json.loads((MEASURED / "people" / "labels.json").read_text())
    files = {MEASURED / "people" / f"{name}.npz": label for name, label in labels.items()}
    measures = {
        "occupied, with someone there": Measure("occupied, with someone there"),
        ONE_PERSON: Measure(ONE_PERSON),
        "a track, with nobody there": Measure("a track, with nobody there", better="lower"),
    }
    yield from _cells(_measured(run, files), measures, "one pair: ")
    labels = json.loads((MEASURED / "arrays" / "labels.json").read_text())
    always = {"present_s": [[0, math.inf]], "empty_s": []}
    measures = {"the same": Measure(ONE_PERSON)}
    measures["`clear`"] = Measure("clear, with someone there", better="lower")
    for kind, radar in ("three columns: ", "x7"), ("500 MHz: ", "sr250"):
        files = {
            MEASURED / "arrays" / f"{name}.mcap": always | {"range_s_m": [[0, label["range_m"]]]}
            for name, label in labels.items()
            if name.startswith(radar)
        }
        yield from _cells(_measured(run, files), measures, kind)


def _cells(
    tallies: Tallies, measures: dict[str, Measure], before: str = "", without: str = ""
) -> Cells:
    """A rival has no cell for what it does not tell."""
    for row, (outcome, unit, better, statistic) in measures.items():
        for who, own in tallies.items():
            outcomes = [tally.outcomes[outcome] for tally in own]
            if who == OWN:
                yield before + row, who, figure(outcomes, unit, better, statistic)
            elif who != without and _tells(own, outcome):
                yield before + row, who, figure(outcomes, unit, "", statistic)


def _tells(tallies: list[Tally], outcome: str) -> bool:
    """Whether a rival ever gives the kind of answer that this outcome is about."""
    needs = {"posture given": "posture right", "false falls an hour": "posture right"}
    needed = (needs | {"rate given": "rate right"}).get(outcome, outcome)
    return any(tally.outcomes[needed] for tally in tallies)


def _simulated(run: Run, make: Callable[[Case], Take], count: int, first: int = 0) -> Tallies:
    tallies: Tallies = {}
    with built(LAST_RELEASE) if run.has_rivals else nullcontext() as release:
        for case in map(Case, run.seeds(count, FIRST_SEED + first)):
            take, answers = make(case), {OWN: list[Answer]()}
            setup = take.setup(case.has_background)
            frames: Iterable[Frame] = take.frames()
            if release:
                mounted = {"usb": setup.mounting.usb, "pose": astuple(take.scene.sensor)}
                release.load(frames := list(frames), setup.calibration.background, **mounted)
                answers |= {RELEASE: _parsed(release.tracks()), ENERGY: []}
            chain, energy = Chain(setup), EnergyDetector()
            chain.wants_images = False
            for record in map(chain.run, frames):
                answers[OWN].append(Answer.of(record.result))
                if release:
                    answers[ENERGY].append(energy.process(record.profiles))
            for who, own in answers.items():
                tallies.setdefault(who, []).append(tally := Tally())
                tally.add(take, own)
    return tallies


def _measured(run: Run, labels: dict[Path, Any]) -> Tallies:
    """Each frame counts once, but for each take's first 3 s."""
    tallies: Tallies = {}
    with built(LAST_RELEASE) if run.has_rivals else nullcontext() as release:
        for file, label in labels.items():
            results, energy = twlive.process(file), EnergyDetector()
            rows = [
                (result.mono_ns / 1e9, Answer.of(result), energy.process(results.outputs.profiles))
                for result in results
            ]
            times_s, own, plain = zip(*rows, strict=True)
            rivals = {RELEASE: _parsed(release.tracks(file)), ENERGY: plain} if release else {}
            for who, answers in {OWN: own, **rivals}.items():
                tallies.setdefault(who, []).append(tally := Tally())
                tally.add_labelled(np.array(times_s) - times_s[0], label, answers)
    return tallies


def _parsed(results: Iterable[Sequence[Any]]) -> list[Answer]:
    """The last release's answers."""
    return [Answer(state, [Found(*each) for each in people]) for state, people in results]


TRIALS = evenings, mountings, things, walkers, breathing, floor, nights, real
