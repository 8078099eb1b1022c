"""Hotwords as users give them. The last few lists are kept, since a long one is slow to prepare."""

from collections.abc import Iterable, Mapping
from typing import Any

from . import _arguments, _core
from ._tokens import checked_text

HotwordsLike = Iterable[str] | Mapping[str, float] | None

_LISTS_KEPT = 4


class HotwordCache:
    def __init__(self) -> None:
        self._none = _core.Hotwords.make([])
        self._recent: list[tuple[Any, _core.Hotwords]] = []

    def core_hotwords(self, hotwords: HotwordsLike) -> _core.Hotwords:
        if hotwords is None:
            return self._none
        if isinstance(hotwords, (str, bytes)) or not isinstance(hotwords, Iterable):
            raise TypeError(
                f"hotwords is a {type(hotwords).__name__}, but must be a list of words or phrases, "
                "or a mapping of them to their boosts"
            )
        # Lists of the very same objects compare at the speed of memory.
        texts = hotwords if type(hotwords) is list else list(hotwords)
        boosts = list(hotwords.values()) if isinstance(hotwords, Mapping) else None
        for known, made in self._recent:
            if known == (texts, boosts):
                return made
        checked = [checked_text("hotwords", "one", text) for text in texts]
        numbers = (
            [None] * len(texts)
            if boosts is None
            else [_arguments.real("a hotword's boost", b) for b in boosts]
        )
        made = _core.Hotwords.make(list(zip(checked, numbers, strict=True)))
        self._recent = [((list(texts), boosts), made), *self._recent[: _LISTS_KEPT - 1]]
        return made
