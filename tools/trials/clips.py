"""The clips of simulated nights, each with one trip out of bed, and with the sleep cut short."""

import tempfile
from pathlib import Path

from tools.score.figures import Cells, Run, figure
from twlive.config.settings import Config
from twlive.files.take import open_take
from twlive.pipeline import Chain, process_all
from twlive.service.takes import open_tap
from twlive.simulation import Away, Lie, Person, Scene, Walk, simulate
from twlive.simulation.scenes import demo_scene

DOOR_M, BED_M = (-1.2, 3.0), (0.2, 1.8)
AWAY_S, ASLEEP_S, RATE_HZ = 60.0, 90.0, 5
CONFIG = {
    "room": {"zones": {"bed": [(-0.6, 1.2), (1.4, 2.5)]}},
    "recording": {"on": ["arrival", "exit", "on_floor"]},
}


def clips_of_a_night(seed: int) -> list[bool]:
    """For each clip, whether it replays with someone in it."""
    sleep = Away(AWAY_S), Walk(BED_M), Lie(ASLEEP_S, 90.0), Walk(DOOR_M)
    sleeper = Person((DOOR_M,), speed_m_s=0.6, plan=(*sleep * 2, Away(10 * AWAY_S)))
    seconds = 3 * AWAY_S + 2 * ASLEEP_S
    take = simulate(Scene((sleeper,), demo_scene().wall), seconds, RATE_HZ, seed=seed)
    config = Config.model_validate(CONFIG)
    with tempfile.TemporaryDirectory() as folder:
        chain, tap = Chain(take.setup()), open_tap(folder, config)
        chain.use_room(config.room.room() if config.room else None)
        tap.write(chain.setup)
        for frame in take.frames():
            tap.write(frame)
            tap.note(chain.process(frame))
        tap.close()
        replays = (process_all(open_take(clip).events()) for clip in Path(folder).iterdir())
        return [any(result.tracks for result in replay) for replay in replays]


def nights(run: Run) -> Cells:
    found = [clips_of_a_night(seed) for seed in run.seeds(4)]
    yield "a night", "clips", figure(map(len, found))
    yield "a night", "that replay with someone", figure(found, "%", "higher")


TRIALS = (nights,)
