"""A simulated night, from the radar to the history: `python -m tools.trials.night`."""

import time
from datetime import UTC

import typer
from threadpoolctl import threadpool_limits

from twlive.cli.history_report import print_report
from twlive.pipeline import Chain
from twlive.room.history.minutes import Diary
from twlive.room.history.store import writing
from twlive.room.history.summary import Summary
from twlive.simulation.bodies import Person
from twlive.simulation.motion import Away, Breathing, Lie, Walk
from twlive.simulation.scenes import Scene, demo_scene
from twlive.simulation.take import simulate

DOOR_M, BED_M = (-1.2, 3.0), (0.2, 1.8)
EMPTY_S = 90.0


def main(hours: float = 8.0, rate_hz: float = 2.0, seed: int = 0) -> None:
    """Behind planks, someone goes to bed, leaves the room once, and gets up."""
    sleep = Walk(BED_M), Lie(hours * 1800 - 1.5 * EMPTY_S - 15, heading_deg=90.0), Walk(DOOR_M)
    plan = Away(EMPTY_S), *sleep, Away(EMPTY_S), *sleep, Away(10 * EMPTY_S)
    sleeper = Person((DOOR_M,), speed_m_s=0.6, breathing=Breathing(13.0), plan=plan)
    take = simulate(Scene((sleeper,), demo_scene().wall), 3600 * hours, rate_hz, seed=seed)
    chain, diary, began_s = Chain(take.setup()), Diary(), time.process_time()
    true_s, was_there = [], False
    with threadpool_limits(1):
        for frame, people in take:
            diary.add(chain.process(frame))
            if bool(people) != was_there:
                true_s.append(frame.mono_ns / 1e9)
            was_there = bool(people)
    with writing(None) as store:
        store.write(diary.news())
        extent_ns = store.extent_ns()
        assert extent_ns
        summary = Summary(store.read(*extent_ns), *extent_ns)
    print_report(summary, "A simulated night", UTC)
    stays = [span for span in summary.spans[None] if span.occupancy == "occupied"]
    print(f"\n{len(stays)} stays are reported, of {len(true_s) // 2}. The true rate is 13.")
    for number, at_s in enumerate(true_s if stays else ()):
        told_s = [(stay.end_ns if number % 2 else stay.start_ns) / 1e9 for stay in stays]
        late_s = min((each - at_s for each in told_s), key=abs)
        print(f"The {'exit' if number % 2 else 'arrival'} at {at_s:.0f} s is {late_s:+.1f} s off.")
    print(f"{len(take)} frames took {time.process_time() - began_s:.0f} s of CPU.")


if __name__ == "__main__":
    typer.run(main)
