// The label sequences that the builders are given, and the builders for either one or a batch.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "core/host_copies.h"
#include "fsa/draft.h"
#include "pathsum/builders.h"

namespace pathsum::detail {

/// One sequence or a batch, not yet checked. In one sequence too, trailing negative ids are
/// padding.
struct GivenSequences {
  Targets rows;
  bool is_batch = true;

  static GivenSequences one(const Vector& ids);
};

/// Sequences on the host, whose lengths have been checked.
class Sequences {
 public:
  /// `name` is the argument's.
  Sequences(const Call& call, const char* name, const GivenSequences& given);

  bool is_batch() const { return is_batch_; }
  std::int64_t size() const { return std::ssize(rows_); }
  std::int64_t total_length() const;

  /// Throws unless each id is a label from 0, or `kEpsilon`.
  Buffer<Label> read(std::int64_t member, const Task& task) const;

  /// An automaton for each sequence.
  Fsa build(const Call& call, bool is_transducer,
            const std::function<Draft(std::int64_t member, const Task&)>& make) const;

 private:
  const char* name_;
  bool is_batch_;
  HostCopies copies_;
  std::vector<Vector> rows_;
};

Fsa linear_fsa(const GivenSequences& labels, const std::optional<GivenSequences>& outputs,
               const Context& context);
Fsa ctc_graph(const GivenSequences& targets, const CtcGraphOptions& options,
              const Context& context);

}  // namespace pathsum::detail
