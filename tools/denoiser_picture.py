"""Draw the README's person behind hollow block: `python -m tools.denoiser_picture`.

It is the frame of median gain among the test suite's still people, so it is typical and not chosen.
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from twlive.denoise.store import load_model
from twlive.training.examples import with_target
from twlive.training.metrics import to_peak
from twlive.training.scoring import INPUT, Trial
from twlive.training.suite import Case, suite_examples

SITES = range(60)
OUTPUT = Path("docs/images/denoiser.png")


def main() -> None:
    model = load_model("shipped")
    examples = suite_examples(Case("hollow-block", "still"), "test", SITES)
    trial = Trial({"clean": model}, with_target(examples, model.imaging), model.imaging)
    errors = trial.errors()
    before, after = errors[INPUT], errors["clean"]
    median = np.argsort(1 - after / before)[len(before) // 2]
    panels = {
        f"raw: error {before[median]:.2f}": trial.answers[INPUT],
        f"clean: error {after[median]:.2f}": trial.answers["clean"],
        "with no wall": trial.truth,
    }
    figure = Figure(figsize=(8, 3.4), layout="constrained")
    figure.suptitle("Someone still behind hollow block: the simulated frame of median gain")
    row = figure.subplots(1, 3, sharey=True)
    for axes, (title, images) in zip(row, panels.items(), strict=True):
        shown = to_peak(images[median])
        extent = -92.5, 92.5, -91, 91
        axes.imshow(shown, "inferno", vmin=0, vmax=1, extent=extent, interpolation="bicubic")
        axes.set(title=title, xlim=(-60, 60), ylim=(-60, 60), xlabel="azimuth, degrees")
    row[0].set_ylabel("elevation, degrees")
    figure.savefig(OUTPUT, dpi=100)


if __name__ == "__main__":
    main()
