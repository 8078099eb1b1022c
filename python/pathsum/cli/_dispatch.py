"""Sharing out utterances among workers, in chunks, and finding any that kill a worker."""

from collections import deque
from collections.abc import Iterator
from itertools import islice

from ._job import Result
from ._listed import Listed
from ._work import Chunk, Plan, Workers

_CHUNK_SECONDS = 0.5
"""Short, since a kill loses the chunks that are under way."""
_MOST_CHUNKS_A_SECOND = 50
"""Each costs Dask milliseconds, so a large cluster gets longer ones."""
_MOST_IN_A_CHUNK = 256
_CHUNKS_FOR_A_SLOT = 2
"""So that a worker has its next chunk at hand."""


def dispatched(
    plan: Plan, workers: Workers, utterances: Iterator[tuple[int, Listed]]
) -> Iterator[tuple[Chunk, list[Result]]]:
    """Each utterance once, in any order. It takes only as many as the workers are ready for.

    A worker's death takes all its chunks, whichever caused it. So they are sent again an utterance
    at a time, and one that is lost by itself is tried last, with nothing else under way.
    """
    again, suspects = deque[Chunk](), list[Chunk]()
    size, under_way = 1, 0
    while True:
        while under_way < _CHUNKS_FOR_A_SLOT * workers.slots:
            if not (chunk := again.popleft() if again else list(islice(utterances, size))):
                break
            workers.submit(chunk)
            under_way += 1
        if not under_way:
            break
        chunk, done = workers.next_done()
        under_way -= 1
        if done is not None:
            seconds = max(_CHUNK_SECONDS, workers.slots / _MOST_CHUNKS_A_SECOND)
            fitting = int(len(chunk) * seconds / max(done.seconds, 1e-6))
            size = max(1, min(fitting, 2 * size, _MOST_IN_A_CHUNK))
            yield chunk, done.results
        elif len(chunk) > 1:
            again.extend([each] for each in chunk)
        else:
            suspects.append(chunk)

    for chunk in suspects:
        workers.submit(chunk)
        _, done = workers.next_done()
        [(_, utterance)] = chunk
        cause = "its worker died each time that it was tried, perhaps for lack of memory"
        failure = Result.failure(utterance.id, plan.place(utterance), cause)
        yield chunk, [failure] if done is None else done.results
