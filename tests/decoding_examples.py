"""A small decoder of each kind, and scores for them."""

import numpy as np
from decoding_truth import spoken
from scipy.special import log_softmax

import pathsum
from pathsum import Decoder, Lexicon, NgramLm, Tokens

TEXT = ["the cat sat", "the cat ate the hat", "a hat", "the cats sat"]


def letters():
    return Tokens(["<blk>", "|", *"acehst"])


def decoders():
    tokens, lm = letters(), NgramLm.estimate(TEXT, 2)
    lexicon = Lexicon.spell(lm.words, tokens)
    characters = NgramLm.estimate([list(line) for line in TEXT], 3)
    return {
        "tokens": Decoder(tokens),
        "characters": Decoder(tokens, lm=characters),
        "spelled": Decoder(tokens, lm=lm, word_score=1),
        "lexicon": Decoder(tokens, lexicon=lexicon, lm=lm, beam=12),
        "HLG": Decoder(graph=pathsum.build_hlg(lexicon, lm)),
        "LG": Decoder(tokens, graph=pathsum.build_lg(lexicon, lm), topology="ctc", lm_weight=0.4),
    }


KINDS = ["tokens", "characters", "spelled", "lexicon", "HLG", "LG"]


def noisy(text, seed=0, noise=1.5):
    scores = spoken(letters(), text, margin=5)
    return log_softmax(
        scores + noise * np.random.default_rng(seed).standard_normal(scores.shape), -1
    ).astype(np.float32)
