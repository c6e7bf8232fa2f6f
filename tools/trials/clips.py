"""The clips of a simulated night with three trips out of bed: `python -m tools.trials.clips`."""

import tempfile
import time
from pathlib import Path

import typer
from threadpoolctl import threadpool_limits

from twlive.config.settings import Config
from twlive.files.take import open_take
from twlive.pipeline import Chain, process_all
from twlive.service.takes import open_tap
from twlive.simulation import Away, Lie, Person, Scene, Walk, simulate
from twlive.simulation.scenes import demo_scene

DOOR_M, BED_M = (-1.2, 3.0), (0.2, 1.8)
AWAY_S = 120.0
CONFIG = {
    "room": {"zones": {"bed": [(-0.6, 1.2), (1.4, 2.5)]}},
    "recording": {"on": ["arrival", "exit", "on_floor"]},
}


def main(hours: float = 0.4, rate_hz: float = 20.0, seed: int = 0) -> None:
    sleep = Away(AWAY_S), Walk(BED_M), Lie(hours * 900 - 1.5 * AWAY_S, 90.0), Walk(DOOR_M)
    sleeper = Person((DOOR_M,), speed_m_s=0.6, plan=(*sleep * 4, Away(10 * AWAY_S)))
    take = simulate(Scene((sleeper,), demo_scene().wall), 3600 * hours, rate_hz, seed=seed)
    config, cost_s, events = Config.model_validate(CONFIG), 0.0, 0
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        chain, tap = Chain(take.setup()), open_tap(folder, config)
        chain.use_room(config.room.room() if config.room else None)
        tap.write(chain.setup)
        for frame in take.frames():
            result, began_s = chain.process(frame), time.thread_time()
            tap.write(frame)
            tap.note(result)
            cost_s, events = cost_s + time.thread_time() - began_s, events + len(result.events)
        tap.close()
        clips = list(Path(folder).iterdir())
        found = sum(any(r.tracks for r in process_all(open_take(c).events())) for c in clips)
        megabytes = sum(clip.stat().st_size for clip in clips) / 1e6
    print(f"{events} events, {len(clips)} clips, {megabytes:.0f} MB; {found} replay with someone")
    print(f"A frame costs the daemon's thread {1e6 * cost_s / len(take):.0f} µs.")


if __name__ == "__main__":
    typer.run(main)
