// Stands in for this folder, and for dense/cuda.cu, in a build without CUDA.
#include "core/gpu.h"
#include "fsa/dense/dense.h"
#include "fsa/gpu.h"

namespace pathsum::detail::gpu::automata {

std::optional<Fsa> arc_sort(const Call&, const Fsa&, Side, ArcMaps*) { fail_not_built(); }
std::optional<Fsa> connect(const Call&, const Fsa&, ArcMaps*) { fail_not_built(); }
std::optional<Fsa> top_sort(const Call&, const Fsa&, ArcMaps*) { fail_not_built(); }
std::optional<Fsa> prune(const Call&, const Fsa&, double, ArcMaps*) { fail_not_built(); }
std::optional<Fsa> best_path(const Call&, const Fsa&, ArcMaps*) { fail_not_built(); }
std::optional<Fsa> compose(const Call&, const Fsa&, const Fsa&, ArcMaps*) { fail_not_built(); }
std::optional<Fsa> with_scores(const Call&, const Fsa&, const Vector&) { fail_not_built(); }
Fsa member(const Call&, const Fsa&, std::int64_t) { fail_not_built(); }
Fsa batch(const Call&, std::span<const Fsa>, bool) { fail_not_built(); }
std::optional<std::vector<double>> total_score(const Call&, const Fsa&, const TotalScoreOptions&) {
  fail_not_built();
}
void store(const Call&, std::span<const double>, const MutableVector&) { fail_not_built(); }
std::vector<std::int64_t> first_arcs(const Call&, const Fsa&) { fail_not_built(); }

}  // namespace pathsum::detail::gpu::automata

namespace pathsum::detail::dense {

std::optional<Fsa> intersect_cuda(const Call&, const Problem&, ArcMaps&, std::span<float>) {
  gpu::fail_not_built();
}

}  // namespace pathsum::detail::dense
