"""The networks of `twlive.people.network` in PyTorch, over many scans at once."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from twlive.people.network import DILATIONS, Weights

Layers = dict[str, Tensor]


def first_weights(name: str, features: int, channels: int, outputs: int) -> Weights:
    """At random. The gates begin with memories of from one scan to two minutes."""
    shapes = {"widen": (features, 2 * channels), "narrow": (2 * channels, channels)}
    for block, (down, _) in enumerate(DILATIONS[name]):
        shapes[f"convolve{block}"] = (9 if down else 3) * channels, channels
        kinds = ("gate", "value", "scene")[: 2 + block % 2]
        shapes |= {f"{kind}{block}": (channels, channels) for kind in kinds}
    shapes |= {"head": (channels, 2 * channels), "skip": (features, 2 * channels)}
    shapes["answer"] = 2 * channels, outputs
    rng, weights = np.random.default_rng(0), {}
    for key, (inputs, size) in shapes.items():
        weights[key] = rng.uniform(-1, 1, (inputs, size)) / inputs**0.5
        remembers = key.startswith("gate") and name != "breathing"
        weights[f"{key}.bias"] = remembers * rng.permutation(np.linspace(-5.5, 3, size))
    return {key: value.astype(np.float32) for key, value in weights.items()}


def forward(name: str, layers: Layers, maps: Tensor, memories: dict[int, Tensor]) -> Tensor:
    """From (scans, takes, rows, columns, features) to the same with outputs.

    The gates do not read the memories, so all else is done for every scan at once. `memories`
    holds each block's at the start, and is left with those at the end.
    """

    def layer(key: str, inputs: Tensor) -> Tensor:
        return functional.linear(inputs, layers[key].T, layers[f"{key}.bias"])

    x = layer("narrow", layer("widen", maps).relu_())
    channels = x.shape[-1]
    for block, (down, along) in enumerate(DILATIONS[name]):
        kernel = layers[f"convolve{block}"].view(-1, 3, channels, channels).permute(3, 2, 0, 1)
        bias, image = layers[f"convolve{block}.bias"], x.flatten(0, 1).permute(0, 3, 1, 2)
        # oneDNN's bfloat16 gradient of a dilated kernel can be NaN unless channels come in 16s.
        spare = 0, 0, 0, 0, 0, -channels % 16
        padded = functional.pad(x, spare[-2:]).flatten(0, 1).permute(0, 3, 1, 2)
        kernel = functional.pad(kernel, spare)
        y = functional.conv2d(padded, kernel, bias, 1, (down, along), (down or 1, along))
        y = y.permute(0, 2, 3, 1).reshape(x.shape)
        if block % 2:
            greatest = functional.max_pool2d(image, image.shape[2:])
            y = y + layer(f"scene{block}", greatest.view(*x.shape[:2], 1, 1, channels))
        y = y.relu()
        gate, value = layer(f"gate{block}", y).sigmoid_(), layer(f"value{block}", y)
        memory = memories.setdefault(block, torch.zeros(x.shape[1:]))
        x = x + _RunningMean.apply(gate, value, memory)
    return layer("answer", (layer("head", x) + layer("skip", maps)).relu_()).float()


class _RunningMean(torch.autograd.Function):  # type: ignore[misc]
    """h ← h + gate (value − h), along the first axis. `memory` is h, and is updated in place. It
    has single precision, since a nearly shut gate moves it by less than bfloat16 can show."""

    @staticmethod
    def forward(ctx: torch.autograd.function.FunctionCtx, *inputs: Tensor) -> Tensor:
        gates, values, memory = inputs
        means, steps = torch.empty_like(values), torch.empty_like(values)
        for gate, value, mean, step in zip(gates, values, means, steps, strict=True):
            step.copy_(change := value.float().sub(memory))
            mean.copy_(memory.addcmul_(gate.float(), change))
        ctx.save_for_backward(gates, steps)
        return means

    @staticmethod
    def backward(
        ctx: torch.autograd.function.FunctionCtx, *slopes: Tensor
    ) -> tuple[Tensor | None, ...]:
        gates, steps = ctx.saved_tensors
        totals, total = torch.empty_like(steps), torch.zeros(steps.shape[1:])
        for scan in reversed(range(len(gates))):
            totals[scan] = total.add_(slopes[0][scan].float())
            total.addcmul_(total, gates[scan].float(), value=-1)
        return totals * steps, totals * gates, None
