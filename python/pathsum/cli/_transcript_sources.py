"""Finding the text that each utterance is to be aligned with."""

import os
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from ._console import Console, some_of
from ._text import lines_of
from ._transcripts import SUFFIXES, TextsById, Transcript, files_of_transcripts
from ._utterances import Pending, file_stem

_NOT_PLAIN_TEXT = {
    r"\s*(\d+:)?\d+:\d+[.,]\d+\s*-->\s*\d+:\d": "a subtitle's times",
    r"0\s+\d{4,}\s+\S": "the times of an HTK or TIMIT label",
    r'File type = "ooTextFile': "Praat's header",
    r"\{\\rtf": "RTF's header",
}
"""Lines that would be aligned as though they were spoken."""

Protect = Callable[[Path], None]
"""Is told of each file before it is read, so that no output replaces it."""


def add_transcript_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group(
        "the transcripts",
        "By default, each is in the manifest, or is the .txt or .lab file beside its input.",
    ).add_mutually_exclusive_group()
    group.add_argument("--text", help="what is said, in every input")
    group.add_argument("--text-file", metavar="FILE", help="the same, from a plain text file")
    group.add_argument(
        "--transcripts", metavar="PATH", help="texts by id: a table, Kaldi's text, or a folder"
    )


def transcript_finder(
    flags: Namespace, protect: Protect, console: Console
) -> Callable[[Pending], Transcript]:
    """For inputs that are not in a manifest."""
    if flags.text is not None:
        given = Transcript("--text", list(enumerate(flags.text.splitlines(), 1)))
        return lambda _: given
    if flags.text_file is not None:
        given = plain(_whole_file(flags.text_file))
        return lambda _: given
    if flags.transcripts is None:
        return lambda pending: _whole_file(_sibling(pending, protect))
    for file in files_of_transcripts(flags.transcripts):
        protect(file)
    texts = TextsById(flags.transcripts, console)

    def by_id(pending: Pending) -> Transcript:
        if (transcript := texts.get(pending.id)) is None:
            raise ValueError(
                f"{texts.path} has no text for {pending.id!r}; its ids are "
                f"{some_of(texts.some_ids()) or 'none'}, and a plain text goes with --text-file"
            )
        return transcript

    return by_id


def _sibling(pending: Pending, protect: Protect) -> Path:
    """An utterance that has a name within its file, as in an archive, goes by that."""
    stem = file_stem(pending.path) if pending.place == pending.path else pending.id
    names = [stem + suffix for each in SUFFIXES for suffix in (each, each.upper())]
    for name in names:
        file = Path(pending.path).parent / name
        if os.path.isfile(file) and file != Path(pending.path):
            protect(file)
            return file
    raise ValueError(
        f"there is no {stem}.txt or {stem}.lab beside it; give --text, --text-file or --transcripts"
    )


def _whole_file(path: str | Path) -> Transcript:
    with lines_of(path) as lines:
        return Transcript(str(path), lines)


def plain(transcript: Transcript) -> Transcript:
    """The same, unless it has more than what is spoken."""
    for number, line in transcript.lines[:5] if transcript.row is None else ():
        for pattern, what in _NOT_PLAIN_TEXT.items():
            if re.match(pattern, line):
                raise ValueError(
                    f"{transcript.source}: line {number} has {what}; give the spoken text alone"
                )
    return transcript
