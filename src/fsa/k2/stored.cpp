#include "fsa/k2/stored.h"

#include <algorithm>
#include <cstring>

namespace pathsum::detail::k2 {
namespace {

constexpr std::int64_t kArcWords = sizeof(Arc) / sizeof(Index);

std::int64_t header_words(std::int64_t members) { return 2 * members + 4; }

std::span<const Arc> as_arcs(Indexes words) {
  return {reinterpret_cast<const Arc*>(words.data()), words.size() / kArcWords};
}

/// They end at the final arcs' destination, or else after the highest.
State count_states(std::span<const Arc> arcs, const Task& task) {
  std::int64_t highest = -2;
  for (std::size_t index = arcs.size(); index-- > 0;) {
    const Arc& arc = arcs[index];
    if (arc.label == kFinal) return next_state(std::max(arc.destination, 0), task) + 1;
    highest = std::max<std::int64_t>({highest, arc.source, arc.destination});
  }
  return next_state(highest + 2, task);
}

Columns offsets_of_arcs(std::span<const Arc> arcs, Indexes state_offsets, Indexes first_arcs,
                        const Task& task) {
  const Rows states{state_offsets, std::max(state_offsets.back(), 0)};
  const Rows members{first_arcs, std::ssize(arcs)};
  if (state_offsets.front() != 0 || first_arcs.front() != 0 || first_arcs.back() != members.total) {
    task.fail("the batch's offsets do not cover its ", arcs.size(), " arcs");
  }
  auto offsets = task.buffer<std::int64_t>("the states' offsets", states.total + 1);
  for (std::int64_t member = 0; member < members.size(); ++member) {
    const auto [first, beyond] = states.of(member, task);
    const auto [begin, end] = members.of(member, task);
    State previous = 0;
    for (Index arc = begin; arc < end; ++arc) {
      const State source = arcs[arc].source;
      if (source < previous || source >= beyond - first) {
        task.fail("arc ", arc, " leaves state ", source, ", but arcs must be in the order of their",
                  " sources, which are 0 to ", beyond - first - 2);
      }
      offsets[first + source + 1] = arc + 1;
      previous = source;
    }
  }
  for (std::int64_t state = 0; state < states.total; ++state) {
    offsets[state + 1] = std::max(offsets[state + 1], offsets[state]);
  }
  auto wide = task.buffer<std::int64_t>("the states' offsets", std::ssize(state_offsets));
  std::ranges::copy(state_offsets, wide.begin());
  return {Column::of(std::move(wide)), Column::of(std::move(offsets))};
}

}  // namespace

Columns read_stored(Indexes words, bool is_batch, const Task& task) {
  if (!is_batch) {
    const std::span<const Arc> arcs = as_arcs(words);
    return offsets_of_arcs(arcs, std::array{0, count_states(arcs, task)},
                           std::array{0, checked_index(std::ssize(arcs), task)}, task);
  }
  const std::int64_t members = words.empty() ? -1 : words[0];
  const std::int64_t left = std::ssize(words) - header_words(members);
  if (members < 0 || left < 0 || left % kArcWords != 0) {
    task.fail("the arcs have shape [", words.size(), "], which does not fit the ", members,
              " automata that their first word gives");
  }
  return offsets_of_arcs(as_arcs(words.last(left)), words.subspan(2, members + 1),
                         words.subspan(members + 3, members + 1), task);
}

Columns stored_batch(const Fsa& a, const Task& task) {
  const FsaView& view = a.view();
  const Fixed<Index> words(header_words(a.size()) + kArcWords * a.num_arcs(), task);
  words[0] = static_cast<Index>(a.size());
  words[1] = 0;
  for (std::int64_t member = 0; member <= a.size(); ++member) {
    words[2 + member] = static_cast<Index>(view.state_offsets[member]);
    words[3 + a.size() + member] = static_cast<Index>(view.arc_offsets[view.state_offsets[member]]);
  }
  if (a.num_arcs() > 0) {
    std::memcpy(&words[header_words(a.size())], view.arcs.data(), view.arcs.size_bytes());
  }
  return {words};
}

}  // namespace pathsum::detail::k2
