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

/// Sequences whose lengths have been checked.
class Sequences {
 public:
  /// `name` is the argument's. Ids that are on `device` stay there, and others come to the host.
  Sequences(const Call& call, const char* name, const GivenSequences& given, Device device);

  bool is_batch() const { return is_batch_; }
  std::int64_t size() const { return std::ssize(rows_); }
  std::int64_t total_length() const;

  const Matrix& ids() const { return ids_; }
  /// Each is a view of part of `ids()`, but says nothing of its device.
  const std::vector<Vector>& rows() const { return rows_; }

  /// For ids on the host. Throws unless each is a label.
  Buffer<Label> read(std::int64_t member, const Task& task) const;

  /// An automaton for each sequence.
  Fsa build(const Call& call, bool is_transducer,
            const std::function<Draft(std::int64_t member, const Task&)>& make) const;

 private:
  const char* name_;
  bool is_batch_;
  HostCopies copies_;
  Matrix ids_;
  std::vector<Vector> rows_;
};

/// `build(device)`. A GPU gives nothing if it meets a bad id, and the host then words the error.
Fsa build_on(Device device, const Context& context,
             const std::function<std::optional<Fsa>(Device)>& build);

Fsa linear_fsa(const GivenSequences& labels, const std::optional<GivenSequences>& outputs,
               const LinearFsaOptions& options, const Context& context);
Fsa ctc_graph(const GivenSequences& targets, const CtcGraphOptions& options,
              const Context& context);

}  // namespace pathsum::detail
