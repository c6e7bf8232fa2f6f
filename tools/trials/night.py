"""Simulated nights, from the radar to the history's summary."""

import numpy as np

import twlive
from tools.score.figures import Better, Cells, Run, figure
from twlive.room.history.minutes import Diary
from twlive.room.history.summary import Summary
from twlive.simulation import Away, Breathing, Build, Lie, Person, Scene, Walk, simulate
from twlive.simulation.scenes import demo_scene

DOOR_M, BED_M = (-1.2, 3.0), (0.2, 1.8)
NIGHT_S, EMPTY_S, RATE_HZ = 1200, 90, 2
BREATHS_PER_MINUTE = 13.0
FIRST_SEED = 60_000


def night(seed: int) -> dict[str, list[float]]:
    """Behind planks, someone goes to bed, leaves the room once, and gets up."""
    sleep = Walk(BED_M), Lie(NIGHT_S / 2 - 1.5 * EMPTY_S - 15, heading_deg=90.0), Walk(DOOR_M)
    sleeper = Person(
        (DOOR_M,),
        Build(seed=seed),
        speed_m_s=0.6,
        breathing=Breathing(BREATHS_PER_MINUTE),
        plan=(Away(EMPTY_S), *sleep, Away(EMPTY_S), *sleep, Away(NIGHT_S)),
    )
    take = simulate(Scene((sleeper,), demo_scene().wall), NIGHT_S, RATE_HZ, seed=seed)
    diary = Diary()
    for result in twlive.process(take):
        diary.add(result)
    summary = Summary(diary.news(), 0, NIGHT_S * 10**9)
    stays = [span for span in summary.spans[None] if span.occupancy == "occupied"]
    true_s = take.times_s[1:][np.diff([bool(people) for people in take.people])].reshape(-1, 2)
    said_s = np.reshape([(stay.start_ns, stay.end_ns) for stay in stays], (-1, 2)) / 1e9
    is_whole = said_s.shape == true_s.shape
    arrivals_s, exits_s = np.abs(said_s - true_s).T.tolist() if is_whole else ([], [])
    errors = [abs(rate.breaths_per_minute - BREATHS_PER_MINUTE) for rate in summary.breathing]
    return {"whole": [is_whole], "arrivals": arrivals_s, "exits": exits_s, "rates": errors}


def stays(run: Run) -> Cells:
    nights = [night(seed) for seed in run.seeds(8, FIRST_SEED)]
    for column, name, unit in (
        ("just those two stays", "whole", "%"),
        ("arrival's error", "arrivals", "s"),
        ("exit's error", "exits", "s"),
        ("rate's error", "rates", "a minute"),
    ):
        better: Better = "higher" if name == "whole" else "lower"
        yield "a night", column, figure([each[name] for each in nights], unit, better)


TRIALS = (stays,)
