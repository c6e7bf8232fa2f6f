"""A kernel that is compiled in mid stream stalls a Pi for as long as systemd's watchdog allows."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

# Other tests compile whatever they like, so this needs a process of its own.
PROGRAM = """
import gc
from numba.core.dispatcher import Dispatcher
from twlive.pipeline import Pipeline
from twlive.simulation import simulate
from twlive.simulation.scenes import demo_scene

take = simulate(demo_scene(), seconds=30, rate_hz=10)
frames = list(take.frames())
pipelines = [Pipeline(take.setup(background)) for background in (True, False)]
kernels = [each for each in gc.get_objects() if isinstance(each, Dispatcher)]
# One with no signature yet is called only from other kernels, which have it compiled in.
warm = {kernel: len(kernel.signatures) for kernel in kernels if kernel.signatures}
for pipeline in pipelines:
    for frame in frames:
        pipeline.process(frame)
assert len(warm) > 20
print(*(kernel.__name__ for kernel, count in warm.items() if len(kernel.signatures) > count))
"""


def test_no_frame_needs_a_kernel_for_new_types():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.strip() == ""
