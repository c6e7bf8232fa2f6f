"""A radix-2 Stockham FFT over the rows of a block, with the antenna pairs side by side.

Real and imaginary parts are separate float32 planes, and every inner loop is one contiguous run,
which LLVM vectorises for AVX2 and NEON alike.
"""

import numpy as np

from twlive.support.arrays import Float2, Float3, Reals
from twlive.support.jit import kernel


def fft_twiddles(size: int, sign: int) -> Reals:
    """For `out[k] = Σ in[n] exp(sign j 2π k n / size)`, where `size` is a power of two."""
    angles = sign * 2 * np.pi * np.arange(size // 2) / size
    return np.stack([np.cos(angles), np.sin(angles)]).astype(np.float32)


def fft_rows(blocks: Reals, twiddles: Reals) -> Reals:
    """Transform the first of (2, 2, size × lanes) blocks. Both are overwritten; one is returned."""
    planes: Reals = blocks[_butterflies(blocks, twiddles)]
    return planes


@kernel
def _butterflies(blocks: Float3, twiddles: Float2) -> int:
    butterflies, passes = twiddles.shape[1], 0
    run = lanes = blocks.shape[2] // (2 * butterflies)
    while butterflies:
        source, target = blocks[passes % 2], blocks[1 - passes % 2]
        for i in range(butterflies):
            cos, sin = twiddles[0, i * run // lanes], twiddles[1, i * run // lanes]
            # Unsigned indices spare numba its check for negative ones, which stops vectorising.
            a, b = np.uint64(i * run), np.uint64((i + butterflies) * run)
            plus, minus = np.uint64(2 * i * run), np.uint64((2 * i + 1) * run)
            for part in range(2):
                for n in range(np.uint64(run)):
                    target[part, plus + n] = source[part, a + n] + source[part, b + n]
            for n in range(np.uint64(run)):
                re, im = source[0, a + n] - source[0, b + n], source[1, a + n] - source[1, b + n]
                target[0, minus + n] = cos * re - sin * im
                target[1, minus + n] = cos * im + sin * re
        run, butterflies, passes = 2 * run, butterflies // 2, passes + 1
    return passes % 2
