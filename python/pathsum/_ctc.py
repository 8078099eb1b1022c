"""The CTC loss for arrays of any library."""

from collections.abc import Callable
from typing import Any

from . import _arguments, _core
from ._arrays import Place, as_array, as_ids
from ._errors import warn


def tape_shapes(
    batch: int, frames: int, classes: int, most_labels: int, least: Callable[..., Any] = min
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Of the two arrays that CTC's forward phase saves. Symbolic sizes need their own `least`."""
    width = least(classes, least(frames, most_labels) + 1)
    occupancy = batch, frames, width + _core.TAPE_SOFTMAX_PARTS
    return occupancy, (batch, width + _core.TAPE_HEADER_WORDS)


def ctc_loss(
    log_probs: Any,
    targets: Any,
    lengths: Any = None,
    target_lengths: Any = None,
    *,
    blank: int = 0,
    from_logits: bool = False,
    log_priors: Any = None,
    gradient: bool = True,
    check: bool | None = None,
    memory_limit: float | None = None,
    threads: int | None = None,
) -> tuple[Any, Any]:
    """Each utterance's CTC loss, and its derivative with respect to `log_probs`.

    Args:
        log_probs: `[batch, time, classes]`, or `[time, classes]` for one utterance. Any DLPack
            array of float16, bfloat16, float32 or float64, on the CPU or a GPU. The scores need
            not be normalised.
        targets: A list of ids for each utterance; a padded `[batch, width]` array; or, with
            `target_lengths`, all the ids end to end.
        lengths: Each utterance's number of frames. The default is all of them.
        target_lengths: Each target's length. Without it, trailing negative ids are padding.
        blank: The blank's column. A negative one counts from the end.
        from_logits: Apply log-softmax first.
        log_priors: `[classes]`, subtracted from every frame after any log-softmax.
        gradient: False computes the losses alone.
        check: Wait for arguments that are on a GPU, and validate them as those on the host are.
            Otherwise a bad one gives its utterance a NaN loss.
        memory_limit: The most bytes of working memory to use. The default is 4 GiB.
        threads: The most CPU threads to use. The default is every core or, for a PyTorch tensor,
            `torch.get_num_threads()`.

    Returns:
        The losses, which are float64 for float64 scores and otherwise float32; and the gradient,
        with the scores' shape and type, or None. An utterance that no path can spell gets +inf and
        a zero gradient. Results are arrays of the scores' own library, on their device.
    """
    if targets is None:
        raise TypeError("ctc_loss: targets is None, but must hold each utterance's ids")
    place = Place(as_array("log_probs", log_probs))
    shape = place.shape
    _arguments.check_score_axes("ctc_loss", shape, "batch, time")
    transcripts = (
        place.lend(as_ids("targets", targets)),
        place.lend(as_ids("target_lengths", target_lengths)),
        place.lend(as_ids("lengths", lengths)),
    )
    priors = None if log_priors is None else place.lend(as_array("log_priors", log_priors))
    losses = place.empty(shape[:-2], for_losses=True)
    derivative = place.empty(shape, for_losses=False) if gradient else None
    for text in _core.ctc_loss(
        place.lend(place.scores),
        transcripts,
        (_arguments.integer("blank", blank), bool(from_logits), priors, bool(check)),
        place.lend(losses),
        place.lend(derivative),
        place.resources(threads, memory_limit),
    ):
        warn(text)
    return place.hand_over(losses), place.hand_over(derivative)
