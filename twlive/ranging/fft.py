"""A radix-2 FFT over the rows of a block, in place, with the antenna pairs side by side.

Real and imaginary parts are separate float32 planes, and every inner loop is one contiguous run,
which LLVM vectorises for AVX2 and NEON alike. The rows come out in bit-reversed order.
"""

import numpy as np

from twlive.support.arrays import Complex1, Float3
from twlive.support.jit import inlined


class RowFft:
    """What `transform_rows` needs for `out[k] = Σ in[n] exp(sign j 2π k n / size)`."""

    def __init__(self, size: int, lanes: int, sign: int) -> None:
        room = np.empty(2 * size * lanes + 16, np.float32)
        first = -room.ctypes.data % 64 // 4  # A load that straddles two cache lines is slow.
        self.block = room[first : first - 16].reshape(2, size, lanes)
        """The input, and afterwards the output. Its `size` is a power of two."""
        self.rows = np.array([int(f"{k:0{size.bit_length() - 1}b}"[::-1], 2) for k in range(size)])
        """Where each `out[k]` is."""
        self.twiddles = np.exp(sign * 2j * np.pi * self.rows[::2] / size).astype(np.complex64)


@inlined
def transform_rows(block: Float3, twiddles: Complex1) -> None:
    planes, groups = block.reshape((2, block[0].size)), 1
    while groups <= len(twiddles):
        run = planes.shape[1] // (2 * groups)
        for group in range(groups):
            cos, sin = twiddles[group].real, twiddles[group].imag
            a_re, a_im = planes[0, 2 * group * run :], planes[1, 2 * group * run :]
            b_re, b_im = a_re[run:], a_im[run:]
            for n in range(run):
                re, im = cos * b_re[n] - sin * b_im[n], cos * b_im[n] + sin * b_re[n]
                own_re, own_im = a_re[n], a_im[n]
                a_re[n], a_im[n] = own_re + re, own_im + im
                b_re[n], b_im[n] = own_re - re, own_im - im
        groups *= 2
