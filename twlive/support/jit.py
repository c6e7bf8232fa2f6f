"""How every numba kernel is compiled.

Within a frame, even a small NumPy call takes 2 to 4 µs, so a step of a dozen calls costs 3 % of the
frame and is worth a kernel. But compiling is what makes a first start slow, and numba compiles each
NumPy function that a kernel calls. So kernels are plain loops over their callers' arrays.
"""

import gc
import importlib
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast, get_args

import numba
from numba.core import cgutils
from numba.core.sigutils import normalize_signature
from numba.extending import intrinsic

from twlive.support import kernel_cache

P = ParamSpec("P")
R = TypeVar("R")

_OPTIONS = {
    # Enough freedom for LLVM to vectorise sums, but no licence to assume that NaN never occurs.
    "fastmath": {"reassoc", "contract", "arcp", "nsz", "afn"},
    "error_model": "numpy",
    "forceinline": True,
    "no_cfunc_wrapper": True,
    "no_rewrites": True,
}
_SCALARS = {float: "float64", int: "int64", bool: "boolean", complex: "complex128"}

_waiting: list[tuple[Any, str]] = []
"""Kernels whose annotations give their exact types, until `compile_kernels` has seen to them."""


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
    """Compiled at its first call or by `compile_kernels`, cached, and run without the GIL.

    One with exact types can make no array but `scratch`, and can return none.
    """
    hints = [hint for name, hint in function.__annotations__.items() if name != "return"]
    types = [_SCALARS.get(hint) or (None, *get_args(hint))[-1] for hint in hints]
    is_exact = bool(types) and all(isinstance(name, str) for name in types)
    # Counting references to rows of arrays took a tenth of the chain's time.
    options = _OPTIONS | {"nogil": True, "_nrt": not is_exact}
    compiled = numba.njit(**options)(function)
    if folder := kernel_cache.folder_for(function.__module__):
        # numba reads its setting as a function is decorated, so a user's kernels keep theirs.
        setting, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        with suppress(RuntimeError):
            cached = numba.njit(cache=True, **options)(function)
            # On a full disk numba turns to a folder of its own, which nothing here has checked.
            compiled = cached if Path(cached.stats.cache_path).is_relative_to(folder) else compiled
        numba.config.CACHE_DIR = setting
    if is_exact:
        _waiting.append((compiled, f"({', '.join(map(str, types))},)"))
    return cast(Callable[P, R], compiled)


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    """A part of a kernel. It compiles in half the time, since Python cannot call it."""
    return cast(
        Callable[P, R], numba.njit(no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function)
    )


def _scratch(_: Any, shape: Any, dtype: Any) -> Any:
    """`np.zeros(shape, dtype)` on the stack, for a few kB that last until the function returns."""
    kind = numba.types.Array(dtype.instance_type, getattr(shape, "count", 1), "C")

    def build(context: Any, builder: Any, _: Any, given: Any) -> Any:
        sizes = cgutils.unpack_tuple(builder, given[0]) if kind.ndim > 1 else [given[0]]
        item = context.get_data_type(kind.dtype)
        steps = [cgutils.intp_t(context.get_abi_sizeof(item))]
        for size in reversed(sizes):
            steps.insert(0, builder.mul(steps[0], size))
        data, array = builder.alloca(cgutils.int8_t, steps[0]), context.make_array(kind)
        data.align, made = 64, array(context, builder)
        cgutils.memset(builder, data, steps[0], 0)
        data = builder.bitcast(data, item.as_pointer())
        layout = {"shape": sizes, "strides": steps[1:], "itemsize": steps[-1], "meminfo": None}
        return context.populate_array(made, data=data, **layout)._getvalue()

    return kind(shape, dtype), build


scratch: Callable[[int | tuple[int, ...], type], Any] = intrinsic(_scratch)


def compile_kernels() -> None:
    """Every kernel that has exact types (see `arrays`), so that no frame waits for the compiler."""
    if not _waiting:
        return
    # numba makes so many objects that collecting them as it goes would add a tenth to its time.
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)
    for compiled, signature in list(_waiting):
        try:
            # The cache's key is the signature as given, and a call gives a tuple of types.
            compiled.compile(normalize_signature(signature)[0])
        except OSError:  # It is compiled, but the disk had no room for it.
            kernel_cache.say_that_starts_will_be_slow()
    gc.set_threshold(*thresholds)
    _waiting.clear()
    kernel_cache.seal()
