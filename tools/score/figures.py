"""What a trial is given, and what it yields.

A trial is a function that is listed in the `TRIALS` of a module in `tools/trials`. It takes a
`Run`, and yields the cells of one table, each as its row's name, its column's name and a `Figure`.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from twlive.support.arrays import Reals
from twlive.training.scoring import FOUND_M

__all__ = ["FOUND_M", "Cells", "Figure", "Run", "figure"]

Better = Literal["higher", "lower", ""]
"""Empty for a figure that is only shown, such as a rival's."""
_SCALES = {"%": 100, "cm": 100}
_RESAMPLES = 500


class Run(NamedTuple):
    share: float = 1.0
    seed: int = 0
    has_rivals: bool = False
    """A rival's figures do not change, so it is run only when figures are to be stored."""

    def seeds(self, count: int, first: int = 0) -> range:
        """Of this run's share of `count` takes. An interval needs at least two."""
        first += self.seed
        return range(first, first + max(round(count * self.share), 2))


class Figure(NamedTuple):
    value: float
    interval: float
    """Half the width of the 95 % interval."""
    unit: str
    better: Better
    takes: int

    def __str__(self) -> str:
        size = max(abs(self.value), self.interval)
        places = 0 if size >= 100 else 1 if size >= 1 or self.unit == "%" or not size else 3
        interval = f"±{self.interval:.{places}f}" if round(self.interval, places) else ""
        return " ".join(filter(None, (f"{self.value:.{places}f}", interval, self.unit)))

    def is_worse_than(self, stored: "Figure") -> bool:
        """Beyond the interval of their difference. A figure that has become NaN is worse."""
        gain = (self.value - stored.value) * (1 if self.better == "higher" else -1)
        is_as_good = gain >= -np.hypot(self.interval, stored.interval)
        return bool(self.better and not is_as_good and not np.isnan(stored.value))


Cells = Iterator[tuple[str, str, Figure]]


def figure(
    takes: Iterable[ArrayLike],
    unit: str = "",
    better: Better = "",
    statistic: Callable[[Reals], ArrayLike] = np.mean,
) -> Figure:
    """The `statistic` of all takes' outcomes together. Each take has one outcome, many or none.

    Outcomes for "%" are shares, and those for "cm" are metres. The outcomes of one take are not
    independent, so the interval comes from resampling whole takes.
    """
    outcomes = [np.ravel(take).astype(float) * _SCALES.get(unit, 1) for take in takes]
    outcomes = [own for own in outcomes if len(own)]
    if not outcomes:
        return Figure(np.nan, 0.0, unit, better, 0)
    draws = np.random.default_rng(0).integers(len(outcomes), size=(_RESAMPLES, len(outcomes)))
    resampled = [statistic(np.concatenate([outcomes[take] for take in draw])) for draw in draws]
    low, high = np.percentile(np.array(resampled), (2.5, 97.5), method="nearest")
    value, interval = statistic(np.concatenate(outcomes)), (high - low) / 2 if high > low else 0.0
    return Figure(float(f"{value:.4g}"), float(f"{interval:.4g}"), unit, better, len(outcomes))
