"""How long the SDK may take before it counts as hung. It has no timeouts of its own."""

LONG_S = 30.0
FRAME_S = 2.5
"""The slowest sensors reported take 0.2 s a frame."""


class Patience:
    """The limit for a step whose true duration on a real board is not known.

    It is twice the slowest seen. A limit that is too short would lock the sensor out for good, so
    every `long_every`-th try in a run of timeouts gets `LONG_S`. Unless the duration `varies`,
    those long tries stop once the step has finished in time.
    """

    def __init__(self, unseen_s: float, varies: bool, long_every: int = 4) -> None:
        self._unseen_s, self._varies, self._long_every = unseen_s, varies, long_every
        self._slowest_s: float | None = None
        self._misses = 0

    @property
    def limit_s(self) -> float:
        is_long_turn = (self._misses + 1) % self._long_every == 0
        if is_long_turn and (self._varies or self._slowest_s is None):
            return max(LONG_S, 2 * (self._slowest_s or 0))
        return self._unseen_s if self._slowest_s is None else max(FRAME_S, 2 * self._slowest_s)

    def finished(self, took_s: float) -> None:
        self._slowest_s, self._misses = max(self._slowest_s or 0, took_s), 0

    def ran_out(self) -> None:
        self._misses += 1
