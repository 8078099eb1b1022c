"""Forced alignment of ids or of text, for arrays of any library."""

from collections.abc import Iterable
from typing import Any

from . import _arguments, _core
from ._alignment import Alignment
from ._arguments import host_resources
from ._arrays import Place, as_array, as_ids
from ._lexicon import Lexicon
from ._tokens import Tokens, checked_text, checked_tokens
from ._versions import check_version

_PICKLE_VERSION = 1
_UNMATCHED = ("none", "ends", "lines")


def _place_of(operation: str, log_probs: Any) -> Place:
    place = Place(as_array("log_probs", log_probs))
    _arguments.check_score_axes(operation, place.shape, "batch, time")
    return place


def _lend_priors(place: Place, log_priors: Any) -> Any:
    return None if log_priors is None else place.lend(as_array("log_priors", log_priors))


def _results(place: Place, found: list[_core.Alignment]) -> Any:
    alignments = [Alignment._of(each) for each in found]
    return alignments if len(place.shape) == 3 else alignments[0]


def align(
    log_probs: Any,
    targets: Any,
    lengths: Any = None,
    target_lengths: Any = None,
    *,
    blank: int = 0,
    from_logits: bool = False,
    log_priors: Any = None,
    memory_limit: float | None = None,
    threads: int | None = None,
) -> Any:
    """The exact best CTC path that spells each target. It runs on the scores' device.

    The arguments are those of `ctc_loss`.

    Returns:
        An `Alignment` for each utterance, or just one for `[time, classes]`.

    Raises:
        ValueError: No path can spell a target, as when it is too long for its frames.
    """
    options = (blank, from_logits, log_priors)
    transcripts = (targets, target_lengths, lengths)
    return align_ids("align", log_probs, transcripts, options, memory_limit, threads, may_warn=True)


def align_ids(
    operation: str,
    log_probs: Any,
    transcripts: tuple[Any, Any, Any],
    options: tuple[int, bool, Any],
    memory_limit: float | None = None,
    threads: int | None = None,
    *,
    may_warn: bool,
) -> Any:
    """`align` in another function's name. `may_warn` is about scores that are not normalised."""
    targets, target_lengths, lengths = transcripts
    blank, from_logits, log_priors = options
    if targets is None or isinstance(targets, str):
        raise TypeError(
            f"{operation}: targets is {targets!r:.40}, but must hold each utterance's ids; "
            "Aligner takes text"
        )
    place = _place_of(operation, log_probs)
    found = _core.align(
        operation,
        place.lend(place.scores),
        (
            place.lend(as_ids("targets", targets)),
            place.lend(as_ids("target_lengths", target_lengths)),
            place.lend(as_ids("lengths", lengths)),
        ),
        (_arguments.integer("blank", blank), bool(from_logits), _lend_priors(place, log_priors)),
        may_warn,
        place.resources(threads, memory_limit),
    )
    return _results(place, found)


class Aligner:
    """Aligns ordinary text. It is immutable, and threads may share it.

    Letter case is matched to the tokens', and what they cannot spell gets a wildcard.

    Args:
        tokens: What the scores' columns stand for.
        lexicon: Its pronunciations of a word are used in place of the word's spelling.
        unmatched: Where there may be speech that the transcript does not hold: "none"; "ends",
            before and after it; or "lines", there and between its lines.
        wildcard_score: Added for each frame, not blank, that a wildcard or such speech takes.
        memory_limit: The most bytes of working memory for a call. The default is 4 GiB.
        threads: The most CPU threads to use. The default is every core or, for a PyTorch tensor,
            `torch.get_num_threads()`.
    """

    __module__ = "pathsum"

    def __init__(
        self,
        tokens: Tokens,
        *,
        lexicon: Lexicon | None = None,
        unmatched: str = "none",
        wildcard_score: float = -1.0,
        memory_limit: float | None = None,
        threads: int | None = None,
    ) -> None:
        if not isinstance(lexicon, (Lexicon, type(None))):
            raise TypeError(
                f"Aligner: lexicon is a {type(lexicon).__name__}, but must be a Lexicon or None"
            )
        self._aligner = _core.Aligner.make(
            checked_tokens("Aligner", tokens),
            None if lexicon is None else lexicon._lexicon,
            _UNMATCHED.index(_arguments.choice("Aligner", "unmatched", unmatched, *_UNMATCHED)),
            _arguments.real("wildcard_score", wildcard_score),
            host_resources(memory_limit, threads),
        )
        self._tokens, self._lexicon = tokens, lexicon
        self._options: dict[str, Any] = {
            "unmatched": unmatched,
            "wildcard_score": float(wildcard_score),
            "memory_limit": memory_limit,
            "threads": threads,
        }

    @property
    def tokens(self) -> Tokens:
        """The tokens that it was made with."""
        return self._tokens

    @property
    def lexicon(self) -> Lexicon | None:
        """The lexicon that it was made with, if any."""
        return self._lexicon

    def align(
        self,
        log_probs: Any,
        texts: str | Iterable[str],
        lengths: Any = None,
        *,
        from_logits: bool = False,
        log_priors: Any = None,
        memory_limit: float | None = None,
        threads: int | None = None,
    ) -> Any:
        """As `pathsum.align`, with a text for each utterance, or one for `[time, classes]`.

        Each `Alignment` has `words` and `lines` too.
        """
        operation = "Aligner.align"
        place = _place_of(operation, log_probs)
        if isinstance(texts, str) and len(place.shape) == 3 and place.shape[0] != 1:
            raise TypeError(
                f"{operation}: texts is one str, but a batch needs one for each utterance"
            )
        is_one = isinstance(texts, (str, bytes)) or not isinstance(texts, Iterable)
        found = self._aligner.align(
            place.lend(place.scores),
            [checked_text(operation, "a text", each) for each in ([texts] if is_one else texts)],
            place.lend(as_ids("lengths", lengths)),
            bool(from_logits),
            _lend_priors(place, log_priors),
            place.resources(
                self._options["threads"] if threads is None else threads,
                self._options["memory_limit"] if memory_limit is None else memory_limit,
            ),
        )
        return _results(place, found)

    def __getstate__(self) -> dict[str, Any]:
        given = {"tokens": self._tokens, "lexicon": self._lexicon, **self._options}
        return {"version": _PICKLE_VERSION, "from": given}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version("Aligner", state, _PICKLE_VERSION)
        Aligner.__init__(self, **state["from"])

    def __repr__(self) -> str:
        words = "" if self._lexicon is None else f", a lexicon of {len(self._lexicon)} words"
        return f"<Aligner: {len(self._tokens)} tokens{words}>"
