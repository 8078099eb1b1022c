// Automata made from label sequences, and the CTC topologies. Every score in them is 0.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "pathsum/fsa.h"
#include "pathsum/targets.h"

namespace pathsum {

/// Options for `linear_fsa`.
struct LinearFsaOptions {
  /// Where to build. The default is where the labels are.
  std::optional<Device> device = {};
};

/// Options for `ctc_graph`.
struct CtcGraphOptions {
  /// The blank's column. It cannot be negative, since the number of columns is not known.
  std::int64_t blank = 0;
  /// Where to build. The default is where the targets are.
  std::optional<Device> device = {};
};

/// Options for `ctc_topology`.
struct CtcTopologyOptions {
  /// A negative one counts from the end.
  std::int64_t blank = 0;
  /// About 3 arcs for each class, in place of one for each pair of classes. A repeated token then
  /// needs no blank: n frames of one token give any number of it from 1 to n.
  bool compact = false;
  /// Where to build.
  Device device = {};
};

/// The acceptor of one sequence, which may hold `kEpsilon`.
Fsa linear_fsa(const std::vector<Label>& labels, const LinearFsaOptions& options = {},
               const Context& context = {});
/// A batch, with an acceptor for each sequence.
Fsa linear_fsa(const Targets& labels, const LinearFsaOptions& options = {},
               const Context& context = {});

/// The transducer of one pair of sequences. The shorter is padded with `kEpsilon`.
Fsa linear_fsa(const std::vector<Label>& labels, const std::vector<Label>& outputs,
               const LinearFsaOptions& options = {}, const Context& context = {});
/// A batch, with a transducer for each pair of sequences.
Fsa linear_fsa(const Targets& labels, const Targets& outputs, const LinearFsaOptions& options = {},
               const Context& context = {});

/// A transducer with one path for each CTC alignment of the target. It reads a column for each
/// frame, and outputs each token on its first frame.
Fsa ctc_graph(const std::vector<Label>& target, const CtcGraphOptions& options = {},
              const Context& context = {});
/// A batch, with such a transducer for each target.
Fsa ctc_graph(const Targets& targets, const CtcGraphOptions& options = {},
              const Context& context = {});

/// The transducer that reads any columns, merges repeats and drops blanks. A token's id is its
/// column.
Fsa ctc_topology(std::int64_t num_classes, const CtcTopologyOptions& options = {},
                 const Context& context = {});

}  // namespace pathsum
