"""Token lists in JSON: a list, a vocabulary, and the files of a Hugging Face model."""

import json
import math
import re
from pathlib import Path
from typing import Any

from ._errors import LimitError, warn
from ._files import UNPACKING_FAULTS, first_bytes, read_up_to, unzipped
from ._token_list import TokenList, in_order

_MOST_BYTES = 256 << 20
_MOST_VALUES = 1 << 23
"""Each takes some 80 bytes once it is parsed, though it may take two in the file."""
_ID = r"[0-9]{1,18}"
_SETTINGS_FILES = ("config.json", "tokenizer_config.json", "special_tokens_map.json")
_NAMED_SPECIALS = ("bos_token", "eos_token", "unk_token", "pad_token")
"""In the order in which a tokenizer appends those that its vocabulary lacks."""


def read_json_tokens(name: str, blank: int | None, separator: str | None) -> TokenList | None:
    """None unless the path is a folder or a JSON file."""
    path = Path(name)
    try:
        if name and path.is_dir():
            return _ModelFolder(path).tokens(blank, separator)
        if path.suffix.lower() != ".json" and not _starts_as_json(path):
            return None
        place = f"Tokens.read: {path}"
        if path.name in _SETTINGS_FILES and path.exists():
            raise ValueError(f"{place} has only a model's settings; give the model's folder")
        ids, specials, scores = _vocabulary(_load(path), place)
        return TokenList(in_order(ids, place), blank, separator, specials, scores)
    except (AttributeError, LookupError, OverflowError, RecursionError, TypeError) as error:
        raise ValueError(
            f"Tokens.read: {path} has JSON of an unknown layout: {error!r:.200}"
        ) from None


def _starts_as_json(path: Path) -> bool:
    head = first_bytes(path, 256).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
    return re.match(rb'\s*[\[{]\s*"[^"\r\n]*"', head) is not None


def _load(path: Path) -> Any:
    try:
        with unzipped(path) as file:
            data = read_up_to(file, _MOST_BYTES + 1)
    except UNPACKING_FAULTS as error:
        raise ValueError(f"Tokens.read: {path} is damaged or cut short: {error}") from None
    if len(data) > _MOST_BYTES:
        raise LimitError(f"Tokens.read: {path} has more than {_MOST_BYTES} bytes of JSON")
    if sum(map(data.count, b",[{")) > _MOST_VALUES:
        raise LimitError(f"Tokens.read: {path} has more than {_MOST_VALUES} values in its JSON")
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"Tokens.read: {path} is not valid JSON in UTF-8: {error}") from None


def _numbered(symbols: list[Any], place: str) -> dict[Any, int]:
    ids: dict[Any, int] = {}
    for id, symbol in enumerate(symbols):
        if not isinstance(symbol, str):
            raise ValueError(f"{place}: token {id} is {symbol!r:.60}, but must be a string")
        if ids.setdefault(symbol, id) != id:
            raise ValueError(f"{place}: tokens {ids[symbol]} and {id} are both {symbol!r}")
    return ids


def _vocabulary(value: Any, place: str) -> tuple[dict[str, Any], list[str], list[float]]:
    """The ids, the special symbols and the pieces' scores in one file's JSON."""
    if isinstance(value, list):
        return _numbered(value, place), [], []
    if not isinstance(value, dict):
        raise ValueError(f"{place}: this is neither a list of symbols nor a mapping to their ids")
    if isinstance(value.get("labels"), list):  # pyctcdecode's alphabet.json
        return _numbered(value["labels"], place), [], []
    if isinstance(value.get("model"), dict):
        return _fast_tokenizer(value, place)
    if all(re.fullmatch(_ID, key) and isinstance(symbol, str) for key, symbol in value.items()):
        ids: dict[str, Any] = {}
        for key, symbol in value.items():
            if ids.setdefault(symbol, int(key)) != int(key):
                raise ValueError(f"{place}: tokens {ids[symbol]} and {key} are both {symbol!r}")
        return ids, [], []
    return value, [], []


def _fast_tokenizer(value: Any, place: str) -> tuple[dict[str, Any], list[str], list[float]]:
    """From tokenizer.json."""
    vocabulary, added = value["model"]["vocab"], value.get("added_tokens") or []
    if isinstance(vocabulary, list):
        ids = _numbered([entry[0] for entry in vocabulary], place)
        scores = [entry[1] for entry in vocabulary]
        for id, score in enumerate(scores):
            if type(score) not in (int, float) or math.isnan(score):
                raise ValueError(f"{place}: token {id} has the score {score!r:.60}")
    else:
        ids = {**vocabulary}
        is_ranked = value["model"].get("type") == "BPE"
        scores = [-float(rank) for rank in range(len(ids))] if is_ranked else []
    ids |= {token["content"]: token["id"] for token in added}
    if scores:
        scores += [0.0] * (len(ids) - len(scores))
    return ids, [token["content"] for token in added if token.get("special")], scores


def _content(token: Any) -> Any:
    """A token is named by a string, or by an object with its settings."""
    return token["content"] if isinstance(token, dict) else token


class _ModelFolder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._place = f"Tokens.read: {folder}"
        self._config = self._optional("config.json")
        self._settings = self._optional("special_tokens_map.json")
        self._settings |= self._optional("tokenizer_config.json")

    def tokens(self, blank: int | None, separator: str | None) -> TokenList:
        ids, specials, scores = _vocabulary(self._main_vocabulary(), self._place)
        added = self._settings.get("added_tokens_decoder") or {}
        later = self._optional("added_tokens.json")
        if not all(re.fullmatch(_ID, key) for key in added):
            raise ValueError(f"{self._place}: the keys of added_tokens_decoder must be ids")
        later |= {token["content"]: int(id) for id, token in added.items()}
        # The vocabulary is what the model was trained on, so it wins where the files differ.
        ids |= {name: id for name, id in later.items() if name not in ids and id >= len(ids)}
        symbols = in_order(ids, self._place)

        named = [_content(self._settings.get(name)) for name in _NAMED_SPECIALS]
        specials += named + [token["content"] for token in added.values() if token.get("special")]
        specials += map(_content, self._settings.get("additional_special_tokens") or [])
        if (columns := self._configured_number("vocab_size")) is not None:
            absent = [name for name in dict.fromkeys(named) if name and name not in ids]
            symbols += absent[: max(columns - len(symbols), 0)]
            if {*specials, *later}.issuperset(symbols[columns:]):
                del symbols[columns:]

        delimiter = _content(self._settings.get("word_delimiter_token"))
        return TokenList(
            symbols,
            self._pad_index(symbols) if blank is None else blank,
            delimiter if separator is None and delimiter in symbols else separator,
            list(set(specials).intersection(symbols)),
            (scores + [0.0] * len(symbols))[: len(symbols)] if scores else [],
        )

    def _optional(self, name: str) -> dict[str, Any]:
        path = self._folder / name
        value = _load(path) if path.exists() else {}
        if not isinstance(value, dict):
            raise ValueError(f"Tokens.read: {path} must hold a JSON object")
        return value

    def _configured_number(self, name: str) -> int | None:
        number = self._config.get(name)
        if number is not None and type(number) is not int:
            raise ValueError(
                f"{self._place}: config.json has {number!r:.60} for {name}, not a whole number"
            )
        return number

    def _main_vocabulary(self) -> dict[str, Any]:
        vocabulary = self._optional("vocab.json") or self._optional("tokenizer.json")
        if not vocabulary:
            raise ValueError(
                f"{self._place} is a folder, but has no vocab.json or tokenizer.json; give the "
                "file that lists the tokens"
            )
        if not all(isinstance(value, dict) for value in vocabulary.values()):
            return vocabulary
        language = self._settings.get("target_lang")
        if language not in vocabulary:
            raise ValueError(
                f"{self._place}: vocab.json has several languages, and tokenizer_config.json has "
                "none of them as target_lang; give one's mapping to Tokens(mapping, blank=None)"
            )
        return dict(vocabulary[language])

    def _pad_index(self, symbols: list[str]) -> int | None:
        pad, configured = (
            _content(self._settings.get("pad_token")),
            self._configured_number("pad_token_id"),
        )
        if pad not in symbols:
            return configured if configured in range(len(symbols)) else None
        index = symbols.index(pad)
        if configured not in (None, index):
            warn(
                f"{self._place}: the blank is the pad token, {pad!r}, at {index}, though "
                f"config.json has pad_token_id {configured}; give blank to be sure"
            )
        return index
