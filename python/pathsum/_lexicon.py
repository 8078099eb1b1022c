"""Words, and the tokens that spell or pronounce them."""

import math
import numbers
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from . import _core
from ._arguments import Path, core_path, host_resources
from ._symbols import Symbols
from ._tokens import Tokens, checked_text, checked_tokens
from ._versions import check_version

_PICKLE_VERSION = 1

Pronunciation = str | Sequence[str]
Pronunciations = Pronunciation | Sequence[Sequence[str]] | Mapping[Any, float]


def _with_probabilities(word: str, given: Any) -> list[tuple[Any, Any]]:
    if isinstance(given, Mapping):
        pairs = list(given.items())
    elif isinstance(given, Iterable):
        items = given if isinstance(given, str) else list(given)
        is_one = all(isinstance(item, str) for item in items)
        if is_one and isinstance(given, (set, frozenset)):
            raise TypeError(f"Lexicon: the word {word!r} has a set, but needs its symbols in order")
        pairs = [(each, 1) for each in ([items] if is_one else items)]
    else:
        raise TypeError(f"Lexicon: the word {word!r} has {given!r}, but needs its symbols")
    for _, probability in pairs:
        if not isinstance(probability, numbers.Real):
            raise TypeError(f"Lexicon: the word {word!r} has the probability {probability!r}")
    return pairs or [((), 1)]


def _ids(word: str, pronunciation: Any, tokens: Tokens) -> list[int]:
    if isinstance(pronunciation, str):
        pronunciation = re.findall(r"[^ \t]+", pronunciation)
    try:
        return [tokens.index(symbol) for symbol in pronunciation]
    except TypeError:
        raise TypeError(
            f"Lexicon: the word {word!r} has {pronunciation!r}, but needs its symbols"
        ) from None
    except ValueError as error:
        raise ValueError(
            f"Lexicon: the word {word!r}: {error}; give a list of symbols, or a list of such lists"
        ) from None


class Lexicon(Mapping[str, dict[tuple[str, ...], float]]):
    """An immutable mapping of each word to its pronunciations and their probabilities.

    Pronunciations lose any separator at their ends, since the graphs put that between words. Of
    one that is given twice, the higher probability counts.

    Args:
        pronunciations: For each word, one pronunciation (a list of symbols, or a str with spaces
            between them), a list of lists of symbols, or a mapping of pronunciations (tuples or
            strs) to their probabilities.
        tokens: Where the symbols come from.
    """

    __module__ = "pathsum"

    def __init__(
        self,
        pronunciations: Mapping[str, Pronunciations],
        tokens: Tokens,
        *,
        memory_limit: float | None = None,
    ) -> None:
        core_tokens = checked_tokens("Lexicon", tokens)
        if not isinstance(pronunciations, Mapping):
            raise TypeError(
                f"Lexicon: pronunciations is a {type(pronunciations).__name__}, but must be a "
                "mapping; for a file, use Lexicon.read, and for bare words, Lexicon.spell"
            )
        entries = [
            (checked_text("Lexicon", "a word", word), _ids(word, each, tokens), float(probability))
            for word, given in pronunciations.items()
            for each, probability in _with_probabilities(word, given)
        ]
        self._adopt(_core.Lexicon.make(entries, core_tokens, host_resources(memory_limit)), tokens)

    def _adopt(self, lexicon: _core.Lexicon, tokens: Tokens) -> "Lexicon":
        self._lexicon, self._tokens, self._words = lexicon, tokens, Symbols._of(lexicon.words)
        return self

    @classmethod
    def read(cls, path: Path, tokens: Tokens, *, memory_limit: float | None = None) -> "Lexicon":
        """Reads the layouts of CMUdict, Kaldi, Flashlight, PocketSphinx and MFA, gzipped or not.

        Pronunciations with unknown tokens are dropped with a warning, or an error if they are most.
        """
        lexicon = _core.Lexicon.read(
            core_path("Lexicon.read", path),
            checked_tokens("Lexicon.read", tokens),
            host_resources(memory_limit),
        )
        return cls.__new__(cls)._adopt(lexicon, tokens)

    @classmethod
    def spell(
        cls, words: Iterable[str], tokens: Tokens, *, memory_limit: float | None = None
    ) -> "Lexicon":
        """Spells each word as `tokens.spell` does, leaving out markers such as `<s>` and `<unk>`.

        Words that cannot be spelled are dropped with a warning, or an error if they are most.
        """
        if isinstance(words, (str, bytes)) or not isinstance(words, Iterable):
            raise TypeError(
                f"Lexicon.spell: words is a {type(words).__name__}, but must be a list of words"
            )
        listed = [checked_text("Lexicon.spell", "a word", word) for word in words]
        if isinstance(words, (set, frozenset)):
            listed.sort()  # or else the ids would differ from one process to the next
        lexicon = _core.Lexicon.spell(
            listed,
            checked_tokens("Lexicon.spell", tokens),
            host_resources(memory_limit),
        )
        return cls.__new__(cls)._adopt(lexicon, tokens)

    @property
    def tokens(self) -> Tokens:
        """The tokens that it was made with."""
        return self._tokens

    @property
    def words(self) -> Symbols:
        """The words' ids, from 1 in the order of their first appearance."""
        return self._words

    def __getitem__(self, word: str) -> dict[tuple[str, ...], float]:
        rows = self._lexicon.pronunciations(self._words[word])
        return {tuple(self._tokens[id] for id in ids): probability for ids, probability in rows}

    def __iter__(self) -> Iterator[str]:
        return iter(self._words)

    def __len__(self) -> int:
        return len(self._words)

    def __getstate__(self) -> dict[str, Any]:
        entries = [
            (word, ids, probability)
            for word, id in self._lexicon.words.entries()
            for ids, probability in self._lexicon.pronunciations(id)
        ]
        return {"version": _PICKLE_VERSION, "tokens": self._tokens, "entries": entries}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version("Lexicon", state, _PICKLE_VERSION)
        tokens, resources = state["tokens"], host_resources(math.inf)
        self._adopt(_core.Lexicon.make(state["entries"], tokens._tokens, resources), tokens)

    def __repr__(self) -> str:
        count = self._lexicon.num_pronunciations
        return f"<Lexicon: {len(self)} words, {count} pronunciations, {len(self._tokens)} tokens>"
