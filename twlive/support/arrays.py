"""Array types. An alias names the common shapes, and docstrings give the others."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Reals: TypeAlias = NDArray[np.floating[Any]]
Complexes: TypeAlias = NDArray[np.complexfloating[Any, Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

PairsByTones: TypeAlias = Complexes
"""(pairs, tones) complex64, in the order of the stream's description."""
GatesByElements: TypeAlias = Complexes
"""(range gates, array elements) complex64."""
GateReals: TypeAlias = Reals
"""(range gates,)"""
