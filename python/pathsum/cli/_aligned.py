"""An utterance with its alignment, which is what every format of `pathsum align` is made from."""

from dataclasses import dataclass
from functools import cached_property

from .. import Alignment, LineSpan, Tokens, TokenSpan
from ._transcripts import Transcript
from ._utterances import Utterance


@dataclass(frozen=True)
class Aligned:
    utterance: Utterance
    transcript: Transcript
    alignment: Alignment
    tokens: Tokens
    frame_seconds: float | None
    min_confidence: float

    @cached_property
    def lines(self) -> list[LineSpan]:
        """Numbered as the transcript's are."""
        return [
            line._replace(number=self.transcript.lines[line.number - 1][0])
            for line in self.alignment.lines
        ]

    @property
    def spoken_tokens(self) -> list[TokenSpan]:
        """Without the separators between words."""
        separator = self.tokens.separator
        return [span for span in self.alignment.tokens if self.tokens[span.token] != separator]

    @property
    def frames(self) -> int:
        return len(self.utterance.log_probs)

    def is_doubtful(self, line: LineSpan) -> bool:
        return line.confidence < self.min_confidence

    def seconds(self, frame: int) -> float:
        assert self.frame_seconds is not None
        return frame * self.frame_seconds

    @property
    def total_seconds(self) -> float:
        """Audio usually runs on for a little after its last frame."""
        waveform = self.utterance.waveform
        return max(self.seconds(self.frames), waveform.seconds if waveform else 0)


def clock_time(seconds: float) -> str:
    """Such as 01:02:03.450."""
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
