"""Array types. An alias names the common shapes, and docstrings give the others."""

from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Reals: TypeAlias = NDArray[np.floating[Any]]
Complexes: TypeAlias = NDArray[np.complexfloating[Any, Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

PairsByTones: TypeAlias = Complexes
"""(pairs, tones) complex64, in the order of the stream's description."""
BinsByElements: TypeAlias = Complexes
"""(range bins, array elements) complex64."""
BinReals: TypeAlias = Reals
"""(range bins,)"""

# A kernel's arguments: contiguous, with so many axes, and of exactly the type that numba is told.
Float1: TypeAlias = Annotated[Reals, "float32[::1]"]
Float2: TypeAlias = Annotated[Reals, "float32[:, ::1]"]
Float3: TypeAlias = Annotated[Reals, "float32[:, :, ::1]"]
Double1: TypeAlias = Annotated[Reals, "float64[::1]"]
Double2: TypeAlias = Annotated[Reals, "float64[:, ::1]"]
Complex1: TypeAlias = Annotated[Complexes, "complex64[::1]"]
Complex2: TypeAlias = Annotated[Complexes, "complex64[:, ::1]"]
Complex3: TypeAlias = Annotated[Complexes, "complex64[:, :, ::1]"]
Int1: TypeAlias = Annotated[Ints, "int64[::1]"]
Int2: TypeAlias = Annotated[Ints, "int64[:, ::1]"]
Bool1: TypeAlias = Annotated[Bools, "boolean[::1]"]
