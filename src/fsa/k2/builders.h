// k2's graphs, whose programs rely on how their states and arcs are numbered.
//
// The one column of each result holds its output labels.
#pragma once

#include "fsa/k2/writer.h"

namespace pathsum::detail::k2 {

/// It has no column.
Made linear_graphs(Lists labels, bool is_batch, const Task& task);

/// If `modified`, a repeated token needs no blank before it.
Made ctc_graphs(Lists targets, bool modified, const Task& task);
Made ctc_topology(Label max_token, bool modified, const Task& task);

/// One state, with a loop for each token but the blank.
Made token_loops(Label max_token, const Task& task);

/// Each token is read for nothing, or as label 0 for half an edit. A loop stands for a gap.
Made edit_graphs(Lists sequences, float gap_score, const Task& task);

}  // namespace pathsum::detail::k2
