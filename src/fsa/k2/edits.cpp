#include "fsa/k2/edits.h"

#include <algorithm>

#include "fsa/arc_sort.h"
#include "fsa/connect.h"
#include "fsa/incoming.h"

namespace pathsum::detail::k2 {
namespace {

constexpr const char* kNumbers = "the states' new numbers";

/// Copies a graph's states but the last. `edit(arc, origin)` adds what each arc becomes, between
/// `before(state)` and `after(state)`.
template <class Before, class Edit, class After>
void copy_states(Writer& writer, const Graph& graph, Before before, Edit edit, After after) {
  for (State state = 0; state < graph.final_state(); ++state) {
    before(state);
    for (std::int64_t arc = graph.begin(state); arc < graph.end(state); ++arc) {
      edit(graph.arcs[arc], graph.first_arc + arc);
    }
    after(state);
    writer.end_state();
  }
}

constexpr auto kNothing = [](State) {};

auto copier(Writer& writer) {
  return [&writer](const Arc& arc, std::int64_t origin) {
    writer.add(arc.destination, arc.label, arc.score, origin);
  };
}

/// `write(writer, graph)` writes each automaton's states but the last.
template <class Write>
Made rewrite(const Fsa& a, std::int64_t added_arcs, const Task& task, Write write) {
  Writer writer(task, 1);
  writer.reserve(a.num_arcs() + added_arcs, a.num_states() + a.size());
  for_graphs(a, [&](const Graph& graph) {
    if (!graph.is_empty()) write(writer, graph);
    writer.end_automaton();
  });
  return std::move(writer).finish(a.is_batch());
}

template <class IsKept>
Made filter(const Fsa& a, const Task& task, IsKept is_kept) {
  return rewrite(a, 0, task, [&](Writer& writer, const Graph& graph) {
    const auto edit = [&](const Arc& arc, std::int64_t origin) {
      if (is_kept(arc, origin)) copier(writer)(arc, origin);
    };
    copy_states(writer, graph, kNothing, edit, kNothing);
  });
}

/// The new number of each state, when `added(arc)` states follow the source of each arc.
template <class Added>
Buffer<State> spread_states(const Graph& graph, const Task& task, Added added) {
  auto numbers = task.buffer<State>(kNumbers, graph.num_states);
  std::int64_t count = 0;
  for (State state = 0; state < graph.num_states; ++state) {
    numbers[state] = next_state(count++, task);
    for (std::int64_t arc = graph.begin(state); arc < graph.end(state); ++arc) count += added(arc);
  }
  return numbers;
}

/// The chains of `spell_out`. Arcs are numbered over the whole batch.
struct Chains {
  std::span<const Arc> arcs;
  std::span<const Lists> lists;
  Writer& writer;
  const Task& task;

  Indexes row_of(const Lists& list, std::int64_t arc) const {
    const Indexes row = list.of(arc, task);
    const bool ends_twice = !row.empty() && row.back() == kFinal && arcs[arc].label == kFinal;
    return ends_twice ? row.first(row.size() - 1) : row;
  }

  State links_after(std::int64_t arc) const {
    std::int64_t longest = 0;
    for (const Lists& list : lists) longest = std::max(longest, std::ssize(row_of(list, arc)));
    return static_cast<State>(arcs[arc].label == kFinal || longest == 0 ? longest : longest - 1);
  }

  void add_link(std::int64_t index, State place, bool is_last, State to) const {
    const Arc& arc = arcs[index];
    const bool is_final = is_last && arc.label == kFinal;
    const Label label = place == 0 ? std::max(arc.label, kZero) : kZero;
    writer.add(to, is_final ? kFinal : label, place == 0 ? arc.score : 0,
               place == 0 ? index : kNoArc);
    for (int list = 0; list < std::ssize(lists); ++list) {
      const Indexes row = row_of(lists[list], index);
      const Label value = place < std::ssize(row) ? row[place] : kZero;
      writer.column(1 + list).push_back(is_final ? kFinal : value);
    }
  }

  /// The state that has the arcs from `begin` to `end`, and then the states of their chains.
  void write(std::int64_t begin, std::int64_t end, const Buffer<State>& numbers) const {
    State entry = writer.state() + 1;
    for (std::int64_t arc = begin; arc < end; ++arc) {
      const State links = links_after(arc);
      add_link(arc, 0, links == 0, links == 0 ? numbers[arcs[arc].destination] : entry);
      entry += links;
    }
    writer.end_state();
    for (std::int64_t arc = begin; writer.state() < entry; ++arc) {
      const State exit = numbers[arcs[arc].destination];
      for (State place = 1, links = links_after(arc); place <= links; ++place) {
        add_link(arc, place, place == links, place == links ? exit : writer.state() + 1);
        writer.end_state();
      }
    }
  }
};

}  // namespace

Made take_members(const Fsa& a, Indexes chosen, const Task& task) {
  const auto graph_of = [&](Index member) {
    if (member < kNoIndex || member >= a.size()) {
      task.fail("there is no automaton ", member, " among ", a.size());
    }
    return member == kNoIndex ? Graph() : Graph::of(a.view(), member);
  };
  std::int64_t arcs = 0;
  std::int64_t states = 0;
  for (const Index member : chosen) {
    arcs += graph_of(member).num_arcs;
    states += graph_of(member).num_states;
  }
  Writer writer(task, 0);
  writer.reserve(arcs, states);
  for (const Index member : chosen) writer.add_automaton(graph_of(member));
  return std::move(writer).finish(true);
}

Made join_members(std::span<const Fsa> batches, const Task& task) {
  std::int64_t arcs = 0;
  std::int64_t states = 0;
  for (const Fsa& each : batches) {
    arcs += each.num_arcs();
    states += each.num_states();
  }
  Writer writer(task, 0);
  writer.reserve(arcs, states);
  for (const Fsa& each : batches) {
    for_graphs(each, [&](const Graph& graph) { writer.add_automaton(graph); });
  }
  return std::move(writer).finish(true);
}

Made sort_arcs(const Fsa& a, const Task& task) {
  auto ranks = task.buffer<RankedArc>("the order of a state's arcs");
  return rewrite(a, 0, task, [&](Writer& writer, const Graph& graph) {
    for (State state = 0; state < graph.final_state(); ++state) {
      rank_arcs(graph, state, Side::input, ranks, task);
      for (const RankedArc& ranked : ranks) {
        copier(writer)(graph.arcs[ranked.arc], graph.first_arc + ranked.arc);
      }
      writer.end_state();
    }
  });
}

Made keep_useful_states(const Fsa& a, bool in_order, const Task& task) {
  return rewrite(a, 0, task, [&](Writer& writer, const Graph& graph) {
    const Buffer<State> states = in_order ? useful_states_in_order(graph, task)
                                          : marked_states(useful_states(graph, task), task);
    auto numbers = task.buffer<State>(kNumbers, graph.num_states, kNoState);
    for (State number = 0; number < states.size(); ++number) numbers[states[number]] = number;
    for (State number = 0; number + 1 < states.size(); ++number) {
      for (const Arc& arc : graph.arcs_of(states[number])) {
        const State next = numbers[arc.destination];
        if (next == kNoState || arc.score == kImpossible) continue;
        writer.add(next, arc.label, arc.score, graph.first_arc + (&arc - graph.arcs));
      }
      writer.end_state();
    }
  });
}

Made add_epsilon_loops(const Fsa& a, const Task& task) {
  return rewrite(a, a.num_states(), task, [](Writer& writer, const Graph& graph) {
    const auto add_loop = [&](State state) { writer.add(state, kZero, 0, kNoArc); };
    copy_states(writer, graph, add_loop, copier(writer), kNothing);
  });
}

Made remove_epsilon_loops(const Fsa& a, const Task& task) {
  return filter(a, task, [](const Arc& arc, std::int64_t) {
    return arc.label != kZero || arc.source != arc.destination;
  });
}

Made keep_arcs(const Fsa& a, const Vector& values, double least, const Task& task) {
  return filter(a, task,
                [&](const Arc&, std::int64_t index) { return load_real(values, index) >= least; });
}

Made loop_back(const Fsa& a, const Task& task) {
  return rewrite(a, a.size(), task, [](Writer& writer, const Graph& graph) {
    const auto edit = [&](const Arc& arc, std::int64_t origin) {
      const bool is_final = arc.label == kFinal;
      writer.add(is_final ? 0 : arc.destination, is_final ? kZero : arc.label, arc.score, origin);
    };
    copy_states(writer, graph, kNothing, edit, [&](State state) {
      if (state == 0) writer.add(graph.final_state(), kFinal, 0, kNoArc);
    });
  });
}

Made reverse_arcs(const Fsa& a, const Task& task) {
  return rewrite(a, a.size(), task, [&](Writer& writer, const Graph& graph) {
    const State last = graph.final_state();
    const auto swapped = [&](State state) { return state == 0 ? last : state == last ? 0 : state; };
    const Incoming incoming(graph, task);
    for (State state = 0; state <= last; ++state) {
      for (const auto [source, index] : incoming.of(swapped(state))) {
        const Arc& arc = graph.arcs[index];
        writer.add(swapped(source), std::max(arc.label, kZero), arc.score, graph.first_arc + index);
      }
      if (state == last) writer.add(last + 1, kFinal, 0, kNoArc);
      writer.end_state();
    }
  });
}

Made unite_members(const Fsa& a, const Task& task) {
  Writer writer(task, 1);
  writer.reserve(a.num_arcs() + a.size(), a.num_states() + 2);
  State last = 1;
  for_graphs(a, [&](const Graph& graph) {
    if (graph.is_empty()) return;
    writer.add(last, kZero, 0, kNoArc);
    last += graph.final_state();
  });
  writer.end_state();
  for_graphs(a, [&](const Graph& graph) {
    const auto edit = [&, start = writer.state()](const Arc& arc, std::int64_t origin) {
      writer.add(arc.label == kFinal ? last : start + arc.destination, arc.label, arc.score,
                 origin);
    };
    copy_states(writer, graph, kNothing, edit, kNothing);
  });
  writer.end_automaton();
  return std::move(writer).finish(false);
}

Made insert_parts(const Fsa& a, const Fsa& parts, Label first_label, const Task& task) {
  const auto part_of = [&](const Arc& arc) {
    const std::int64_t part = std::int64_t{arc.label} - first_label;
    const bool has_one = arc.label != kFinal && part >= 0 && part < parts.size();
    return has_one ? std::optional(Graph::of(parts.view(), part)) : std::nullopt;
  };
  const auto states_for = [&](const Arc& arc) {
    return std::max(part_of(arc).value_or(Graph()).final_state(), 0);
  };
  Writer writer(task, 2);
  const auto add = [&](State to, Label label, float score, std::int64_t in_a,
                       std::int64_t in_part) {
    writer.add(to, label, score, in_a);
    writer.column(1).push_back(static_cast<Index>(in_part));
  };
  const auto add_part = [&](const Graph& part, State exit) {
    const auto edit = [&, start = writer.state()](const Arc& arc, std::int64_t origin) {
      const State to = arc.label == kFinal ? exit : start + arc.destination;
      add(to, std::max(arc.label, kZero), arc.score, kNoArc, origin);
    };
    copy_states(writer, part, kNothing, edit, kNothing);
  };
  for_graphs(a, [&](const Graph& graph) {
    const Buffer<State> numbers =
        spread_states(graph, task, [&](std::int64_t arc) { return states_for(graph.arcs[arc]); });
    for (State state = 0; state < graph.final_state(); ++state) {
      State entry = numbers[state] + 1;
      for (const Arc& arc : graph.arcs_of(state)) {
        const std::int64_t origin = graph.first_arc + (&arc - graph.arcs);
        if (!part_of(arc)) add(numbers[arc.destination], arc.label, arc.score, origin, kNoArc);
        if (states_for(arc) > 0) add(entry, kZero, arc.score, origin, kNoArc);
        entry += states_for(arc);
      }
      writer.end_state();
      for (const Arc& arc : graph.arcs_of(state)) {
        if (const auto part = part_of(arc)) add_part(*part, numbers[arc.destination]);
      }
    }
    writer.end_automaton();
  });
  return std::move(writer).finish(a.is_batch());
}

Made spell_out(const Fsa& a, std::span<const Lists> lists, const Task& task) {
  Writer writer(task, 1 + static_cast<int>(lists.size()));
  writer.reserve(a.num_arcs(), a.num_states());
  const Chains chains{a.view().arcs, lists, writer, task};
  for_graphs(a, [&](const Graph& graph) {
    const Buffer<State> numbers = spread_states(
        graph, task, [&](std::int64_t arc) { return chains.links_after(graph.first_arc + arc); });
    for (State state = 0; state < graph.final_state(); ++state) {
      chains.write(graph.offsets[state], graph.offsets[state + 1], numbers);
    }
    writer.end_automaton();
  });
  return std::move(writer).finish(a.is_batch());
}

}  // namespace pathsum::detail::k2
