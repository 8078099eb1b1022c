"""k2's Python interface, on pathsum's core: `import pathsum.k2 as k2`. See docs/k2.md."""

import sys

from . import _install, _modules, fsa_properties, ragged, sparse, version
from ._algorithms import (
    DeterminizeWeightPushingType,
    add_epsilon_self_loops,
    arc_sort,
    closure,
    connect,
    determinize,
    expand_ragged_attributes,
    invert,
    linear_fsa_with_self_loops,
    linear_fst_with_self_loops,
    remove_epsilon,
    remove_epsilon_and_add_self_loops,
    remove_epsilon_self_loops,
    replace_fsa,
    reverse,
    top_sort,
    union,
)
from ._batches import cat, create_fsa_vec, index_fsa, to_tensor
from ._builders import ctc_graph, ctc_topo, linear_fsa, linear_fst, trivial_graph
from ._ctc_loss import CtcLoss, ctc_loss
from ._dense import get_lattice, intersect_dense, intersect_dense_pruned
from ._dense_fsa_vec import DenseFsaVec, convert_dense_to_fsa_vec
from ._drawing import to_dot
from ._fsa import Fsa
from ._install import install
from ._intersect import compose, intersect, intersect_device
from ._levenshtein import levenshtein_alignment, levenshtein_graph
from ._mutual_information import joint_mutual_information_recursion, mutual_information_recursion
from ._mwer import MWERLoss, mwer_loss
from ._nbest import Nbest
from ._online import DecodeStateInfo, OnlineDenseIntersecter
from ._paths import (
    get_aux_labels,
    one_best_decoding,
    prune_on_arc_post,
    random_paths,
    shortest_path,
)
from ._rnnt_decoding import RnntDecodingConfig, RnntDecodingStream, RnntDecodingStreams
from ._rnnt_lattice import pruned_ranges_to_lattice
from ._rnnt_logprobs import (
    get_rnnt_logprobs,
    get_rnnt_logprobs_joint,
    get_rnnt_logprobs_pruned,
    get_rnnt_logprobs_smoothed,
)
from ._rnnt_loss import (
    do_rnnt_pruning,
    get_rnnt_prune_ranges,
    get_rnnt_prune_ranges_deprecated,
    rnnt_loss,
    rnnt_loss_pruned,
    rnnt_loss_simple,
    rnnt_loss_smoothed,
)
from ._swoosh import (
    swoosh_l,
    swoosh_l_forward,
    swoosh_l_forward_and_deriv,
    swoosh_r,
    swoosh_r_forward,
    swoosh_r_forward_and_deriv,
)
from ._symbol_table import SymbolTable
from ._tensor_operations import (
    compose_arc_maps,
    create_sparse,
    get_best_matching_stats,
    index_add,
    index_select,
    simple_ragged_index_select,
)
from ._testing import is_rand_equivalent, random_fsa, random_fsa_vec
from ._text import to_str, to_str_simple
from .fsa_properties import to_str as properties_to_str
from .ragged import RaggedShape, RaggedTensor
from .version import __dev_version__, __version__, with_cuda  # noqa: F401

__all__ = [
    "CtcLoss",
    "DecodeStateInfo",
    "DenseFsaVec",
    "DeterminizeWeightPushingType",
    "Fsa",
    "MWERLoss",
    "Nbest",
    "OnlineDenseIntersecter",
    "RaggedShape",
    "RaggedTensor",
    "RnntDecodingConfig",
    "RnntDecodingStream",
    "RnntDecodingStreams",
    "SymbolTable",
    "add_epsilon_self_loops",
    "arc_sort",
    "cat",
    "closure",
    "compose",
    "compose_arc_maps",
    "connect",
    "convert_dense_to_fsa_vec",
    "create_fsa_vec",
    "create_sparse",
    "ctc_graph",
    "ctc_loss",
    "ctc_topo",
    "determinize",
    "do_rnnt_pruning",
    "expand_ragged_attributes",
    "fsa_properties",
    "get_aux_labels",
    "get_best_matching_stats",
    "get_lattice",
    "get_rnnt_logprobs",
    "get_rnnt_logprobs_joint",
    "get_rnnt_logprobs_pruned",
    "get_rnnt_logprobs_smoothed",
    "get_rnnt_prune_ranges",
    "get_rnnt_prune_ranges_deprecated",
    "index_add",
    "index_fsa",
    "index_select",
    "install",
    "intersect",
    "intersect_dense",
    "intersect_dense_pruned",
    "intersect_device",
    "invert",
    "is_rand_equivalent",
    "joint_mutual_information_recursion",
    "levenshtein_alignment",
    "levenshtein_graph",
    "linear_fsa",
    "linear_fsa_with_self_loops",
    "linear_fst",
    "linear_fst_with_self_loops",
    "mutual_information_recursion",
    "mwer_loss",
    "one_best_decoding",
    "properties_to_str",
    "prune_on_arc_post",
    "pruned_ranges_to_lattice",
    "ragged",
    "random_fsa",
    "random_fsa_vec",
    "random_paths",
    "remove_epsilon",
    "remove_epsilon_and_add_self_loops",
    "remove_epsilon_self_loops",
    "replace_fsa",
    "reverse",
    "rnnt_loss",
    "rnnt_loss_pruned",
    "rnnt_loss_simple",
    "rnnt_loss_smoothed",
    "shortest_path",
    "simple_ragged_index_select",
    "sparse",
    "swoosh_l",
    "swoosh_l_forward",
    "swoosh_l_forward_and_deriv",
    "swoosh_r",
    "swoosh_r_forward",
    "swoosh_r_forward_and_deriv",
    "to_dot",
    "to_str",
    "to_str_simple",
    "to_tensor",
    "top_sort",
    "trivial_graph",
    "union",
    "version",
    "with_cuda",
]

_modules.add_submodules(sys.modules[__name__])
_install.allow_in_safe_loads()
