"""Trains the recogniser of digits.py with JAX and optax."""

import argparse
import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from digit_lines import (
    BLANK,
    CLASSES,
    HEIGHT,
    TOKENS,
    Lines,
    error_rate,
    held_out_split,
    random_lines,
)

import pathsum.jax

BATCH = 32
Layers = list[tuple[Any, Any]]


def make_layers(random: np.random.Generator) -> Layers:
    """Each convolution's kernel and bias."""
    return [
        (random.normal(0, (5 * inputs) ** -0.5, (outputs, inputs, 5)), np.zeros((outputs, 1)))
        for inputs, outputs in itertools.pairwise([HEIGHT, 96, 96, CLASSES])
    ]


def logits_of(layers: Layers, images: Any) -> Any:
    """From [batch, HEIGHT, columns] to [batch, columns, CLASSES]."""
    for depth, (kernel, bias) in enumerate(layers):
        images = jax.lax.conv(jax.nn.relu(images) if depth else images, kernel, (1,), "SAME") + bias
    return images.mT


def loss_of(layers: Layers, lines: Lines) -> Any:
    logits = logits_of(layers, lines.images)
    logit_paddings = jnp.arange(logits.shape[1]) >= lines.widths[:, None]
    label_paddings = jnp.arange(lines.digits.shape[1]) >= lines.digit_counts[:, None]
    return pathsum.jax.ctc_loss(
        logits, logit_paddings, lines.digits, label_paddings, blank_id=BLANK
    ).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=600)
    steps, random = parser.parse_args().steps, np.random.default_rng(0)
    for_training, held_out = held_out_split()
    optimiser = optax.adam(optax.cosine_onecycle_schedule(steps, 0.02))

    @jax.jit
    def step(layers: Layers, state: Any, lines: Lines) -> tuple[Layers, Any]:
        updates, state = optimiser.update(jax.grad(loss_of)(layers, lines), state)
        return optax.apply_updates(layers, updates), state

    layers = jax.tree.map(jnp.asarray, make_layers(random))
    state = optimiser.init(layers)
    # All at once, so that every batch has one shape and is compiled once.
    every_line = random_lines(for_training, BATCH * steps, random)
    for first in range(0, BATCH * steps, BATCH):
        layers, state = step(layers, state, Lines(*(a[first : first + BATCH] for a in every_line)))

    lines = random_lines(held_out, 256, random)
    errors = error_rate(pathsum.Decoder(TOKENS), logits_of(layers, lines.images), lines)
    print(f"Digit error rate on held-out images: {errors:.1%}")


if __name__ == "__main__":
    main()
