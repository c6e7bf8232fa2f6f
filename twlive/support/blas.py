"""Matrix products on one thread. More only spin on ours, and their rounding would differ."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache

from threadpoolctl import ThreadpoolController

_libraries = cache(ThreadpoolController)


def one_thread() -> AbstractContextManager[object]:
    """Setting the limit costs 3 % of the chain's time, so it is left alone where it holds."""
    has_more = any(each.num_threads > 1 for each in _libraries().lib_controllers)
    return _libraries().limit(limits=1) if has_more else nullcontext()
