"""k2's aids to testing: random automata, and comparing two on a sample of their paths."""

import math

import torch

from ._algorithms import connect
from ._batches import create_fsa_vec
from ._builders import linear_fsa
from ._fsa import Fsa
from ._intersect import intersect
from ._paths import random_paths
from ._ragged_tensor import RaggedTensor
from ._results import checked
from .ragged import index

_MOST_SCORE = 10


def random_fsa(
    acyclic: bool = True, max_symbol: int = 50, min_num_arcs: int = 0, max_num_arcs: int = 1000
) -> Fsa:
    """Seldom connected, with scores from 0 to 10. PyTorch's generator makes every choice."""
    if not 0 <= min_num_arcs <= max_num_arcs or max_symbol < 0:
        raise ValueError(
            f"k2.random_fsa: cannot make {min_num_arcs} to {max_num_arcs} arcs, with labels 0 to "
            f"{max_symbol}"
        )
    count = int(torch.randint(min_num_arcs, max_num_arcs + 1, ()))
    last = int(torch.randint(1, count // 2 + 2, ()))
    sources = torch.randint(last, (count,), dtype=torch.int32).sort().values
    lowest = sources + 1 if acyclic else torch.zeros_like(sources)
    destinations = (lowest + torch.rand(count) * (last + 1 - lowest)).int().clamp_max_(last)
    destinations[-1:] = last
    labels = torch.randint(max_symbol + 1, (count,), dtype=torch.int32)
    labels.masked_fill_(destinations == last, -1)
    scores = (_MOST_SCORE * torch.rand(count, dtype=torch.float32)).view(torch.int32)
    return Fsa(torch.stack([sources, destinations, labels, scores], 1))


def random_fsa_vec(
    min_num_fsas: int = 1,
    max_num_fsas: int = 1000,
    acyclic: bool = True,
    max_symbol: int = 50,
    min_num_arcs: int = 0,
    max_num_arcs: int = 1000,
) -> Fsa:
    """A batch, among whose members the arcs are shared out."""
    size = int(torch.randint(min_num_fsas, max_num_fsas + 1, ()))
    total = int(torch.randint(min_num_arcs, max_num_arcs + 1, ()))
    if size == 0:
        return linear_fsa(RaggedTensor([]))
    counts = torch.randint(size, (total,)).bincount(minlength=size).tolist()
    return create_fsa_vec(random_fsa(acyclic, max_symbol, count, count) for count in counts)


def _some_label_sequences(fsa: Fsa, count: int) -> RaggedTensor:
    """From walks that favour no arc, so that unlikely paths are tried too."""
    walk = Fsa(connect(fsa).arcs.clone())
    walk.set_scores_stochastic_(torch.zeros(walk.num_arcs, dtype=torch.float32))
    return index(walk.labels, random_paths(walk, True, count).remove_axis(0)).remove_values_eq(-1)


def is_rand_equivalent(
    a: Fsa,
    b: Fsa,
    log_semiring: bool,
    beam: float = math.inf,
    treat_epsilons_specially: bool = True,
    delta: float = 1e-6,
    npath: int = 100,
) -> bool:
    """Whether both give the same score, within `delta`, to the labels of `npath` paths of each.

    A sequence does not count if both score it more than `beam` below their total.
    """
    pair = [Fsa(checked("k2.is_rand_equivalent", fsa).cpu()) for fsa in (a, b)]
    if len(a.shape) != len(b.shape) or (len(a.shape) == 3 and a.shape != b.shape):
        raise ValueError(f"k2.is_rand_equivalent: the shapes are {a.shape} and {b.shape}")
    if len(a.shape) == 3:
        options = log_semiring, beam, treat_epsilons_specially, delta, npath
        return all(is_rand_equivalent(x, y, *options) for x, y in zip(*pair, strict=True))  # type: ignore[call-overload]
    sequences = RaggedTensor.cat([_some_label_sequences(fsa, npath) for fsa in pair], 0)
    if treat_epsilons_specially:
        sequences = sequences.remove_values_eq(0)
    chains = linear_fsa(sequences.unique()[0])
    first, second = (
        intersect(fsa, chains, treat_epsilons_specially).get_tot_scores(True, log_semiring)
        for fsa in pair
    )
    differs = (first - second).abs() > delta
    if beam < math.inf:
        floors = [fsa.get_tot_scores(True, log_semiring) - beam for fsa in pair]
        differs &= (first >= floors[0]) | (second >= floors[1])
    return not bool(differs.any())
