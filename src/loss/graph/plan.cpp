#include "loss/graph/plan.h"

#include <algorithm>
#include <cstring>
#include <new>

#include "core/gpu.h"
#include "core/workspace.h"
#include "fsa/components.h"
#include "loss/graph/nodes.h"
#include "loss/graph/panels.h"

namespace pathsum::detail::graph {
namespace {

/// Whether most states can reach each other, so that none falls ever further behind the rest.
bool is_well_connected(const Graph& graph, const Task& task) {
  const Components components(graph, task);
  for (State component = 0; component < components.count(); ++component) {
    if (components.is_cyclic[component] != 0 &&
        2 * std::ssize(components.states_of(component)) >= graph.final_state()) {
      return true;
    }
  }
  return false;
}

Groups<Entry> rows_of(const Nodes& nodes, Node Link::* row, Node Link::* column, const Task& task) {
  const auto list = [&](auto add) {
    for (const Link& link : nodes.links) {
      add(link.*row, {link.*column, Slot::of(link.term, nodes.arrival_at(link.destination))});
    }
  };
  return {nodes.count, list, kPreparation, task};
}

/// The emitting nodes, and then the silent ones by the most silent links that lead up to them.
Groups<Node> levels_of(const Nodes& nodes, const Groups<Entry>& inward,
                       const Groups<Entry>& outward, const Task& task) {
  const Node final_node = nodes.count - 1;
  auto levels = task.buffer<std::int32_t>(kPreparation, nodes.count);
  auto arrived = task.buffer<std::int32_t>(kPreparation, nodes.count);
  auto ready = task.buffer<Node>(kPreparation, nodes.emitting);
  std::iota(ready.begin(), ready.end(), 0);
  for (std::int64_t at = 0; final_node > nodes.emitting && at < ready.size(); ++at) {
    const Node node = ready[at];
    for (const auto [next, slot] : outward.of(node)) {
      if (slot.arrival() != Arrival::silent || ++arrived[next] < inward.size_of(next)) continue;
      levels[next] = levels[node] + 1;
      ready.push_back(next);
    }
    task.advance(4 + outward.size_of(node));
  }
  const auto list = [&](auto add) {
    for (Node node = 0; node < final_node; ++node) add(levels[node], node);
  };
  return {levels[ready.back()] + 1, list, kPreparation, task};
}

/// Calls `visit(term, is_second)` for each term that the formula uses.
template <class Visit>
void for_each_operand(const Formula& formula, Visit visit) {
  if (formula.operation < Operation::times) return;
  visit(formula.a, false);
  if (formula.operation != Operation::star) visit(formula.b, true);
}

Groups<Term> terms_by_depth(std::span<const Formula> formulas, const Task& task) {
  auto depths = task.buffer<std::int32_t>(kPreparation, std::ssize(formulas));
  for (Term term = 0; term < depths.size(); ++term) {
    for_each_operand(formulas[term], [&](Term operand, bool) {
      depths[term] = std::max(depths[term], depths[operand] + 1);
    });
  }
  const auto list = [&](auto add) {
    for (Term term = 0; term < depths.size(); ++term) add(depths[term], term);
  };
  return {std::ranges::max(depths) + 1, list, kPreparation, task};
}

/// Constants are given no users.
Groups<std::int32_t> users_of(const Formulas& formulas, std::span<const Slot> slots,
                              const Task& task) {
  const std::span<const Formula> all =
      formulas.has_parameters() ? formulas.all() : formulas.all().first(0);
  const auto list = [&](auto add) {
    const auto add_user = [&](Term operand, std::int32_t user) {
      if (operand > kFree) add(operand, user);
    };
    for (std::int32_t slot = 0; !all.empty() && slot < std::ssize(slots); ++slot) {
      add_user(slots[slot].term(), ~slot);
    }
    for (Term term = 0; term < std::ssize(all); ++term) {
      for_each_operand(all[term], [&](Term operand, bool is_second) {
        add_user(operand, 2 * term + (is_second ? 1 : 0));
      });
    }
  };
  return {std::ssize(all), list, kPreparation, task};
}

Buffer<std::int32_t> places_of(std::span<const Panel> panels, Node nodes, const Task& task) {
  auto places = task.buffer<std::int32_t>(kPreparation, nodes);
  std::int32_t place = 0;
  for (const Panel& panel : panels) {
    for (const Node node : panel.rows) {
      if (node != kNoNode) places[node] = place;
      ++place;
    }
  }
  return places;
}

Product product_of(const Panels& panels) {
  return {panels.panels.data(),
          panels.stage_starts.data(),
          panels.columns.data(),
          panels.slots.data(),
          static_cast<std::int32_t>(panels.stage_starts.size() - 1),
          static_cast<std::int32_t>(panels.panels.size()),
          static_cast<std::int32_t>(panels.slots.size())};
}

/// Calls `visit(pointer, count)` for each array. Counts are read from `sizes`, which is on the
/// host.
template <class Visit>
void for_each_array(PlanView& view, const PlanView& sizes, Visit visit) {
  for (const auto direction : {&PlanView::forward, &PlanView::backward}) {
    Product& product = view.*direction;
    const Product& counts = sizes.*direction;
    const Panel& last = counts.panels[counts.panel_count - 1];
    visit(product.panels, counts.panel_count);
    visit(product.stage_starts, counts.stages + 1);
    visit(product.columns, last.column(last.steps(), 0));
    visit(product.slots, counts.slot_count);
  }
  visit(view.places, sizes.nodes);
  visit(view.node_classes, sizes.emitting);
  visit(view.class_starts, sizes.class_count + 1);
  visit(view.class_columns, sizes.class_count);
  visit(view.formulas, sizes.term_count);
  visit(view.terms_by_depth, sizes.term_count);
  visit(view.depth_starts, sizes.depths + 1);
  if (sizes.user_starts == nullptr) return;
  visit(view.users, sizes.user_starts[sizes.term_count]);
  visit(view.user_starts, sizes.term_count + 1);
}

/// Points the view at its arrays laid end to end from `first`, and gives their size in words.
/// `place(to, from, bytes)` is called for each.
template <class Place>
std::int64_t lay_out(PlanView& view, const PlanView& sizes, const void* first, Place place) {
  std::int64_t offset = 0;
  for_each_array(view, sizes, [&]<class T>(const T*& array, std::int64_t count) {
    const auto bytes = count * std::int64_t{sizeof(T)};
    place(offset, array, bytes);
    if (first != nullptr) {
      array = reinterpret_cast<const T*>(static_cast<const std::byte*>(first) + offset);
    }
    offset += round_up(bytes, kPanelRows * sizeof(Node));
  });
  return offset / std::int64_t{sizeof(std::int32_t)};
}

void place_nothing(std::int64_t, const void*, std::int64_t) {}

}  // namespace

void fail_for_size(const Task& task) {
  task.fail<LimitError>("the graph is too large: its prepared form may have at most ", kLargestPlan,
                        " arcs");
}

Plan::Plan(Network&& network, Shape shape, const Task& task) : copies_(std::make_shared<Cache>()) {
  Network given = std::move(network);
  remove_epsilon_cycles(given, task);
  const bool is_connected = shape == Shape::any && is_well_connected(given.draft.graph(), task);
  Nodes nodes(given, task);
  given.draft = {};
  const Groups<Entry> inward = rows_of(nodes, &Link::destination, &Link::source, task);
  const Groups<Entry> outward = rows_of(nodes, &Link::source, &Link::destination, task);
  nodes.links = {};

  const Groups<Node> levels = levels_of(nodes, inward, outward, task);
  Panels forward(inward, task);
  Panels backward(outward, task);
  for (std::int32_t stage = 0; stage < levels.count(); ++stage) {
    forward.add_stage(levels.of((stage + 1) % levels.count()));
    backward.add_stage(levels.of(levels.count() - 1 - stage));
  }

  const std::span<const Formula> formulas = given.formulas.all();
  const Groups<Term> by_depth = terms_by_depth(formulas, task);
  const Groups<std::int32_t> users = users_of(given.formulas, backward.slots, task);
  const Buffer<std::int32_t> places = places_of(backward.panels, nodes.count, task);
  const auto class_count = static_cast<std::int32_t>(nodes.class_columns.size());
  const PlanView apart{
      .forward = product_of(forward),
      .backward = product_of(backward),
      .places = places.data(),
      .emitting = nodes.emitting,
      .nodes = nodes.count,
      .class_count = class_count,
      .padded_classes = static_cast<std::int32_t>(round_up(class_count + 1, kPanelRows)),
      .node_classes = nodes.classes.data(),
      .class_starts = nodes.class_starts.data(),
      .class_columns = nodes.class_columns.data(),
      .is_well_connected = is_connected,
      .formulas = formulas.data(),
      .term_count = static_cast<Term>(formulas.size()),
      .depths = by_depth.count(),
      .terms_by_depth = by_depth.items.data(),
      .depth_starts = by_depth.starts.data(),
      .users = users.items.data(),
      .user_starts = given.formulas.has_parameters() ? users.starts.data() : nullptr};

  view_ = apart;
  auto words =
      task.buffer<std::int32_t>(kPreparation, lay_out(view_, apart, nullptr, place_nothing));
  lay_out(view_, apart, words.data(),
          [&](std::int64_t offset, const void* from, std::int64_t bytes) {
            if (bytes > 0)
              std::memcpy(reinterpret_cast<std::byte*>(words.data()) + offset, from, bytes);
          });
  words_ = std::move(words).freeze();
  has_epsilon_cycles_ =
      std::ranges::find(formulas, Operation::star, &Formula::operation) != formulas.end();
}

PlanView Plan::view_at(const void* copy) const {
  PlanView moved = view_;
  lay_out(moved, view_, copy, place_nothing);
  return moved;
}

PlanView Plan::view_on(const Call& call, Device device) const {
  const auto copy = [&] {
    const std::size_t bytes = words().size_bytes();
    auto block = allocate_lasting(call, static_cast<std::int64_t>(bytes), device, "the graph");
    gpu::copy_and_wait(block.get(), words().data(), bytes, device, call.context().stream);
    return block;
  };
  return view_at(copies_->get<void>(device.index(), copy).get());
}

}  // namespace pathsum::detail::graph
