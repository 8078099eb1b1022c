// The operations that run on a GPU. Defined in cuda/, or in cuda/absent.cpp for a build without it.
//
// Their arguments have been checked, and their results are complete on return. One that gives
// nothing leaves the call to the host: the case is a rare one, or the host has an error to word.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/call.h"
#include "pathsum/algebra.h"
#include "pathsum/paths.h"

namespace pathsum::detail::gpu::automata {

/// These results have no symbols, and ArcMaps are as in the public functions.
std::optional<Fsa> arc_sort(const Call& call, const Fsa& a, Side side, ArcMaps* arc_maps);
std::optional<Fsa> connect(const Call& call, const Fsa& a, ArcMaps* arc_maps);
std::optional<Fsa> top_sort(const Call& call, const Fsa& a, ArcMaps* arc_maps);
std::optional<Fsa> prune(const Call& call, const Fsa& a, double beam, ArcMaps* arc_maps);
std::optional<Fsa> best_path(const Call& call, const Fsa& a, ArcMaps* arc_maps);
std::optional<Fsa> compose(const Call& call, const Fsa& a, const Fsa& b, ArcMaps* arc_maps);
std::optional<Fsa> with_scores(const Call& call, const Fsa& a, const Vector& scores);
Fsa member(const Call& call, const Fsa& a, std::int64_t index);
Fsa batch(const Call& call, std::span<const Fsa> members, bool is_transducer);

std::optional<std::vector<double>> total_score(const Call& call, const Fsa& a,
                                               const TotalScoreOptions& options);
/// Writes values from the host into an array of any floating type on a GPU.
void store(const Call& call, std::span<const double> values, const MutableVector& array);

/// [automata + 1]: where each one's arcs start.
std::vector<std::int64_t> first_arcs(const Call& call, const Fsa& a);

}  // namespace pathsum::detail::gpu::automata
