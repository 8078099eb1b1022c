// Operations that rearrange and combine automata.
//
// Each takes acceptors or transducers, singly or in batches, in any order of arcs, connected or
// not. Of two operands, a single automaton meets each member of a batch, and beside a transducer an
// acceptor outputs what it reads. Each arc of a result comes of at most one arc of each operand,
// and its score is the sum of theirs.
#pragma once

#include <cstdint>
#include <vector>

#include "pathsum/fsa.h"

namespace pathsum {

/// Which of a transducer's two labels is meant.
enum class Side : std::uint8_t { input, output };

/// Options for `arc_sort`.
struct ArcSortOptions {
  /// The label to sort by.
  Side by = Side::input;
  /// If given, it is filled.
  ArcMaps* arc_maps = nullptr;
};

/// Options for `project`.
struct ProjectOptions {
  /// The labels to keep.
  Side side = Side::input;
  /// If given, it is filled.
  ArcMaps* arc_maps = nullptr;
};

/// Options for `closure`.
struct ClosureOptions {
  /// Leaves out the path of no repeats.
  bool plus = false;
  /// If given, it is filled.
  ArcMaps* arc_maps = nullptr;
};

/// Feeds the outputs of `a` to `b`. The result is connected, and has exactly one path for each
/// pair of paths that agree. It is an acceptor if both operands are.
Fsa compose(const Fsa& a, const Fsa& b, const ArcMapOptions& options = {},
            const Context& context = {});

/// As `compose`, but it refuses transducers.
Fsa intersect(const Fsa& a, const Fsa& b, const ArcMapOptions& options = {},
              const Context& context = {});

/// Keeps the states and arcs that lie on a complete path, in their order.
Fsa connect(const Fsa& a, const ArcMapOptions& options = {}, const Context& context = {});

/// Connects, and numbers the states so that no arc leads to a lower one. Throws if a complete path
/// can go round a cycle other than a self-loop. Unless they are in such an order already, states go
/// by the most arcs on a path to them, and then by their old numbers.
Fsa top_sort(const Fsa& a, const ArcMapOptions& options = {}, const Context& context = {});

/// Sorts each state's arcs by label, with epsilon first and kFinal last, and then by destination.
/// It is stable.
Fsa arc_sort(const Fsa& a, const ArcSortOptions& options = {}, const Context& context = {});

/// Swaps labels and outputs.
Fsa invert(const Fsa& a, const ArcMapOptions& options = {}, const Context& context = {});

/// The acceptor of one side's labels.
Fsa project(const Fsa& a, const ProjectOptions& options = {}, const Context& context = {});

/// Each path, backwards.
Fsa reverse(const Fsa& a, const ArcMapOptions& options = {}, const Context& context = {});

/// The paths of `a`, and those of `b`.
Fsa union_of(const Fsa& a, const Fsa& b, const ArcMapOptions& options = {},
             const Context& context = {});

/// Each path of `a`, followed by each path of `b`.
Fsa concat(const Fsa& a, const Fsa& b, const ArcMapOptions& options = {},
           const Context& context = {});

/// Any number of paths of `a`, one after another.
Fsa closure(const Fsa& a, const ClosureOptions& options = {}, const Context& context = {});

/// Puts the paths of `parts[i]` in the place of each arc whose output is `labels[i]`. The arc's
/// score stays, and both of its labels go. Parts may use other parts, but none may come to use
/// itself. The second arc map is into `parts`.
Fsa replace(const Fsa& a, const Fsa& parts, const std::vector<Label>& labels,
            const ArcMapOptions& options = {}, const Context& context = {});

}  // namespace pathsum
