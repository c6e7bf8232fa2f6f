"""Draw docs/images/breathing.png: `python -m tools.breathing_picture`."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from twlive.pipeline import Chain
from twlive.simulation import (
    SITTING,
    Breathing,
    Fan,
    Flaws,
    Hardware,
    Person,
    Room,
    Scene,
    random_wall,
    simulate,
)
from twlive.simulation.hardware import SWEEP_S

PICTURE = Path(__file__).parents[1] / "docs/images/breathing.png"
SECONDS = 75


def main() -> None:
    sitter = Person(((-0.4, 2.5),), pose=SITTING, breathing=Breathing(14.0, 0.006))
    room = Room((Fan((1.3, -0.2, 3.2)),), multipath_db=-10)
    board = Hardware(sweep_s=SWEEP_S, flaws=Flaws(flutter_db=-40))
    take = simulate(Scene((sitter,), random_wall("brick"), room), SECONDS, hardware=board)
    pipeline = Chain(take.setup(background=False))
    found = [pipeline.process(frame).tracks for frame in take.frames()]
    # NumPy turns None into NaN, which leaves a gap in a line.
    chest_mm = np.array([tracks[0].chest_mm if tracks else None for tracks in found], float)
    rate = np.array([tracks[0].breaths_per_minute if tracks else None for tracks in found], float)
    true_mm = 1000 * sitter.breathing.chest_m(take.times_s, sitter.build.seed)

    figure = Figure(figsize=(9, 4.2), layout="constrained")
    trace, rates = figure.subplots(2, sharex=True, height_ratios=(2, 1))
    trace.plot(take.times_s, true_mm - true_mm.mean(), color="0.7", label="simulated chest")
    trace.plot(take.times_s, chest_mm, linewidth=1, label="twlive")
    trace.set(ylabel="chest (mm)", ylim=(-9, 10))
    trace.set_title("Simulated: seated 2.5 m away behind brick, beside a fan, with no background")
    trace.legend(loc="upper left", ncols=2, frameon=False)
    rates.plot(take.times_s, [people[0].breaths_per_minute for people in take.people], color="0.7")
    rates.plot(take.times_s, rate)
    rates.set(xlabel="time (s)", ylabel="per minute", xlim=(0, SECONDS), ylim=(10, 18))
    for axes in (trace, rates):
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(PICTURE, dpi=100, bbox_inches="tight")


if __name__ == "__main__":
    main()
