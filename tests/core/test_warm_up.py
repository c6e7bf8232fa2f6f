"""A kernel that is compiled in mid stream stalls a Pi for as long as systemd's watchdog allows."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

# Other tests compile whatever they like, so this needs a process of its own. A kernel gains a
# signature whether it is compiled or read from the cache, and also when it had none before.
PROGRAM = """
import gc
from numba.core.dispatcher import Dispatcher
from twlive.denoise.store import load_model
from twlive.pipeline import Chain
from twlive.simulation import Flaws, Hardware, simulate
from twlive.simulation.scenes import demo_scene

flawed = Hardware(sweep_s=0.08, schedule="tones", flaws=Flaws(dead_pairs=((1, 3),)))
takes = [simulate(demo_scene(), 10, 10, hardware) for hardware in (None, flawed)]
frames = [list(take.frames()) for take in takes]
frames[0][5].tones.flags.writeable = False  # as a recording's are
setups = [take.setup(background) for take in takes for background in (True, False)]
chains = [Chain(setup) for setup in setups]
chains[2].use_model(load_model("paper"))
kernels = [each for each in gc.get_objects() if isinstance(each, Dispatcher)]
warm = {kernel: len(kernel.signatures) for kernel in kernels}
for number, chain in enumerate(chains):
    for frame in frames[number // 2]:
        chain.process(frame)
print(*(kernel.__name__ for kernel, count in warm.items() if len(kernel.signatures) > count))
assert sum(warm.values()) > 5
"""


def test_no_frame_waits_for_a_kernel():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.strip() == ""
