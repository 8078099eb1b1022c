// The builders that run on a GPU, on the terms of fsa/gpu.h. They give nothing if an id is bad.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "lang/builder_arcs.h"
#include "lang/sequences.h"

namespace pathsum::detail::gpu::automata {

/// For each row of ids on a GPU, how many come before the trailing negative ones.
std::vector<std::int64_t> lengths_before_padding(const Call& call, const Matrix& ids);

std::optional<Fsa> linear_fsa(const Call& call, const Sequences& labels,
                              const std::optional<Sequences>& outputs, Device device);
std::optional<Fsa> ctc_graph(const Call& call, const Sequences& targets, Label blank,
                             Device device);
Fsa ctc_topology(const Call& call, Topology topology, Device device);

}  // namespace pathsum::detail::gpu::automata
