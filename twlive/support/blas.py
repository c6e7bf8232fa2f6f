"""Matrix products on one thread. More only spin on ours, and their rounding would differ."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial

from threadpoolctl import ThreadpoolController

_libraries = cache(ThreadpoolController)


def thread_limiter() -> Callable[[], AbstractContextManager[object]]:
    """Each call of it limits one block. That takes 3 % of the chain's time, so where the limit
    already holds, it does nothing."""
    has_more = any(each.num_threads > 1 for each in _libraries().lib_controllers)
    return partial(_libraries().limit, limits=1) if has_more else nullcontext
