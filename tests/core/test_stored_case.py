"""A stored input and its outputs tie each built-in network to the features that it was trained on.

If this fails, the features have changed, and so has the meaning of every stored model. Only after
the models are rebuilt may the case be written again: `python -m tests.core.test_stored_case`.
"""

from pathlib import Path

import numpy as np
import pytest

from tests.core.reference import Board, bumpy_wall, echoes, stick_figure
from tests.core.test_denoiser import SENSOR
from twlive.calibration.state import Calibration
from twlive.denoise.chips import GATED, WEIGHTS, new_chips
from twlive.denoise.denoiser import Denoiser
from twlive.denoise.ghosts import ghost_features
from twlive.denoise.store import BUILT_IN, load_model
from twlive.imaging.cube import Cube
from twlive.imaging.picture import form_picture
from twlive.pipeline import Chain, Setup
from twlive.sensor.frame import Frame

CASE = Path(__file__).with_name("stored_case.npz")
FRAMES = 4


def outputs(inputs):
    """Each network's, at the end of a take of two walkers."""
    shipped, paper = map(load_model, BUILT_IN)
    denoiser, networks = Denoiser(shipped), shipped.correction
    for frame in range(FRAMES):
        cube = Cube(*(inputs[f"{frame} {field}"][()] for field in Cube._fields))
        picture = form_picture(cube, shipped.imaging)
        view = denoiser.observe(picture, picture, frame * 200_000_000)
    values = np.array([chip.values for chip in new_chips(view)])
    return {
        "gate": networks.gate(values[:, GATED]),
        "trust": networks.trust(values[:, GATED]),
        "chip": networks.network(values * WEIGHTS),
        "ghost": networks.ghost(ghost_features(view)),
        "plain": paper.correction.correct(view)[0] / picture.image.max(),
    }


@pytest.mark.parametrize("network", ["gate", "trust", "chip", "ghost", "plain"])
def test_each_network_gives_its_stored_output(network):
    case = np.load(CASE)
    assert case["models"].tolist() == [load_model(name).id for name in BUILT_IN]
    np.testing.assert_allclose(outputs(case)[network], case[network], atol=0.01)


if __name__ == "__main__":
    rng, board, inputs = np.random.default_rng(0), Board(), {}
    wall, people = bumpy_wall(rng, 0.6, 0.05, 0.2), [stick_figure(rng, x, 2 + x) for x in (-0.6, 1)]
    chain = Chain(Setup(SENSOR, Calibration(board.tones(frames=20))))
    for frame in range(FRAMES):
        echo = sum(echoes(points + 0.05 * frame, sizes, wall) for points, sizes in people)
        cube = chain.run(Frame(frame, 0, frame * 10**10, board.tones(echo))).raw.cube
        inputs |= {f"{frame} {field}": np.array(value) for field, value in cube._asdict().items()}
    np.savez(CASE, models=[load_model(name).id for name in BUILT_IN], **inputs, **outputs(inputs))
