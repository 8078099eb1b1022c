"""k2's submodules, which programs import from. Here they are lists of names, not files."""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from . import _nbest, _results

FILES = ("fsa_properties", "ragged", "sparse", "version")
"""The ones that do have a file."""

_LISTS = {
    "autograd": "intersect_dense intersect_dense_pruned",
    "ctc_loss": "CtcLoss ctc_loss",
    "decode": "get_aux_labels get_lattice one_best_decoding",
    "dense_fsa_vec": "DenseFsaVec convert_dense_to_fsa_vec",
    "fsa": "Fsa RaggedArc",
    "fsa_algo": """add_epsilon_self_loops arc_sort closure compose connect ctc_graph ctc_topo
        determinize expand_ragged_attributes intersect intersect_device invert
        levenshtein_alignment levenshtein_graph linear_fsa linear_fsa_with_self_loops linear_fst
        linear_fst_with_self_loops prune_on_arc_post random_paths remove_epsilon
        remove_epsilon_and_add_self_loops remove_epsilon_self_loops replace_fsa reverse
        shortest_path top_sort trivial_graph union""",
    "mutual_information": "joint_mutual_information_recursion mutual_information_recursion",
    "mwer_loss": "MWERLoss mwer_loss",
    "nbest": "Nbest generate_nbest_list whole_lattice_rescoring",
    "online_dense_intersecter": "DecodeStateInfo OnlineDenseIntersecter",
    "ops": "cat compose_arc_maps index_add index_fsa index_select",
    "rnnt_decode": "RnntDecodingConfig RnntDecodingStream RnntDecodingStreams",
    "rnnt_loss": """do_rnnt_pruning get_rnnt_logprobs get_rnnt_logprobs_joint
        get_rnnt_logprobs_pruned get_rnnt_logprobs_smoothed get_rnnt_prune_ranges
        get_rnnt_prune_ranges_deprecated rnnt_loss rnnt_loss_pruned rnnt_loss_simple
        rnnt_loss_smoothed""",
    "symbol_table": "SymbolTable",
    "utils": """create_fsa_vec create_sparse fsa_from_binary_function_tensor
        fsa_from_unary_function_ragged fsa_from_unary_function_tensor get_best_matching_stats
        is_rand_equivalent random_fsa random_fsa_vec to_dot to_str to_str_simple to_tensor""",
}
SUBMODULES = (*FILES, *_LISTS)


def module_of(name: str, contents: dict[str, Any]) -> ModuleType:
    module = ModuleType(name)
    vars(module).update(contents, __all__=list(contents), __spec__=ModuleSpec(name, None))
    return module


def add_submodules(package: ModuleType) -> None:
    known = vars(_nbest) | vars(_results) | vars(package)
    for name, listed in _LISTS.items():
        full_name = f"{package.__name__}.{name}"
        sys.modules[full_name] = module_of(full_name, {key: known[key] for key in listed.split()})
        # The losses are functions with their modules' names.
        vars(package).setdefault(name, sys.modules[full_name])
