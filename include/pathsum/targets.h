// The label sequences of a batch.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <vector>

#include "pathsum/array.h"

namespace pathsum {

/// The label sequences of a batch. Ids and lengths may be of any integer type, on the host or on a
/// GPU.
class Targets {
 public:
  /// Copies one list of ids per utterance.
  // NOLINTNEXTLINE(misc-explicit-constructor)
  Targets(const std::vector<std::vector<std::int32_t>>& lists);
  /// The same, from braces.
  Targets(std::initializer_list<std::vector<std::int32_t>> lists)
      : Targets(std::vector<std::vector<std::int32_t>>(lists)) {}

  /// Views a [batch, width] array. Without lengths, trailing negative ids are padding.
  static Targets padded(const Matrix& ids, const std::optional<Vector>& lengths = {});

  /// Views the utterances' ids laid end to end.
  static Targets concatenated(const Vector& ids, const Vector& lengths);

  /// Concatenated ids form a single row.
  const Matrix& ids() const { return ids_; }
  /// How many ids each utterance has, unless padding tells.
  const std::optional<Vector>& lengths() const { return lengths_; }
  /// Whether the ids lie end to end.
  bool is_concatenated() const { return is_concatenated_; }

 private:
  Targets() = default;

  Matrix ids_;
  std::optional<Vector> lengths_;
  bool is_concatenated_ = false;
  std::shared_ptr<const void> storage_;
};

}  // namespace pathsum
