"""The transducer loss for arrays of any library."""

from collections.abc import Sequence
from typing import Any

from . import _arguments, _core
from ._arrays import Place, as_array, as_ids
from ._errors import warn

FORMS = ("regular", "modified", "constrained")
"""In the order of the core's `RnntForm`."""


def form_number(operation: str, form: Any, name: str = "form") -> int:
    return FORMS.index(_arguments.choice(operation, name, form, *FORMS))


def check_joiner_axes(operation: str, shape: Sequence[int], name: str = "logits") -> None:
    if len(shape) != 4:
        raise ValueError(
            f"{operation}: {name} has shape {list(shape)}, but must be "
            "[batch, time, labels + 1, classes]"
        )


def rnnt_loss(
    logits: Any,
    targets: Any,
    lengths: Any = None,
    target_lengths: Any = None,
    *,
    blank: int = -1,
    from_logits: bool = True,
    form: str = "regular",
    delay_penalty: float = 0.0,
    clamp: float = 0.0,
    starts: Any = None,
    gradient: bool = True,
    check: bool | None = None,
    memory_limit: float | None = None,
    threads: int | None = None,
) -> tuple[Any, Any]:
    """Each utterance's transducer (RNN-T) loss, and its derivative with respect to `logits`.

    Args:
        logits: The joiner's output, `[batch, time, labels + 1, classes]`. Any DLPack array of
            float16, bfloat16, float32 or float64, on the CPU or a GPU.
        targets: A list of ids for each utterance; a padded `[batch, width]` array; or, with
            `target_lengths`, all the ids end to end.
        lengths: Each utterance's number of frames. The default is all of them.
        target_lengths: Each target's length. Without it, trailing negative ids are padding.
        blank: The blank's column. A negative one counts from the end.
        from_logits: Apply log-softmax first. Otherwise the scores need not be normalised.
        form: "regular", where a frame may write any number of labels; "modified", where a label
            uses up its frame; or "constrained", where it also pays for the blank after it.
        delay_penalty: A label written at frame t of T gains this times `(T - 1) / 2 - t`.
        clamp: If positive, each element of the gradient is limited to this size.
        starts: `[batch, time]`, for a pruned joiner: row r of frame t is the output after
            `starts[t] + r` labels.
        gradient: False computes the losses alone.
        check: Wait for arguments that are on a GPU, and validate them as those on the host are.
            Otherwise a bad one gives its utterance a NaN loss.
        memory_limit: The most bytes of working memory to use. The default is 4 GiB.
        threads: The most CPU threads to use. The default is every core or, for a PyTorch tensor,
            `torch.get_num_threads()`.

    Returns:
        The losses, which are float64 for float64 logits and otherwise float32; and the gradient,
        with the logits' shape and type, or None. An utterance with no path gets +inf and a zero
        gradient. Results are arrays of the logits' own library, on their device.
    """
    if targets is None:
        raise TypeError("rnnt_loss: targets is None, but must hold each utterance's ids")
    place = Place(as_array("logits", logits), "logits")
    check_joiner_axes("rnnt_loss", place.shape)
    transcripts = (
        place.lend(as_ids("targets", targets)),
        place.lend(as_ids("target_lengths", target_lengths)),
        place.lend(as_ids("lengths", lengths)),
    )
    options = (
        _arguments.integer("blank", blank),
        bool(from_logits),
        form_number("rnnt_loss", form),
        _arguments.real("delay_penalty", delay_penalty),
        _arguments.real("clamp", clamp),
        bool(check),
    )
    losses = place.empty(place.shape[:1], for_losses=True)
    derivative = place.empty(place.shape, for_losses=False) if gradient else None
    for text in _core.rnnt_loss(
        place.lend(place.scores),
        transcripts,
        place.lend(as_ids("starts", starts)),
        options,
        place.lend(losses),
        place.lend(derivative),
        place.resources(threads, memory_limit),
    ):
        warn(text)
    return place.hand_over(losses), place.hand_over(derivative)
