// Replacing arcs by automata, in time linear in the operands and the result.
//
// The arcs of one automaton that have the same part and the same destination share a copy of that
// part, as a class's many n-grams do. The result's size is known before any of it is made.
#include <algorithm>
#include <vector>

#include "core/hash_index.h"
#include "fsa/components.h"
#include "fsa/splice.h"
#include "pathsum/algebra.h"

namespace pathsum {
namespace detail {
namespace {

constexpr const char* kUses = "the uses of the parts";
constexpr std::int32_t kNoPart = HashIndex::kAbsent;

/// A copy of a part that an automaton needs, and the state of the automaton that follows it.
struct Use {
  std::int32_t part;
  State exit;

  bool operator==(const Use&) const = default;
};

struct Size {
  std::int64_t states = 0;  ///< before the last
  std::int64_t arcs = 0;

  /// It stops far past any limit, and short of overflow.
  void add(Size other) {
    constexpr std::int64_t kMost = 100'000'000'000'000'000;
    states = std::min(kMost, states + other.states);
    arcs = std::min(kMost, arcs + other.arcs);
  }
};

/// What becomes of each arc of one automaton.
struct Plan {
  static constexpr std::int32_t kKept = -1;
  static constexpr std::int32_t kDropped = -2;

  Graph graph;
  Buffer<std::int32_t> fates;  ///< one of the two above, or an index into `uses`
  Buffer<Use> uses;
};

class Parts {
 public:
  /// `view` is on the host, and must outlive this.
  Parts(const FsaView& view, const std::vector<Label>& labels, const Task& task)
      : view_(view),
        labels_(labels),
        by_label_(task.budget(), kUses),
        sizes_(task.buffer<Size>(kUses, std::ssize(labels))) {
    for (std::int32_t part = 0; part < std::ssize(labels); ++part) index(part, task);
    plans_.reserve(labels.size());
    for (std::int32_t part = 0; part < std::ssize(labels); ++part) {
      plans_.push_back(plan_for(Graph::of(view, part), task));
    }
    measure(task);
  }

  const Plan& operator[](std::int32_t part) const { return plans_[part]; }

  Plan plan_for(const Graph& graph, const Task& task) const {
    Plan plan{graph, task.buffer<std::int32_t>(kUses, graph.num_arcs, Plan::kKept),
              task.buffer<Use>(kUses)};
    HashIndex known(task.budget(), kUses);
    for (std::int64_t arc = 0; arc < graph.num_arcs; ++arc) {
      task.advance(10);
      const Use use{part_for(graph.output(arc)), graph.arcs[arc].destination};
      if (use.part == kNoPart) continue;
      if (graph.arcs[arc].score == kImpossible || Graph::of(view_, use.part).is_empty()) {
        plan.fates[arc] = Plan::kDropped;
        continue;
      }
      const State next = next_state(plan.uses.size(), task);  // each use takes a state or more
      plan.fates[arc] = known.find_or_add(hash_with(hash_with(0, use.part), use.exit), next,
                                          [&](std::int32_t at) { return plan.uses[at] == use; });
      if (plan.fates[arc] == next) plan.uses.push_back(use);
    }
    return plan;
  }

  /// With every part in place.
  Size size_of(const Plan& plan) const {
    Size size{states_before_last(plan.graph),
              plan.graph.num_arcs - std::ranges::count(plan.fates, Plan::kDropped)};
    for (const Use& use : plan.uses) size.add(sizes_[use.part]);
    return size;
  }

 private:
  std::int32_t part_for(Label label) const {
    return by_label_.find(hash_with(0, label),
                          [&](std::int32_t part) { return labels_[part] == label; });
  }

  void index(std::int32_t part, const Task& task) {
    const Label label = labels_[part];
    if (label < 0 || label == view_.epsilon) {
      task.fail("part ", part, " has label ", label, ", but needs one from 0 that is not epsilon");
    }
    const std::int32_t first = by_label_.find_or_add(
        hash_with(0, label), part, [&](std::int32_t other) { return labels_[other] == label; });
    if (first != part) task.fail("parts ", first, " and ", part, " both have label ", label);
  }

  /// Sizes each part after those that it uses.
  void measure(const Task& task) {
    const auto count = static_cast<State>(plans_.size());
    if (count == 0) return;
    Draft uses(task, false);
    for (State part = 0; part < count; ++part) {
      for (const Use& use : plans_[part].uses) uses.add({part, use.part, 0, 0}, 0);
    }
    uses.finish(count, task);
    const Components components(uses.graph(), task);
    for (State component = components.count() - 1; component >= 0; --component) {
      const std::span<const State> parts = components.states_of(component);
      const State part = parts.front();
      if (components.is_cyclic[component] != 0) {
        task.fail(
            "the part for label ", labels_[part], " uses itself",
            parts.size() > 1 ? message(", through the part for label ", labels_[parts[1]]) : "",
            ", so the result would have no end; for repetition, use closure");
      }
      if (part < count) sizes_[part] = size_of(plans_[part]);
    }
  }

  const FsaView& view_;
  const std::vector<Label>& labels_;
  HashIndex by_label_;
  Buffer<Size> sizes_;
  std::vector<Plan> plans_;
};

void reserve_for(Size size, Draft& draft, const Task& task) {
  if (size.states >= kMostStates) {
    task.fail<LimitError>("the result would have at least ", size.states,
                          " states, but the limit is ", kMostStates);
  }
  task.call().require_memory(size.arcs * std::int64_t{sizeof(Arc)},
                             [&] { return message("the result, of ", size.arcs, " arcs,"); });
  draft.reserve(size.arcs);
}

/// A copy that has been given its states, and waits for its arcs.
struct Copy {
  std::int32_t part;
  State start;
  State exit;
};

Draft expanded(const Graph& graph, const Parts& parts, Draft draft, const Task& task) {
  const Plan root = parts.plan_for(graph, task);
  reserve_for(parts.size_of(root), draft, task);
  // Copies are filled in the order in which they got their states, which keeps sources in order.
  auto copies = task.buffer<Copy>(kUses, 1, {kNoPart, 0, kNoState});
  std::int64_t states = states_before_last(graph);
  for (std::int64_t next = 0; next < copies.size(); ++next) {
    const Copy copy = copies[next];
    const bool is_part = copy.part != kNoPart;
    const Plan& plan = is_part ? parts[copy.part] : root;
    const Splice splice{copy.start, copy.exit, is_part, is_part ? plan.graph.first_arc : 0};
    const std::int64_t first_use = copies.size();
    for (const Use& use : plan.uses) {
      copies.push_back({use.part, static_cast<State>(states), copy.start + use.exit});
      states += states_before_last(parts[use.part].graph);
    }
    for (std::int64_t arc = 0; arc < plan.graph.num_arcs; ++arc) {
      const std::int32_t fate = plan.fates[arc];
      if (fate == Plan::kKept) splice.add_arc(plan.graph, arc, draft);
      if (fate >= 0) splice.add_as_epsilon(plan.graph, arc, copies[first_use + fate].start, draft);
      task.advance(10);
    }
  }
  draft.finish(states, task);
  return draft;
}

}  // namespace
}  // namespace detail

Fsa replace(const Fsa& a, const Fsa& parts, const std::vector<Label>& labels,
            const ArcMapOptions& options, const Context& context) {
  using namespace detail;
  const Call call("replace", context);
  if (std::ssize(labels) != parts.size()) {
    call.fail("there are ", labels.size(), " labels for ", parts.size(), " parts");
  }
  if (parts.size() > 0) check_alike(call, a, parts);
  const Fsa roots = a.to(Device::cpu(), context);
  const Fsa parts_on_host = parts.to(Device::cpu(), context);

  Budget budget(call);
  std::optional<Parts> planned;
  for_each_member(budget, 1, false, 0, [&](std::int64_t, const Task& task) {
    planned.emplace(parts_on_host.view(), labels, task);
  });
  if (options.arc_maps != nullptr) options.arc_maps->resize(2);
  const auto root = [&](std::int64_t member) { return Graph::of(roots.view(), member); };
  const Making making{
      .form = joined_form(call, a, parts),
      .count = a.size(),
      .is_batch = a.is_batch(),
      .epsilon = a.view().epsilon,
      .work = 20.0 * static_cast<double>(a.num_arcs() + a.size() * parts.num_arcs()),
      .arc_maps = options.arc_maps,
      .first_arc = [&](int operand,
                       std::int64_t member) { return operand == 0 ? root(member).first_arc : 0; },
      .budget = &budget};
  const Tracing tracing = options.arc_maps == nullptr ? Tracing::none : Tracing::one;
  const auto make = [&](std::int64_t member, const Task& task) {
    Draft empty(task, making.form.is_transducer, making.epsilon, tracing, tracing);
    return expanded(root(member), *planned, std::move(empty), task);
  };
  return make_fsa(call, making, make).to(a.device(), context);
}

}  // namespace pathsum
