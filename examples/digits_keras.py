"""Trains the recogniser of digits.py with Keras, on whichever back end KERAS_BACKEND names."""

import argparse

import keras
import numpy as np
from digit_lines import CLASSES, HEIGHT, Lines, error_rate, held_out_split, random_lines

import pathsum.keras

BATCH = 32
# Keras has the blank first, so each digit's id is one more than the digit.
TOKENS = pathsum.Tokens(["<blk>", *map(str, range(10))])


def make_model() -> keras.Model:
    layers = [keras.Input((None, HEIGHT)), keras.layers.GaussianNoise(0.15)]
    for _ in range(3):
        layers += [
            keras.layers.Conv1D(96, 5, padding="same"),
            keras.layers.BatchNormalization(momentum=0.9),
            keras.layers.ReLU(),
        ]
    return keras.Sequential([*layers, keras.layers.Dense(CLASSES)])


def as_arrays(lines: Lines) -> tuple[np.ndarray, np.ndarray]:
    """Frames, and ids that are padded with 0."""
    is_digit = np.arange(lines.digits.shape[1]) < lines.digit_counts[:, None]
    return lines.images.swapaxes(1, 2), np.where(is_digit, lines.digits + 1, 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=600)
    steps, random = parser.parse_args().steps, np.random.default_rng(0)
    keras.utils.set_random_seed(0)
    for_training, held_out = held_out_split()

    model = make_model()
    rate = keras.optimizers.schedules.CosineDecay(0.01, steps)
    model.compile(keras.optimizers.Adam(rate), loss=pathsum.keras.CTC())
    model.fit(*as_arrays(random_lines(for_training, BATCH * steps, random)), batch_size=BATCH)

    lines = random_lines(held_out, 256, random)
    logits = model.predict(as_arrays(lines)[0], verbose=0)
    errors = error_rate(pathsum.Decoder(TOKENS), logits, lines)
    print(f"Digit error rate on held-out images: {errors:.1%}")


if __name__ == "__main__":
    main()
