// Stands in for builders.cu in a build without CUDA.
#include "core/gpu.h"
#include "lang/gpu.h"

namespace pathsum::detail::gpu::automata {

std::vector<std::int64_t> lengths_before_padding(const Call&, const Matrix&) { fail_not_built(); }
std::optional<Fsa> linear_fsa(const Call&, const Sequences&, const std::optional<Sequences>&,
                              Device) {
  fail_not_built();
}
std::optional<Fsa> ctc_graph(const Call&, const Sequences&, Label, Device) { fail_not_built(); }
Fsa ctc_topology(const Call&, Topology, Device) { fail_not_built(); }

}  // namespace pathsum::detail::gpu::automata
