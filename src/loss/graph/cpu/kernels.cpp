// Compiled once per instruction set.
#include "loss/graph/cpu/kernels.h"

#include "loss/graph/cpu/machine.h"
#include "loss/graph/terms.h"

namespace pathsum::detail {
namespace PATHSUM_ISA {
namespace {

using graph::Kernels;

template <class Numbers>
void fill_weights(const PlanView& plan, const double* values, const graph::Shifts& shifts,
                  void* cells) {
  using Machine = Alone<Numbers>;
  auto* weights = static_cast<graph::Cell<Numbers>*>(cells);
  for (const Product* product : {&plan.backward, &plan.forward}) {
    Machine::for_packs(product->slot_count, [&](std::int64_t at) {
      Machine::store(weights + at, Numbers::exp(Machine::vector_of([&](int lane) {
                       return shifted_score(product->slots[at + lane], values, shifts);
                     })));
    });
    weights += product->slot_count;
  }
}

template <class Machine>
void solve(const graph::Problem& problem, const PlanView& plan, const graph::Weights& weights,
           const graph::Extent& extent, void* trellis, double* counts, graph::Member* members,
           Worker& worker) {
  Machine machine(worker);
  Each<graph::Member, Machine::kWidth> lanes;
  for (int lane = 0; lane < Machine::kWidth; ++lane) lanes[lane] = members[lane];
  lanes = graph::Solver<Machine>(machine, problem, plan, weights, extent, Arena(trellis), counts)
              .solve(lanes);
  for (int lane = 0; lane < Machine::kWidth; ++lane) members[lane] = lanes[lane];
}

template <class Numbers>
constexpr Kernels::OfTier kernels_of() {
  Kernels::OfTier kernels{fill_weights<Numbers>, {1, solve<Alone<Numbers>>}, {}};
  if constexpr (graph::kIsScaled<Numbers>) {
    kernels.together = {Together<Numbers>::kWidth, solve<Together<Numbers>>};
  }
  return kernels;
}

constexpr Kernels kKernels{{kernels_of<graph::Scaled<float>>(), kernels_of<graph::Scaled<double>>(),
                            kernels_of<graph::WideNumbers>(), kernels_of<graph::BestScores>()}};

}  // namespace
}  // namespace PATHSUM_ISA

template <>
const graph::Kernels& kernels_for<graph::Kernels, Isa::PATHSUM_ISA>() {
  return PATHSUM_ISA::kKernels;
}

}  // namespace pathsum::detail
