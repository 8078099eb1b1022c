"""The minimum word error rate loss: the expected edit distance of a lattice's paths."""

import torch
from torch import Tensor

from .. import _arguments
from ._builders import Sequences
from ._fsa import Fsa
from ._levenshtein import levenshtein_alignment, levenshtein_graph
from ._nbest import Nbest
from ._ragged_tensor import RaggedTensor

_NAME = "k2.mwer_loss"


def mwer_loss(
    lattice: Fsa,
    ref_texts: Sequences,
    nbest_scale: float = 0.5,
    num_paths: int = 200,
    temperature: float = 1.0,
    use_double_scores: bool = True,
    reduction: str = "sum",
) -> Tensor | RaggedTensor:
    """For each path of `Nbest.from_lattice`, its word errors times its share of its utterance's.

    Args:
        ref_texts: For each lattice, the aux labels that it should have.
        temperature: Divides the paths' scores before their softmax gives the shares.
        reduction: "sum" or "mean" over all the paths, or "none" for [utterance][path].
    """
    _arguments.reduction(_NAME, reduction)
    if not _arguments.real(f"{_NAME}: temperature", temperature) > 0:
        raise ValueError(f"{_NAME}: temperature is {temperature}, but must be above 0")
    paths = Nbest.from_lattice(lattice, num_paths, use_double_scores, nbest_scale)
    references = levenshtein_graph(ref_texts, device=lattice.device)
    if references.shape[0] != paths.shape.dim0:
        raise ValueError(
            f"{_NAME}: there are {references.shape[0]} references for {paths.shape.dim0} lattices"
        )
    edits = levenshtein_alignment(
        references, paths.build_levenshtein_graphs(), paths.shape.row_ids(1)
    )
    errors = -edits.get_tot_scores(use_double_scores, False).round()
    scores = paths.fsa.get_tot_scores(use_double_scores, False) / temperature
    losses = errors * RaggedTensor(paths.shape, scores).normalize(use_log=True).values.exp()
    if reduction == "none":
        return RaggedTensor(paths.shape, losses)
    return losses.sum() / (max(len(losses), 1) if reduction == "mean" else 1)


class MWERLoss(torch.nn.Module):
    """`mwer_loss` as a module."""

    __module__ = "pathsum.k2"

    def __init__(
        self, temperature: float = 1.0, use_double_scores: bool = True, reduction: str = "sum"
    ) -> None:
        super().__init__()
        self.temperature = temperature
        self.use_double_scores = use_double_scores
        self.reduction = _arguments.reduction(_NAME, reduction)

    def forward(
        self, lattice: Fsa, ref_texts: Sequences, nbest_scale: float, num_paths: int
    ) -> Tensor | RaggedTensor:
        """`mwer_loss`, with this module's settings."""
        settings = self.temperature, self.use_double_scores, self.reduction
        return mwer_loss(lattice, ref_texts, nbest_scale, num_paths, *settings)
