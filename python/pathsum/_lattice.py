"""A decoder's lattices and streams."""

from typing import Any

from . import _arguments, _core
from ._arguments import host_resources
from ._arrays import Place, as_array
from ._fsa import Fsa
from ._hypothesis import Hypothesis, hypotheses_of
from ._ngram import NgramLm


class Lattice:
    """The paths of one utterance that the beams kept. It is immutable.

    Its methods take a `memory_limit`, whose default is that of the call that made it.
    """

    __module__ = "pathsum"

    _lattice: _core.Lattice
    _memory_limit: float | None

    def __init__(self, *_: Any, **__: Any) -> None:
        raise TypeError("a Lattice comes from Decoder.lattices")

    @classmethod
    def _of(cls, lattice: _core.Lattice, memory_limit: float | None) -> "Lattice":
        made = cls.__new__(cls)
        made._lattice, made._memory_limit = lattice, memory_limit
        return made

    def _resources(self, memory_limit: float | None) -> _arguments.Resources:
        return host_resources(self._memory_limit if memory_limit is None else memory_limit)

    @property
    def num_frames(self) -> int:
        """The utterance's length."""
        return self._lattice.num_frames

    @property
    def num_arcs(self) -> int:
        """Its size."""
        return self._lattice.num_arcs

    def nbest(self, n: int, *, memory_limit: float | None = None) -> list[Hypothesis]:
        """The `n` best distinct word sequences, exactly, or all if there are fewer."""
        return hypotheses_of(
            self._lattice.nbest(_arguments.integer("n", n), self._resources(memory_limit))
        )

    def rescore(
        self, lm: NgramLm, *, lm_weight: float | None = None, memory_limit: float | None = None
    ) -> "Lattice":
        """With another model's scores in place of the decoder's model's, or its graph's."""
        if not isinstance(lm, NgramLm):
            raise TypeError(
                f"Lattice.rescore: lm is a {type(lm).__name__}, but must be an NgramLm; for a "
                "function, give an n-best list to Decoder.rescore"
            )
        weight = None if lm_weight is None else _arguments.real("lm_weight", lm_weight)
        rescored = self._lattice.rescore(lm._lm, weight, self._resources(memory_limit))
        return self._of(rescored, self._memory_limit)

    def to_fsa(self, *, memory_limit: float | None = None) -> Fsa:
        """A transducer that reads a column for each frame, with the scores of whole hypotheses.

        It outputs words, or tokens where the decoder spells words that it has no list of.
        """
        return Fsa._of(self._lattice.to_fsa(self._resources(memory_limit)))

    def __reduce__(self) -> Any:
        raise TypeError("a Lattice needs its decoder; pickle its to_fsa() or its nbest(n)")

    def __repr__(self) -> str:
        return f"<Lattice: {self.num_frames} frames, {self.num_arcs} arcs>"


class Stream:
    """One utterance, decoded as it arrives. Use it from one thread at a time."""

    __module__ = "pathsum"

    _stream: _core.Stream
    _memory_limit: int

    def __init__(self, *_: Any, **__: Any) -> None:
        raise TypeError("a Stream comes from Decoder.stream")

    @classmethod
    def _of(cls, stream: _core.Stream, memory_limit: int) -> "Stream":
        made = cls.__new__(cls)
        made._stream, made._memory_limit = stream, memory_limit
        return made

    def feed(self, chunk: Any) -> None:
        """Takes the next `[time, classes]`. A chunk that is refused leaves the stream as it was."""
        place = Place(as_array("chunk", chunk), "chunk")
        self._stream.feed(place.lend(place.scores), place.resources(None, self._memory_limit))

    def partial(self) -> Hypothesis:
        """The best hypothesis so far, whose last word may be unfinished."""
        return Hypothesis._of(self._stream.partial(host_resources()))

    def finish(self) -> list[Hypothesis]:
        """What `Decoder.decode` gives for all the chunks together. It ends the stream."""
        return hypotheses_of(self._stream.finish(host_resources()))
