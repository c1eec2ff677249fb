"""Trains the sparse autoencoder in torch, and hands back plain arrays."""

from itertools import pairwise

import numpy as np
import torch
from torch import nn

from gridsieve.models.waveform.arrays import Floats, Ints
from gridsieve.models.waveform.atlas import LABELS
from gridsieve.training.corpus import UNLABELLED

_BATCH = 512


def train_autoencoder(
    forms: Floats,
    labels: Ints | None,
    *,
    widths: tuple[int, ...],
    epochs: int,
    seed: int,
    input_noise: float = 0.0,
    sparsity: float = 0.1,
) -> list[tuple[Floats, Floats]]:
    """The encoding layers, each to be followed by a sigmoid.

    The loss is the published one: squared error, weight decay, and a KL penalty that holds each code
    unit's mean activation at `sparsity`. With `labels` it has a fourth term, which asks that the label
    be readable from the code. Without it the code is spent on what is large, and what tells a fault
    from junk is often small.
    """
    torch.manual_seed(seed)
    mean, spread = forms.mean(axis=0), forms.std(axis=0) + 0.1 * forms.std(axis=0).mean()
    inputs = torch.from_numpy(((forms - mean) / spread).astype(np.float32))
    targets = None if labels is None else torch.from_numpy(labels.astype(np.int64))

    sizes = (forms.shape[1], *widths)
    encoder, decoder = _sigmoid_layers(sizes), _sigmoid_layers(sizes[::-1])[:-1]
    head = nn.Linear(widths[-1], len(LABELS))
    parameters = [*encoder.parameters(), *decoder.parameters(), *head.parameters()]
    optimiser = torch.optim.AdamW(parameters, weight_decay=0.02)
    steps = epochs * -(-len(inputs) // _BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, max_lr=1e-2, total_steps=steps)

    for _ in range(epochs):
        for rows in torch.split(torch.randperm(len(inputs)), _BATCH):
            batch = inputs[rows]
            code = encoder(batch + input_noise * torch.randn_like(batch))
            active = code.mean(dim=0).clamp(1e-4, 1 - 1e-4)
            divergence = -sparsity * active.log() - (1 - sparsity) * (1 - active).log()
            loss = nn.functional.mse_loss(decoder(code), batch) + 0.3 * divergence.mean()
            if targets is not None:
                errors = nn.functional.cross_entropy(
                    head(code), targets[rows], ignore_index=UNLABELLED, reduction="sum", label_smoothing=0.01
                )
                loss = loss + 3 * errors / len(rows)
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            optimiser.step()
            schedule.step()

    linear = [layer for layer in encoder if isinstance(layer, nn.Linear)]
    layers = [(layer.weight.detach().numpy().T, layer.bias.detach().numpy()) for layer in linear]
    weights, bias = layers[0]
    layers[0] = (weights / spread[:, None], bias - (mean / spread) @ weights)
    return layers


def _sigmoid_layers(sizes: tuple[int, ...]) -> nn.Sequential:
    return nn.Sequential(
        *(part for wide, narrow in pairwise(sizes) for part in (nn.Linear(wide, narrow), nn.Sigmoid()))
    )
