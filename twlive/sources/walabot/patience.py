"""How long the SDK may take before it counts as hung. It has no timeouts of its own."""

LONG_S = 30.0
FRAME_S = 2.5
"""The slowest sensors reported take 0.2 s a frame."""
FIRST_CONNECT_S = 15.0
IDLE_S = 3.0
"""How long a worker that is connecting may do nothing at all. A new one then starts within 5 s."""
_WORK_S = 0.015
"""Processor time that shows work: two kernel ticks, since an idle process may be charged one."""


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


class ConnectionWatch:
    """Tells a slow connection from a hung one: the slow one keeps the processor at work."""

    def __init__(self) -> None:
        # A board that has just been plugged in may take longer to connect than a warm one.
        self._whole = Patience(FIRST_CONNECT_S, varies=True)
        self._idle = Patience(IDLE_S, varies=True, long_every=8)
        self.begin(0.0)

    def begin(self, now_s: float) -> None:
        self._begun_s = self._worked_s = now_s
        self._processor_s = self._longest_idle_s = 0.0

    def deadline_s(self, now_s: float, processor_s: float) -> float:
        """When to give up, given the processor time that the worker has used by now."""
        if processor_s - self._processor_s > _WORK_S:
            self._note_work(now_s)
            self._processor_s = processor_s
        return min(self._begun_s + self._whole.limit_s, self._worked_s + self._idle.limit_s)

    def finished(self, now_s: float) -> None:
        self._note_work(now_s)
        self._whole.finished(now_s - self._begun_s)
        self._idle.finished(self._longest_idle_s)

    def ran_out(self) -> None:
        self._whole.ran_out()
        self._idle.ran_out()

    def _note_work(self, now_s: float) -> None:
        self._longest_idle_s = max(self._longest_idle_s, now_s - self._worked_s)
        self._worked_s = now_s
