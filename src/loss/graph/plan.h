// A network prepared for summing: the arrays behind a `PlanView`, in one block that can be copied
// to a GPU. The time and memory are linear in the network, once it has no epsilon cycles.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "core/cache.h"
#include "loss/graph/network.h"
#include "loss/graph/plan_view.h"

namespace pathsum::detail::graph {

/// Whether the network may be well connected, which takes a search to find out.
enum class Shape : std::uint8_t { any, chain };

/// Immutable. Copies share the arrays.
class Plan {
 public:
  /// It can only be assigned to.
  Plan() = default;
  Plan(Network&& network, Shape shape, const Task& task);

  const PlanView& view() const { return view_; }
  std::span<const std::int32_t> words() const { return words_.items; }
  std::int64_t bytes() const { return static_cast<std::int64_t>(words().size_bytes()); }
  bool has_path() const { return view_.backward.slot_count > 0; }
  bool has_epsilon_cycles() const { return has_epsilon_cycles_; }

  /// The view of a copy of `words()`.
  PlanView view_at(const void* copy) const;
  /// The view of a copy that stays on a GPU. The first call for each device waits for it.
  PlanView view_on(const Call& call, Device device) const;

 private:
  Frozen<std::int32_t> words_;
  PlanView view_{};
  bool has_epsilon_cycles_ = false;
  std::shared_ptr<Cache> copies_;
};

}  // namespace pathsum::detail::graph
