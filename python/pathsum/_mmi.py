"""What every front's LF-MMI loss shares: its model, and the reading of targets that are text."""

import math
import numbers
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _core
from ._arguments import host_resources
from ._fsa import Fsa
from ._lexicon import Lexicon
from ._ngram import NgramLm
from ._tokens import Tokens, checked_tokens
from ._versions import check_version

_PICKLE_VERSION = 1


class MmiModel:
    """The core's loss, which is immutable, and what it was made from. A pickle holds just that.

    Stored losses name this class and its module, so neither can be renamed.
    """

    def __init__(
        self,
        tokens: Tokens,
        lm: NgramLm | Fsa,
        lexicon: Lexicon | None,
        den_scale: float,
        trainable: bool,
        memory_limit: float | None,
    ) -> None:
        core_tokens = checked_tokens("MMILoss", tokens)
        for name, value, kinds, wanted in (
            ("lm", lm, (NgramLm, Fsa), "an NgramLm or an Fsa"),
            ("lexicon", lexicon, (Lexicon, type(None)), "a Lexicon or None"),
            ("den_scale", den_scale, numbers.Real, "a number"),
        ):
            if not isinstance(value, kinds):
                raise TypeError(
                    f"MMILoss: {name} is a {type(value).__name__}, but must be {wanted}"
                )
        self.tokens, self.lexicon = tokens, lexicon
        self.lm = lm if isinstance(lm, NgramLm) else Fsa._of(lm._current())
        self.den_scale, self.trainable = float(den_scale), bool(trainable)
        self.memory_limit = memory_limit
        self.core = _core.MMILoss.make(
            core_tokens,
            self.lm._lm if isinstance(self.lm, NgramLm) else self.lm._fsa,
            None if lexicon is None else lexicon._lexicon,
            self.den_scale,
            self.trainable,
            host_resources(memory_limit),
        )

    def lm_with(self, lent_scores: Any) -> NgramLm | Fsa:
        lm = self.core.lm(lent_scores, host_resources(math.inf))
        return Fsa._of(lm) if isinstance(lm, _core.Fsa) else NgramLm._of(lm)

    def with_word_ids(self, targets: Any, is_batch: bool) -> Any:
        """The targets, with any text turned into lists of the lexicon's ids."""
        if not _holds_text(targets):
            return targets
        if self.lexicon is None:
            raise TypeError(
                "MMILoss: the targets are text, but there is no lexicon; give one, or give token "
                "ids, such as those of tokens.spell(text)"
            )
        if not is_batch:
            return _word_ids(self.lexicon, targets, 0)
        if isinstance(targets, str):
            raise TypeError("MMILoss: targets is one str, but a batch needs one for each utterance")
        return [_word_ids(self.lexicon, each, at) for at, each in enumerate(targets)]

    def __getstate__(self) -> dict[str, Any]:
        names = "tokens", "lm", "lexicon", "den_scale", "trainable", "memory_limit"
        return {"version": _PICKLE_VERSION, "from": {name: getattr(self, name) for name in names}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version("MMILoss", state, _PICKLE_VERSION)
        MmiModel.__init__(self, **state["from"])

    def __deepcopy__(self, memo: dict[int, Any]) -> "MmiModel":
        return self


def _holds_text(targets: Any) -> bool:
    if isinstance(targets, np.ndarray) and targets.dtype.kind in "UO":
        targets = targets.tolist()
    if isinstance(targets, (list, tuple)):
        is_ids = bool(targets) and isinstance(targets[0], int)
        return not is_ids and any(map(_holds_text, targets))
    if isinstance(targets, bytes):
        # Its bytes would be taken for ids.
        raise TypeError("MMILoss: a target is bytes, but must be a str or ids; decode it")
    return isinstance(targets, str)


def _word_ids(lexicon: Lexicon, sentence: str | Sequence[str], utterance: int) -> list[int]:
    words = re.findall(r"[^ \t\r\n]+", sentence) if isinstance(sentence, str) else sentence
    ids = []
    for position, word in enumerate(words):
        try:
            ids.append(lexicon.words[word])
        except KeyError:
            cases = (word.upper(), word.lower()) if isinstance(word, str) else ()
            known = [each for each in cases if each in lexicon.words]
            advice = f"it has {known[0]!r}" if known else "add it, or leave the utterance out"
            raise ValueError(
                f"MMILoss: the target of utterance {utterance} holds {word!r} at position "
                f"{position}, which is not in the lexicon; {advice}"
            ) from None
    return ids
