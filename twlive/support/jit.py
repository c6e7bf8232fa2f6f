"""How every numba kernel is compiled, and kept on disk for the next start.

numba's own cache has two faults for a daemon. It raises on a damaged or unwritable file, which a
power cut or a full card leaves. And it renews a kernel only when that kernel's own file changes,
although the constants and kernels that it uses from other files are compiled into it.
"""

import hashlib
import importlib
import logging
import pickle
import sys
from collections.abc import Callable, Iterator
from functools import cache
from types import CodeType, FunctionType, ModuleType
from typing import Any, ParamSpec, TypeVar, cast

import numba
import numpy as np
from numba.core import caching, serialize

P = ParamSpec("P")
R = TypeVar("R")

log = logging.getLogger(__name__)

# Enough freedom for LLVM to vectorise sums, without the licence to assume that NaN never occurs.
_FASTMATH = ("reassoc", "contract", "arcp", "nsz", "afn")
# Inlining lets LLVM see a caller's constant shapes, and drop the counting of references.
_OPTIONS = {"nogil": True, "forceinline": True, "error_model": "numpy"}


def _load_numba_without_blas() -> None:
    """numba imports SciPy's BLAS just to see that it is there. That takes 12 MB of a Pi's memory,
    and no kernel uses it. Other code that does still gets it when it asks."""
    blas = "scipy.linalg.cython_blas"
    if "scipy.linalg" not in sys.modules:
        sys.modules[blas] = None  # type: ignore[assignment]  # makes its import fail
        try:
            importlib.import_module("numba.np.arraymath")
        finally:
            del sys.modules[blas]


_load_numba_without_blas()


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile on first call, cache on disk where that is possible, and run without the GIL."""
    compiled = numba.njit(fastmath=set(_FASTMATH), **_OPTIONS)(function)
    try:
        compiled._cache = _Cache(function)  # where `cache=True` would put numba's own
    except RuntimeError:  # numba found no folder to write to
        _say_that_starts_will_be_slow()
    return cast(Callable[P, R], compiled)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFile(function, self.cache_path, self._impl.filename_base, stamp)

    def save_overload(self, signature: object, compiled: object) -> None:
        try:
            super().save_overload(signature, compiled)
        except OSError:
            _say_that_starts_will_be_slow()


class _CheckedFile(caching.IndexDataCacheFile):  # type: ignore[misc]
    """Each entry carries a digest of itself and of its sources. One that fails counts as absent.

    The digest comes first because LLVM, given damaged machine code, aborts the process.
    """

    def __init__(self, function: Callable[..., object], *place: object) -> None:
        super().__init__(*place)
        self._function = function

    def save(self, key: object, compiled: object) -> None:
        entry = serialize.dumps((key, compiled))
        super().save(key, (self._digest(entry), entry))

    def load(self, key: object) -> object:
        try:
            digest, entry = super().load(key)
            if digest != self._digest(entry):
                return None
            saved_key, compiled = pickle.loads(entry)
        except Exception:  # damaged bytes can make pickle raise anything
            return None
        # Two processes that compile at once may give one file name to two signatures.
        return compiled if saved_key == key else None

    def _load_index(self) -> dict[object, str]:
        try:
            index = super()._load_index()
            return {key: name for key, name in index.items() if self._is_data_name(name)}
        except Exception:
            return {}

    def _is_data_name(self, name: str) -> bool:
        return bool(name == self._data_name(int(name.split(".")[-2])))

    def _digest(self, entry: bytes) -> bytes:
        sources = b"".join(_ingredients((_FASTMATH, str(_OPTIONS), self._function), set()))
        return hashlib.sha256(sources + entry).digest()


def _ingredients(value: Any, seen: set[FunctionType]) -> Iterator[bytes]:
    """All that numba compiles into a kernel which uses `value`: code, constants and tables."""
    value = getattr(value, "py_func", value)
    if isinstance(value, FunctionType):
        if value not in seen and not value.__module__.startswith(("numpy", "numba")):
            seen.add(value)
            yield from _ingredients((value.__code__, value.__defaults__, *_globals(value)), seen)
    elif isinstance(value, CodeType):
        yield value.co_code
        yield from _ingredients((value.co_names, value.co_consts), seen)
    elif isinstance(value, tuple):
        for item in value:
            yield from _ingredients(item, seen)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}".encode() + value.tobytes()
    elif isinstance(value, type):
        yield f"{value}{getattr(value, '_fields', '')};".encode()
    elif isinstance(value, int | float | complex | str | np.generic):
        yield f"{value!r};".encode()


def _globals(function: FunctionType) -> Iterator[object]:
    """What each name in `function` means in its module, or in a module that it names."""
    names = list(_names(function.__code__))
    for value in map(function.__globals__.get, names):
        if not isinstance(value, ModuleType):
            yield value
        elif value is not np:
            yield from map(vars(value).get, names)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


@cache
def _say_that_starts_will_be_slow() -> None:
    log.warning(
        "compiled kernels cannot be saved, so every start will be slow. "
        "Set NUMBA_CACHE_DIR to a folder that this user can write to, and that has room."
    )
