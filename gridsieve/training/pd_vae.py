"""Trains L2-VAEs in torch, all in one batch of matrix products, and hands back plain arrays."""

from collections.abc import Sequence

import numpy as np
import torch

from gridsieve.models.pd.methods import Autoencoder
from gridsieve.models.waveform.arrays import Floats

_HIDDEN, _CODE = 32, 8
_STEPS, _BATCH = 400, 48
_L2 = 0.01


def train_autoencoders(sets: Sequence[Floats], seed: int) -> list[Autoencoder]:
    """One VAE for each set of feature rows. The loss is squared error, KL, and L2 on the weights."""
    generator = torch.Generator().manual_seed(seed)
    centres = [rows.mean(axis=0) for rows in sets]
    scales = [rows.std(axis=0) + 0.02 for rows in sets]
    standard = [(rows - centre) / scale for rows, centre, scale in zip(sets, centres, scales, strict=True)]
    inputs = torch.from_numpy(np.concatenate(standard).astype(np.float32))
    counts = torch.tensor([len(rows) for rows in sets])[:, None]
    starts = counts.cumsum(0) - counts

    width = inputs.shape[1]
    sizes = [(width, _HIDDEN), (_HIDDEN, 2 * _CODE), (_CODE, _HIDDEN), (_HIDDEN, width)]
    layers = [
        torch.randn(len(sets), a + 1, b, generator=generator).div(a**0.5).requires_grad_() for a, b in sizes
    ]
    optimiser = torch.optim.Adam(layers, lr=0.01)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.05, _STEPS)
    for _ in range(_STEPS):
        rows = starts + (torch.rand(len(sets), _BATCH, generator=generator) * counts).long()
        optimiser.zero_grad()
        torch.autograd.backward(_loss(layers, inputs[rows], generator))
        optimiser.step()
        schedule.step()

    encode, to_code, decode, to_output = (layer.detach().numpy() for layer in layers)
    parts = zip(centres, scales, encode, to_code[..., :_CODE], decode, to_output, strict=True)
    return [Autoencoder(*arrays) for arrays in parts]


def _loss(layers: list[torch.Tensor], inputs: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    def affine(values: torch.Tensor, layer: torch.Tensor) -> torch.Tensor:
        return torch.baddbmm(layer[:, -1:], values, layer[:, :-1])

    encode, to_code, decode, to_output = layers
    mean, log_variance = affine(affine(inputs, encode).tanh(), to_code).chunk(2, dim=2)
    code = mean + (log_variance / 2).exp() * torch.randn(mean.shape, generator=generator)
    error = (affine(affine(code, decode).tanh(), to_output) - inputs).square().sum()
    divergence = (mean.square() + log_variance.exp() - 1 - log_variance).sum() / 2
    weights = torch.stack([layer[:, :-1].square().sum() for layer in layers]).sum()
    return (error + divergence) / inputs.shape[1] + _L2 * weights
