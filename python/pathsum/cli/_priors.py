"""A file of label priors, with one number for each class."""

import numpy as np
from numpy.typing import NDArray

from .._prior_defaults import MIN_LOG_PRIOR
from ._console import Console
from ._score_files import Form, form_of, read_npy
from ._score_table import read_vector
from ._text import head_of, numbered_lines, opened


def read_log_priors(path: str, classes: int, console: Console) -> NDArray[np.float64]:
    """From natural logarithms or, if any is above 0, from probabilities or counts."""
    with opened(path) as file:
        try:
            if form_of(head_of(file)) is Form.NPY:
                values = read_npy(file).squeeze()
            else:
                values = read_vector(list(numbered_lines(file)))
            if values.shape != (classes,):
                raise ValueError(
                    f"the priors have shape {list(values.shape)}, but must be a "
                    f"number for each of the {classes} tokens"
                )
            with np.errstate(all="ignore"):  # a count may be 0, and a NaN is refused
                log_priors = _logarithms(values.astype(np.float64))
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
    if not 0.5 < (total := np.exp(log_priors).sum()) < 1.5:
        console.warn(
            f"{path}: as logarithms, the priors add up to {total:.3g}, not 1; if they are scaled "
            "already, give --prior-scale 1"
        )
    return log_priors


def _logarithms(values: NDArray[np.float64]) -> NDArray[np.float64]:
    for column in np.flatnonzero(~(values < np.inf))[:1]:
        raise ValueError(f"class {column} has the prior {values[column]}")
    if values.max() > 0:
        if values.min() < 0:
            raise ValueError(
                f"the priors run from {values.min():g} to {values.max():g}, so they are neither "
                "logarithms of probabilities nor counts"
            )
        shares = values / values.max()
        values = np.log(shares / shares.sum())
    return np.where(values == -np.inf, MIN_LOG_PRIOR, values)
