"""Whether a site model is worth keeping, with each take scored by a fit that left it out."""

import numpy as np

from twlive.denoise.model import Model
from twlive.training.evaluation import MODEL, SHIPPED
from twlive.training.metrics import estimates
from twlive.training.report import markdown_table
from twlive.training.scoring import INPUT, Rivals, Trial
from twlive.training.site import WORTHWHILE, SiteFit

_MILD_NMSE = 0.05
"""A wall that adds less than this to the floor leaves too little for a site model to learn."""


class Verdict:
    def __init__(self, fit: SiteFit, shipped: Model) -> None:
        """`shipped` has no correction where the shipped one does not fit the files."""
        self._has_site_part, imaging = bool(fit.model.site), fit.model.imaging
        models = {SHIPPED: shipped}
        trials = [
            Trial(models | {MODEL: model}, test, imaging, Rivals(training, imaging))
            for model, training, test in fit.folds
        ]
        takes, parts = np.concatenate([t.takes for t in trials]), [t.errors() for t in trials]
        self.errors = estimates([p | {"gain": p[SHIPPED] - p[MODEL]} for p in parts], takes)
        self._gain = self.errors.pop("gain")
        self._takes = len(set(takes))

    def table(self) -> str:
        names = {INPUT: "before", MODEL: "after"}
        heading = f"NMSE on {self._takes} poses or stretches, each held out (± is a 95 % interval)"
        rows = [[names.get(name, name), str(error)] for name, error in self.errors.items()]
        return markdown_table([["answer", heading], *rows])

    def objection(self) -> str | None:
        """Why the model should not be written, if it should not."""
        before, shipped, after = (self.errors[name].mean for name in (INPUT, SHIPPED, MODEL))
        if self._has_site_part and after < WORTHWHILE * min(before, shipped):
            return None
        outcome = (
            f"the model does not beat the shipped one (NMSE {before:.4f} before, {shipped:.4f} "
            f"shipped, {after:.4f} after), so it was not written."
        )
        floor = self.errors["floor"].mean if "floor" in self.errors else 0.0
        if min(before, shipped) - floor < _MILD_NMSE:
            return f"{outcome} The wall is too mild to gain more. Keep the shipped model."
        return (
            f"{outcome} The wall does distort, but these files are too little data to learn it. "
            "Record many more places and people, move the sensor closer to the wall, and check "
            "that both files are of the same scenes."
        )

    def gain(self) -> str:
        shipped = self.errors[SHIPPED].mean
        text = f"NMSE {self._gain.mean / shipped:.0%} lower than the shipped model's"
        spread = self._gain.interval or 0.0
        low, high = ((self._gain.mean + side * spread) / shipped for side in (-1, 1))
        doubt = ", so more poses are needed to be sure of any gain" if low <= 0 else ""
        return f"{text} (95 % interval: {low:.0%} to {min(high, 1):.0%}{doubt})"
