// Rearranging automata on the host, with the states and arcs numbered as k2 numbers them.
//
// The first column of each result is its arc map. Dead ends stay, unless it says otherwise.
#pragma once

#include "fsa/k2/writer.h"

namespace pathsum::detail::k2 {

/// The chosen automata, as a batch with no column. kNoIndex chooses one with no states.
Made take_members(const Fsa& a, Indexes chosen, const Task& task);
/// The same for every member of each in turn. Unlike `Fsa::batch`, it copies them only once.
Made join_members(std::span<const Fsa> batches, const Task& task);

/// What `arc_sort`, `connect` and `top_sort` give, in a little over half of their memory.
Made sort_arcs(const Fsa& a, const Task& task);
Made keep_useful_states(const Fsa& a, bool in_order, const Task& task);

/// An epsilon loop becomes the first arc of each state but the last.
Made add_epsilon_loops(const Fsa& a, const Task& task);
Made remove_epsilon_loops(const Fsa& a, const Task& task);

/// Keeps every state, and the arcs whose value is `least` or more.
Made keep_arcs(const Fsa& a, const Vector& values, double least, const Task& task);

/// Final arcs lead back to the start as epsilons, and the start becomes final.
Made loop_back(const Fsa& a, const Task& task);

/// The first and last states change places, and a new last state follows.
Made reverse_arcs(const Fsa& a, const Task& task);

/// One automaton, whose start has an epsilon to each member of the batch.
Made unite_members(const Fsa& a, const Task& task);

/// Each arc with label `first_label + i` becomes an epsilon into a copy of `parts[i]`. The second
/// column is the map into `parts`.
Made insert_parts(const Fsa& a, const Fsa& parts, Label first_label, const Task& task);

/// Each arc becomes a chain with room for its row of each of `lists`. The label and the score go on
/// the first arc, but a final arc's label goes on one more at the end. A column follows for each of
/// `lists`, which has kFinal on the final arcs and 0 where a row has run out.
Made spell_out(const Fsa& a, std::span<const Lists> lists, const Task& task);

}  // namespace pathsum::detail::k2
