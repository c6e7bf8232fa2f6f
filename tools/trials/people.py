"""How right the tracks are: `python -m tools.trials.people [TRIAL]...`.

Simulated takes and real ones go through the whole chain with default settings. Beside it stand the
last release and an energy detector.
"""

import json
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from threadpoolctl import threadpool_limits

import twlive
from tools.baseline.build import LAST_RELEASE, Build, built
from tools.trials import evenings
from tools.trials.evenings import Case
from tools.trials.people_scores import Answer, EnergyDetector, Found, Tally
from twlive.pipeline import Chain
from twlive.simulation import Take

MEASURED = Path(__file__).parents[3] / "shared" / "measured"
RIVALS = ("twlive", LAST_RELEASE, "energy detector")
Measure = Callable[[Tally], str]


def share(name: str) -> Measure:
    return lambda tally: f"{100 * tally.mean(name):.1f} %" if tally.outcomes[name] else "none"


def spread(name: str, unit: str, scale: float = 1) -> Measure:
    """The median, and the 90th percentile."""
    return lambda t: ", ".join(f"{scale * t.percentile(name, p):.1f}" for p in (50, 90)) + unit


def counted(name: str) -> Measure:
    return lambda tally: f"{sum(tally.outcomes[name])} of {len(tally.outcomes[name])}"


def false_falls(tally: Tally) -> str:
    return f"{sum(tally.outcomes['false fall'])} in {sum(tally.outcomes['hours']):.1f} hours"


EVENING: dict[str, Measure] = {
    "occupancy is right": share("occupancy"),
    "the same, with no time allowed for a change": share("occupancy at once"),
    "occupancy is unknown": share("unknown"),
    "false clears an hour": lambda tally: f"{3600 * tally.mean('false clear'):.1f}",
    "count is right, with up to one person": share("count of one"),
    "count is right, with up to three": share("count of three"),
    "count is too high": share("too many"),
    "an arrival shows after": spread("arrival", " s"),
    "the room clears after": spread("exit", " s"),
    "visits with one id": counted("one id"),
    "a rate is given": share("rate given"),
    "of those, within 1 a minute": share("rate right"),
    "the same, with others in the room": share("rate right in company"),
    "at rest, a posture is given": share("posture given"),
    "of those, right": share("posture right"),
    "false reports of someone on the floor": false_falls,
    "a walker is inside the 95 % ellipse": share("inside the ellipse"),
}


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*names: str) -> None:
    print()
    row(*names)
    print("|---" * len(names) + "|")


def parsed(results: Iterable[Sequence[Any]]) -> list[Answer]:
    """The last release's answers."""
    return [Answer(state, [Found(*each) for each in people]) for state, people in results]


class Trials:
    def __init__(self, release: Build, seed: int, scale: float) -> None:
        self._release, self._seed, self._scale = release, seed, scale

    def evenings(self) -> None:
        self._evenings("40 evenings", self._tallies(evenings.evening, 40))

    def concrete(self) -> None:
        self._evenings("behind concrete", self._tallies(evenings.evening, 12, is_concrete=True))

    def mountings(self) -> None:
        self._evenings("on a ceiling", self._tallies(evenings.overhead, 8, 800))
        self._evenings("a sideways board", self._tallies(evenings.sideways, 8, 900))

    def things(self) -> None:
        header("occupied, with only a", *RIVALS)
        kinds = "fan", "turning fan", "curtain", "door", "robot", "walking pet", "sleeping pet"
        for index, thing in enumerate(kinds, 1):
            tallies = self._tallies(lambda c, t=thing: evenings.lifeless(c, t), 8, 100 * index)  # type: ignore[misc]
            row(thing, *map(share("occupied"), tallies))

    def walkers(self) -> None:
        header("m/s", *(f"{rival}: {what}" for rival in RIVALS[:2] for what in ("found", "error")))
        measures = share("walker found"), spread("walker's error", " cm", 100)
        for speed_m_s in 0.1, 0.3, 1.0, 2.0:
            tallies = self._tallies(lambda c, v=speed_m_s: evenings.walker(c, v), 18)  # type: ignore[misc]
            row(speed_m_s, *(measure(tally) for tally in tallies[:2] for measure in measures))

    def breathing(self) -> None:
        header("from 45 s on", *(f"{r}: {what}" for r in RIVALS[:2] for what in ("given", "right")))
        for name, make in ("at rest", evenings.resting), ("swaying", evenings.swaying):
            measures = share("rate given"), share("rate right")
            row(name, *(each(tally) for tally in self._tallies(make, 18)[:2] for each in measures))

    def real(self) -> None:
        """Each frame counts once, but for each take's first 3 s."""
        tallies = [Tally() for _ in RIVALS]
        for name, label in json.loads((MEASURED / "people" / "labels.json").read_text()).items():
            file = MEASURED / "people" / f"{name}.npz"
            run, energy, times_s = twlive.process(file), EnergyDetector(), []
            own, plain = [], []
            for result in run:
                times_s.append(result.mono_ns / 1e9)
                own.append(Answer.of(result))
                plain.append(energy.process(run.outputs.profiles))
            before = parsed(self._release.tracks(file))
            for tally, answers in zip(tallies, (own, before, plain), strict=True):
                tally.add_labelled(np.array(times_s) - times_s[0], label, answers)
        header("real takes", *RIVALS)
        for measure in tallies[0].outcomes:
            row(measure, *map(share(measure), tallies))

    def arrays(self) -> None:
        """Real takes of one person, with directions or with a narrow band."""
        header("one person within 0.5 m; clear", *RIVALS[:2])
        for name, label in json.loads((MEASURED / "arrays" / "labels.json").read_text()).items():
            if "azimuth_deg" in label:  # a reflector
                continue
            results, cells = list(twlive.process(file := MEASURED / "arrays" / f"{name}.mcap")), []
            times_s = np.array([each.mono_ns - results[0].mono_ns for each in results]) / 1e9
            spans = {
                "present_s": [[0, math.inf]],
                "empty_s": [],
                "range_s_m": [[0, label["range_m"]]],
            }
            for answers in [*map(Answer.of, results)], parsed(self._release.tracks(file)):
                (tally := Tally()).add_labelled(times_s, spans, answers)
                measures = "exactly one person, within 0.5 m", "clear, with someone there"
                cells.append("; ".join(share(measure)(tally) for measure in measures))
            row(name, *cells)

    def floor(self) -> None:
        """How soon someone on the floor is reported, and how often someone who is not."""
        tally = Tally()
        for seed in range(max(round(40 * self._scale), 1)):
            take = evenings.fall(case := Case(self._seed + 1000 + seed))
            chain = Chain(take.setup(case.has_background))
            tally.add_falls(take, [Answer.of(chain.process(frame)) for frame in take.frames()])
        header("on the floor", "twlive")
        row("reported within 30 s", counted("fall reported")(tally))
        row("after", spread("fall's delay", " s")(tally))
        row("false reports", false_falls(tally))

    def _evenings(self, title: str, tallies: list[Tally]) -> None:
        header(title, *RIVALS)
        for name, measure in EVENING.items():
            row(name, *map(measure, tallies))

    def _tallies(
        self, make: Callable[[Case], Take], count: int, first: int = 0, is_concrete: bool = False
    ) -> list[Tally]:
        tallies = [Tally() for _ in RIVALS]
        for seed in range(max(round(count * self._scale), 1)):
            take = make(case := Case(self._seed + first + seed, is_concrete))
            setup, frames, energy = (
                take.setup(case.has_background),
                list(take.frames()),
                EnergyDetector(),
            )
            own, plain, chain = [], [], Chain(setup)
            for record in map(chain.run, frames):
                own.append(Answer.of(record.result))
                plain.append(energy.process(record.profiles))
            mounted = {"usb": setup.mounting.usb, "pose": astuple(take.scene.sensor)}
            self._release.load(frames, setup.calibration.background, **mounted)
            before = parsed(self._release.tracks())
            for tally, answers in zip(tallies, (own, before, plain), strict=True):
                tally.add(take, answers)
        return tallies


NAMES: tuple[str, ...] = (
    "real",
    "arrays",
    "evenings",
    "concrete",
    "mountings",
    "things",
    "walkers",
    "breathing",
)
NAMES += ("floor",)


def main(
    names: Annotated[list[str] | None, typer.Argument(help=f"Of {', '.join(NAMES)}.")] = None,
    seed: Annotated[int, typer.Option(help="Those under 2000 were used for tuning.")] = 60_000,
    scale: Annotated[float, typer.Option(help="The share of the takes to run.")] = 1.0,
) -> None:
    if unknown := set(names or ()) - set(NAMES):
        raise typer.BadParameter(f"there is no trial {unknown.pop()!r}.")
    with built(LAST_RELEASE) as release, threadpool_limits(1):
        for name in names or NAMES[2 * (not MEASURED.exists()) :]:
            getattr(Trials(release, seed, scale), name)()


if __name__ == "__main__":
    typer.run(main)
