#include "loss/graph/nodes.h"

#include "fsa/sorting.h"

namespace pathsum::detail::graph {
namespace {

/// A node with more links than this sums them in parts. That bounds a float's rounding, the padding
/// of a panel, and the work of one GPU thread.
constexpr std::int32_t kLongestRow = 2048;
constexpr std::int32_t kLinksInAPart = 512;

/// Stands for the final node until the others have been counted.
constexpr Node kFinalSoFar = -2;

/// The distinct pairs of a destination and a label, each of which is an emitting node.
class Entrances {
 public:
  struct Entrance {
    Label label;
    State state;
    std::int32_t number;

    auto operator<=>(const Entrance&) const = default;
  };

  Buffer<Entrance> all;

  Entrances(State states, const Task& task)
      : all(task.budget(), kPreparation),
        latest_(task.budget(), kPreparation, states, HashIndex::kAbsent),
        earlier_(task.budget(), kPreparation) {}

  /// Most states have one label, and need no hashing.
  std::int32_t number(State state, Label label) {
    const auto fresh = static_cast<std::int32_t>(all.size());
    std::int32_t& latest = latest_[state];
    if (latest == HashIndex::kAbsent) {
      latest = fresh;
    } else if (all[latest].label != label) {
      remember(state, all[latest].label, latest);
      latest = remember(state, label, fresh);
    }
    if (latest == fresh) all.push_back({label, state, fresh});
    return latest;
  }

 private:
  std::int32_t remember(State state, Label label, std::int32_t number) {
    return earlier_.find_or_add(hash_with(hash_with(0, state), label), number, [&](auto known) {
      return all[known].state == state && all[known].label == label;
    });
  }

  Buffer<std::int32_t> latest_;
  HashIndex earlier_;
};

}  // namespace

Nodes::Nodes(const Network& network, const Task& task)
    : links(task.budget(), kPreparation),
      classes(task.budget(), kPreparation),
      class_starts(task.budget(), kPreparation),
      class_columns(task.budget(), kPreparation) {
  check_size(network.draft.arcs.size(), task);
  add_links(network, task);
  if (links.size() > kLongestRow) {
    split_long_rows(&Link::destination, &Link::source, task);
    split_long_rows(&Link::source, &Link::destination, task);
  }
  check_size(links.size(), task);
  for (Link& link : links) {
    if (link.destination == kFinalSoFar) link.destination = count;
  }
  ++count;
}

void Nodes::add_links(const Network& network, const Task& task) {
  const Graph graph = network.draft.graph();
  constexpr Node kSeveral = -3;
  // At first, each state's only way in.
  auto state_nodes = task.buffer<Node>(kPreparation, graph.num_states, kNoNode);
  const auto enter = [&](State state, Node node) {
    state_nodes[state] = state_nodes[state] == kNoNode ? node : kSeveral;
  };

  Entrances entrances(graph.num_states, task);
  links.reserve(graph.num_arcs);
  for (std::int64_t index = 0; index < graph.num_arcs; ++index) {
    const Arc& arc = graph.arcs[index];
    if (arc.label == graph.epsilon) state_nodes[arc.destination] = kSeveral;
    const bool emits = arc.label != graph.epsilon && arc.label != kFinal;
    links.push_back({arc.source, emits ? entrances.number(arc.destination, arc.label) : kNoNode,
                     network.term(index)});
    task.advance(8);
  }

  stoppable_sort(entrances.all, task);
  auto entrance_nodes = task.buffer<Node>(kPreparation, entrances.all.size());
  emitting = static_cast<Node>(round_up(entrances.all.size() + 1, kPanelRows));
  classes.reserve(emitting);
  classes.push_back(0);
  for (const auto& [label, state, number] : entrances.all) {
    const auto node = static_cast<Node>(classes.size());
    if (class_columns.empty() || class_columns.back() != label) {
      class_columns.push_back(label);
      class_starts.push_back(node);
    }
    classes.push_back(static_cast<std::int32_t>(class_columns.size() - 1));
    entrance_nodes[number] = node;
    enter(state, node);
  }
  class_starts.push_back(static_cast<Node>(classes.size()));
  classes[kStartNode] = static_cast<std::int32_t>(class_columns.size());
  classes.resize(emitting, classes[kStartNode]);

  count = emitting;
  if (graph.is_empty()) return;
  enter(0, kStartNode);
  for (Node& node : state_nodes) {
    if (node == kSeveral) node = count++;
  }
  state_nodes[graph.final_state()] = kFinalSoFar;
  for (std::int64_t index = 0; index < graph.num_arcs; ++index) {
    Link& link = links[index];
    link.source = state_nodes[link.source];
    link.destination = link.destination == kNoNode ? state_nodes[graph.arcs[index].destination]
                                                   : entrance_nodes[link.destination];
  }
  const auto join = [&](Node node, State state) {
    if (state_nodes[state] != node) links.push_back({node, state_nodes[state], kFree});
  };
  join(kStartNode, 0);
  for (const auto& entrance : entrances.all) join(entrance_nodes[entrance.number], entrance.state);
}

void Nodes::split_long_rows(Node Link::* end, Node Link::* other_end, const Task& task) {
  struct Row {
    std::int32_t length = 0;
    std::int32_t room = 0;
    Node part = kNoNode;
  };
  auto rows = task.buffer<Row>(kPreparation, count);
  for (const Link& link : links) {
    if (link.*end != kFinalSoFar) ++rows[link.*end].length;
  }
  for (std::int64_t index = 0, given = links.size(); index < given; ++index) {
    const Node node = links[index].*end;
    if (node == kFinalSoFar || rows[node].length <= kLongestRow) continue;
    Row& row = rows[node];
    if (row.room == 0) {
      row.room = kLinksInAPart;
      row.part = count++;
      links.push_back({node, node, kFree});
      links.back().*other_end = row.part;
    }
    --row.room;
    links[index].*end = row.part;
  }
  task.advance(4 * links.size());
}

}  // namespace pathsum::detail::graph
