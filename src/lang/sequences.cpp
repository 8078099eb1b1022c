#include "lang/sequences.h"

#include <algorithm>
#include <limits>

#include "fsa/operation.h"
#include "lang/builder_arcs.h"
#include "lang/gpu.h"

namespace pathsum::detail {
namespace {

Vector part_of(const Matrix& ids, std::int64_t row, std::int64_t first, std::int64_t length) {
  const std::int64_t offset = length == 0 ? 0 : row * ids.strides[0] + first * ids.strides[1];
  return {static_cast<const std::byte*>(ids.data) + offset * size_of(ids.dtype),
          ids.dtype,
          {length},
          {ids.strides[1]}};
}

std::vector<std::int64_t> lengths_before_padding(const Call& call, const Matrix& ids) {
  if (ids.device.is_cuda()) return gpu::automata::lengths_before_padding(call, ids);
  std::vector<std::int64_t> lengths(ids.shape[0], ids.shape[1]);
  for (std::int64_t row = 0; row < ids.shape[0]; ++row) {
    std::int64_t& length = lengths[row];
    while (length > 0 && load_integer(ids, row, length - 1) < 0) --length;
  }
  return lengths;
}

std::vector<Vector> rows_of_lengths(const Call& call, const char* name, const Matrix& ids,
                                    const Vector& lengths, bool is_concatenated) {
  if (!is_concatenated && lengths.size() != ids.shape[0]) {
    call.fail(name, " has ", ids.shape[0], " rows, but ", lengths.size(), " lengths");
  }
  std::vector<Vector> rows;
  std::int64_t first = 0;
  for (std::int64_t row = 0; row < lengths.size(); ++row) {
    const std::int64_t length = load_integer(lengths, row);
    if (length < 0 || length > ids.shape[1] - first) {
      call.fail("row ", row, " of ", name, " has length ", length, ", but it must be from 0 to ",
                ids.shape[1] - first);
    }
    rows.push_back(part_of(ids, is_concatenated ? 0 : row, first, length));
    if (is_concatenated) first += length;
  }
  if (is_concatenated && first != ids.shape[1]) {
    call.fail("the lengths of ", name, " add up to ", first, ", but it holds ", ids.shape[1],
              " ids");
  }
  return rows;
}

}  // namespace

GivenSequences GivenSequences::one(const Vector& ids) {
  return {Targets::padded({ids.data, ids.dtype, {1, ids.size()}, {0, ids.strides[0]}, ids.device}),
          false};
}

Sequences::Sequences(const Call& call, const char* name, const GivenSequences& given, Device device)
    : name_(name), is_batch_(given.is_batch) {
  const Targets& targets = given.rows;
  call.check_view(name, targets.ids());
  const std::int64_t count = targets.lengths() ? targets.lengths()->size() : targets.ids().shape[0];
  if (is_batch_) {
    constexpr std::int64_t kRowBytes = sizeof(Vector) + sizeof(Draft);
    call.require_memory(
        std::min(count, std::numeric_limits<std::int64_t>::max() / kRowBytes) * kRowBytes,
        [&] { return message("a batch of ", count); });
  }
  ids_ = targets.ids();
  if (ids_.device != device) ids_ = copies_.of(ids_, call.context().stream);
  if (!targets.lengths()) {
    const std::vector<std::int64_t> lengths = lengths_before_padding(call, ids_);
    rows_ = rows_of_lengths(call, name, ids_, lengths, false);
    return;
  }
  call.check_view("the array of lengths", *targets.lengths());
  const Vector lengths = copies_.of(*targets.lengths(), call.context().stream);
  rows_ = rows_of_lengths(call, name, ids_, lengths, targets.is_concatenated());
}

std::int64_t Sequences::total_length() const {
  std::int64_t total = 0;
  for (const Vector& row : rows_) total += row.size();
  return total;
}

Buffer<Label> Sequences::read(std::int64_t member, const Task& task) const {
  const Vector& row = rows_[member];
  auto labels = task.buffer<Label>("the labels", row.size());
  for (std::int64_t position = 0; position < row.size(); ++position) {
    const std::int64_t id = load_integer(row, position);
    if (!is_label(id)) {
      task.fail(name_, " holds ", show_element(row.data, row.dtype, position * row.strides[0]),
                " at position ", position,
                ", but ids are whole numbers from 0 to 2**31 - 1, and padding must come last");
    }
    labels[position] = static_cast<Label>(id);
    task.advance(2);
  }
  return labels;
}

Fsa Sequences::build(const Call& call, bool is_transducer,
                     const std::function<Draft(std::int64_t, const Task&)>& make) const {
  const Making making{.form = {.is_transducer = is_transducer},
                      .count = size(),
                      .is_batch = is_batch_,
                      .work = 20.0 * static_cast<double>(total_length())};
  return make_fsa(call, making, make);
}

Fsa build_on(Device device, const Context& context,
             const std::function<std::optional<Fsa>(Device)>& build) {
  if (auto built = build(device)) return *built;
  return build(Device::cpu()).value().to(device, context);
}

}  // namespace pathsum::detail
