"""How large a run is."""

from dataclasses import dataclass, field

from twlive.paper.published import FRAME_COUNTS, TRAINING_PERCENTS
from twlive.simulation.fdtd.room import Domain

HEADLINE_FRAMES = 10
"""Where the paper's tables II and III peak. It gives no count for table IV, which uses this too."""


@dataclass(frozen=True)
class RunSize:
    prefix: str = ""
    """Of the files written, so that a quick run never replaces a full one."""
    domain: Domain = field(default_factory=Domain)
    walkers: int = 10
    wall_samples: int = 5
    """Stochastic walls for each walker and aspect."""
    frame_counts: tuple[int, ...] = FRAME_COUNTS
    takes: int = 75
    """For each of table VI's four people."""
    training_percents: tuple[int, ...] = TRAINING_PERCENTS
    hidden_counts: tuple[int, ...] = (100, 300, 500, 1000, 1500)
    iterations: int = 60


FULL = RunSize()
QUICK = RunSize(
    "quick-",
    Domain(half_width_m=0.64, near_m=0.456, far_m=3.6),
    walkers=3,
    frame_counts=(1, HEADLINE_FRAMES),
    takes=20,
    training_percents=(20, 80),
    hidden_counts=(100, 500, 1500),
    iterations=10,
)
