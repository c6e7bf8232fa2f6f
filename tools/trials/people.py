"""How right the tracks are: `python -m tools.trials.people [TRIAL]...`.

Simulated takes and real ones go through the whole chain with default settings. Beside it stand the
last release, whose room is occupied while it has a track and for 5 s more, and an energy detector.
"""

import json
import math
from collections.abc import Callable, Iterable, Sequence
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
from twlive.room.plan import Room
from twlive.simulation import Take

MEASURED = Path(__file__).parents[3] / "shared" / "measured" / "people"
RIVALS = ("twlive", LAST_RELEASE, "energy detector")
Measure = Callable[[Tally], str]


def share(name: str) -> Measure:
    return lambda tally: f"{100 * tally.mean(name):.1f} %" if tally.outcomes[name] else "none"


def spread(name: str, unit: str, scale: float = 1) -> Measure:
    """The median, and the 90th percentile."""
    return lambda t: ", ".join(f"{scale * t.percentile(name, p):.1f}" for p in (50, 90)) + unit


def counted(name: str) -> Measure:
    return lambda tally: f"{sum(tally.outcomes[name])} of {len(tally.outcomes[name])}"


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
}


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*names: str) -> None:
    print()
    row(*names)
    print("|---" * len(names) + "|")


def held(times_s: Iterable[float], tracks: Sequence[Sequence[Sequence[Any]]]) -> list[Answer]:
    """The last release's answers."""
    answers, last_s = [], -math.inf
    for time_s, people in zip(times_s, tracks, strict=True):
        last_s = time_s if people else last_s
        state = "occupied" if time_s - last_s <= Room.hold_s else "clear"
        answers.append(Answer(state, [Found(*person) for person in people]))
    return answers


class Trials:
    def __init__(self, release: Build, seed: int, scale: float) -> None:
        self._release, self._seed, self._scale = release, seed, scale

    def evenings(self) -> None:
        self._evenings("40 evenings", self._tallies(evenings.evening, 40))

    def concrete(self) -> None:
        self._evenings("behind concrete", self._tallies(evenings.evening, 12, is_concrete=True))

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
        for name, label in json.loads((MEASURED / "labels.json").read_text()).items():
            run, energy, times_s = twlive.process(MEASURED / f"{name}.npz"), EnergyDetector(), []
            own, plain = [], []
            for result in run:
                times_s.append(result.mono_ns / 1e9)
                own.append(Answer.of(result))
                plain.append(energy.process(run.outputs.profiles))
            before = held(times_s, self._release.tracks(MEASURED / f"{name}.npz"))
            for tally, answers in zip(tallies, (own, before, plain), strict=True):
                tally.add_labelled(np.array(times_s) - times_s[0], label, answers)
        header("real takes", *RIVALS)
        for measure in tallies[0].outcomes:
            row(measure, *map(share(measure), tallies))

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
            self._release.load(frames, setup.calibration.background)
            before = held(take.times_s, self._release.tracks())
            for tally, answers in zip(tallies, (own, before, plain), strict=True):
                tally.add(take, answers)
        return tallies


NAMES = ("real", "evenings", "concrete", "things", "walkers", "breathing")


def main(
    names: Annotated[list[str] | None, typer.Argument(help=f"Of {', '.join(NAMES)}.")] = None,
    seed: Annotated[int, typer.Option(help="Those under 2000 were used for tuning.")] = 60_000,
    scale: Annotated[float, typer.Option(help="The share of the takes to run.")] = 1.0,
) -> None:
    if unknown := set(names or ()) - set(NAMES):
        raise typer.BadParameter(f"there is no trial {unknown.pop()!r}.")
    with built(LAST_RELEASE) as release, threadpool_limits(1):
        for name in names or NAMES[not MEASURED.exists() :]:
            getattr(Trials(release, seed, scale), name)()


if __name__ == "__main__":
    typer.run(main)
