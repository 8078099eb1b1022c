"""Run by test_keras.py in a process of its own, since Keras keeps to one back end in each."""

import sys
import warnings
from pathlib import Path

import keras
import numpy as np
import pytest

import pathsum.keras

random = np.random.default_rng(0)
FRAMES = random.standard_normal((6, 9, 4), np.float32)
LABELS = np.array([[1, 2, 2], [3, 0, 0], [4, 1, 0]] * 2)


def fitted(loss, **options):
    """The losses of a few epochs, which show the gradient too, and the model."""
    start = keras.initializers.Constant(np.linspace(-1, 1, 20).reshape(4, 5))
    model = keras.Sequential(
        [keras.Input((None, 4)), keras.layers.Dense(5, kernel_initializer=start)]
    )
    model.compile(keras.optimizers.SGD(0.05), loss, **options)
    history = model.fit(
        FRAMES, LABELS, 4, epochs=3, verbose=0, shuffle=False, sample_weight=np.arange(1.0, 7)
    )
    return history.history["loss"], model


def check_training_and_saving(folder):
    right = pytest.approx(fitted(keras.losses.CTC())[0], rel=1e-4)
    with warnings.catch_warnings():
        warnings.simplefilter("error", pathsum.PathsumWarning)
        losses, model = fitted(pathsum.keras.CTC(zero_infinity=True))
    assert losses == right
    assert losses[-1] < losses[0]
    if keras.config.backend() == "tensorflow":  # which is its default where there is a GPU
        with pytest.warns(pathsum.PathsumWarning, match="jit_compile=False"):
            assert fitted(pathsum.keras.CTC(), jit_compile=True)[0] == right

    model.save(folder / "model.keras")
    for path in folder / "model.keras", Path(__file__).parents[1] / "data/ctc_v1.keras":
        loaded = keras.saving.load_model(path)
        assert (type(loaded.loss), loaded.loss.zero_infinity) == (pathsum.keras.CTC, True)
        values = [each.evaluate(FRAMES, LABELS, verbose=0) for each in (loaded, model)]
        assert values[0] == pytest.approx(values[1], rel=1e-4)


def check_options():
    logits = random.standard_normal((6, 3, 5), np.float32)
    for zero_infinity, impossible in (False, np.inf), (True, 0):
        loss = pathsum.keras.CTC(None, zero_infinity=zero_infinity)
        losses = keras.ops.convert_to_numpy(loss(LABELS, logits))
        right = pathsum.ctc_loss(logits, np.where(LABELS, LABELS, -1), from_logits=True)[0]
        np.testing.assert_allclose(losses, np.where(np.isinf(right), impossible, right), rtol=1e-6)
    assert pathsum.keras.CTC.from_config(keras.losses.CTC("sum").get_config()).reduction == "sum"
    with pytest.raises(ValueError, match=r"version 2, .* upgrade pathsum"):
        pathsum.keras.CTC.from_config({"version": 2})


if __name__ == "__main__":
    check_training_and_saving(Path(sys.argv[1]))
    check_options()
    print(keras.config.backend())
