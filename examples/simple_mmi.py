"""LF-MMI, written plainly on pathsum's automata. `pathsum.torch.MMILoss` is the fast one."""

from typing import Any

from torch import Tensor

import pathsum
from pathsum.torch import graph_score

Target = list[Any]  # token ids or, with a lexicon, words


class SimpleMMI:
    def __init__(
        self,
        tokens: pathsum.Tokens,
        lm: pathsum.NgramLm,
        lexicon: pathsum.Lexicon | None = None,
        den_scale: float = 1,
    ) -> None:
        self.tokens, self.lexicon, self.den_scale = tokens, lexicon, den_scale
        # One path for each token sequence, with its probability and that of its end.
        self.grammar = lm.to_fsa(tokens, backoff="exact")
        # Reads a column for each frame, and writes the tokens that they spell.
        self.topology = pathsum.ctc_topology(len(tokens), blank=tokens.blank)
        self.denominator = pathsum.compose(self.topology, self.grammar)

    def spellings(self, target: Target) -> pathsum.Fsa:
        """One path for each distinct token sequence that says the target."""
        if self.lexicon is None:
            return pathsum.linear_fsa(target)
        sentence = pathsum.linear_fsa([])
        for position, word in enumerate(target):
            gap = [self.tokens.separator] if position > 0 and self.tokens.separator else []
            choices = pathsum.Fsa()
            for symbols in self.lexicon[word]:
                ids = [self.tokens.index(symbol) for symbol in (*gap, *symbols)]
                choices = pathsum.union(choices, pathsum.linear_fsa(ids))
            sentence = pathsum.concat(sentence, choices)
        # Every score is 0, so taking the best of a sequence's paths counts it once.
        return pathsum.determinize(pathsum.remove_epsilon(sentence))

    def numerator(self, target: Target) -> pathsum.Fsa:
        scored = pathsum.intersect(self.spellings(target), self.grammar)
        return pathsum.compose(self.topology, scored)

    def __call__(self, log_probs: Tensor, targets: list[Target], lengths: list[int]) -> Tensor:
        everything = graph_score(log_probs, self.denominator, lengths)
        right = graph_score(log_probs, [self.numerator(target) for target in targets], lengths)
        return self.den_scale * everything - right
