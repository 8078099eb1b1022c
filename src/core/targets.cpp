#include "pathsum/targets.h"

#include <utility>

namespace pathsum {

Targets::Targets(const std::vector<std::vector<std::int32_t>>& lists) {
  struct Storage {
    std::vector<std::int32_t> ids;
    std::vector<std::size_t> lengths;
  };
  auto storage = std::make_shared<Storage>();
  for (const auto& list : lists) {
    storage->ids.insert(storage->ids.end(), list.begin(), list.end());
    storage->lengths.push_back(list.size());
  }
  *this = concatenated(storage->ids, storage->lengths);
  storage_ = std::move(storage);
}

Targets Targets::padded(const Matrix& ids, const std::optional<Vector>& lengths) {
  Targets targets;
  targets.ids_ = ids;
  targets.lengths_ = lengths;
  return targets;
}

Targets Targets::concatenated(const Vector& ids, const Vector& lengths) {
  Targets targets = padded(
      Matrix(ids.data, ids.dtype, {1, ids.shape[0]}, {0, ids.strides[0]}, ids.device), lengths);
  targets.is_concatenated_ = true;
  return targets;
}

}  // namespace pathsum
