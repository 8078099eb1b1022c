#include "bindings/k2.h"
#include "fsa/k2/algorithms.h"

namespace pathsum::python {
namespace {

using detail::Task;

constexpr const char* kName = "k2.ragged";

Vector vector_of(const HostVector& array) { return view_of<1>(array, "values"); }

nb::list take_rows(const IndexArray& splits, std::size_t total, const IndexArray& chosen,
                   const std::optional<HostVector>& values, const Resources& resources) {
  const auto view = view_of<1>(values, "values");
  const k2::Rows rows = rows_of(splits, values ? values->size() : total);
  return columns_from(kName, resources, [&](const Task& task) {
    return k2::take_rows(rows, span_of(chosen), view, task);
  });
}

nb::list reduce_rows(const IndexArray& splits, const HostVector& values,
                     const std::optional<IndexArray>& through, std::uint8_t reduction,
                     double initial, const Resources& resources) {
  const k2::Rows rows = rows_of(splits, through ? through->size() : values.size());
  const auto indexes = through ? std::optional(span_of(*through)) : std::nullopt;
  return columns_from(kName, resources, [&](const Task& task) {
    return k2::reduce_rows(rows, vector_of(values), indexes, static_cast<k2::Reduction>(reduction),
                           initial, task);
  });
}

nb::list matching_stats(const ListArrays& groups, Label boundary, const HostArray<float>& scores,
                        const IndexArray& counts, const Resources& resources) {
  return columns_from("k2.get_best_matching_stats", resources, [&](const Task& task) {
    const std::size_t tokens = std::get<1>(groups).size();
    if (scores.size() != tokens || counts.size() != tokens) {
      task.fail("there are ", tokens, " tokens, ", scores.size(), " scores and ", counts.size(),
                " counts");
    }
    return k2::matching_stats(lists_of(groups), boundary, scores.data(), counts.data(), task);
  });
}

nb::object pad_rows(const IndexArray& splits, const HostVector& values, double filler,
                    bool repeats_edge, bool is_on_left, const Resources& resources) {
  const k2::Rows rows = rows_of(splits, values.size());
  k2::Column matrix;
  run_as_task(kName, resources, [&](const Task& task) {
    matrix = k2::pad_rows(rows, vector_of(values), {filler, repeats_edge, is_on_left}, task);
  });
  const auto height = static_cast<std::size_t>(rows.size());
  return capsule_of(matrix.data, {height, height == 0 ? 0 : matrix.size / height}, matrix.dtype);
}

/// The splits and values of a list of lists of int32. Anything else gives None.
nb::object from_lists(nb::handle given) {
  if (!nb::isinstance<nb::list>(given)) return nb::none();
  const auto rows = nb::borrow<nb::list>(given);
  std::size_t total = 0;
  for (const nb::handle row : rows) {
    if (!nb::isinstance<nb::list>(row)) return nb::none();
    total += nb::borrow<nb::list>(row).size();
  }
  if (!std::in_range<k2::Index>(total)) return nb::none();
  const auto splits = std::make_shared<std::vector<k2::Index>>(1);
  const auto values = std::make_shared<std::vector<k2::Index>>(total);
  splits->reserve(rows.size() + 1);
  k2::Index count = 0;
  for (const nb::handle row : rows) {
    for (const nb::handle item : nb::borrow<nb::list>(row)) {
      if (!nb::try_cast(item, (*values)[count++], false)) return nb::none();
    }
    splits->push_back(count);
  }
  return capsules_of(
      {{{splits, splits->data()}, std::ssize(*splits)}, {{values, values->data()}, count}});
}

nb::list to_lists(const IndexArray& splits, const IndexArray& values) {
  const k2::Indexes bounds = rows_of(splits, values.size()).splits;
  if (bounds.front() < 0 || std::cmp_greater(bounds.back(), values.size()) ||
      !std::ranges::is_sorted(bounds)) {
    throw ArgumentError(detail::message(kName, ": row_splits must rise from 0 to ", values.size()));
  }
  nb::list rows;
  for (std::size_t row = 0; row + 1 < bounds.size(); ++row) {
    const auto list = nb::steal(PyList_New(bounds[row + 1] - bounds[row]));
    if (!list.is_valid()) throw nb::python_error();
    for (k2::Index at = bounds[row]; at < bounds[row + 1]; ++at) {
      PyList_SET_ITEM(list.ptr(), at - bounds[row], nb::int_(values.data()[at]).release().ptr());
    }
    rows.append(list);
  }
  return rows;
}

}  // namespace

k2::Rows rows_of(const IndexArray& splits, std::size_t total) {
  if (splits.size() == 0) throw ArgumentError("k2.ragged: row_splits is empty");
  return {span_of(splits), static_cast<std::int64_t>(total)};
}

k2::Lists lists_of(const ListArrays& arrays) {
  const auto& [splits, values] = arrays;
  return {rows_of(splits, values.size()), values.data()};
}

nb::object capsule_of(std::shared_ptr<const void> data, std::initializer_list<std::size_t> shape,
                      DType dtype, Device device) {
  // PyTorch would never release the owner of a null pointer.
  static std::int64_t nothing = 0;
  void* first = data != nullptr || device.is_cuda() ? const_cast<void*>(data.get()) : &nothing;
  const int type = device.is_cuda() ? nb::device::cuda::value : nb::device::cpu::value;
  return nb::cast(Output(first, shape, owner_of(std::move(data)), {}, dlpack_type(dtype), type,
                         device.index()));
}

nb::list capsules_of(const k2::Columns& columns) {
  nb::list capsules;
  for (const k2::Column& column : columns) {
    capsules.append(capsule_of(column.data, {static_cast<std::size_t>(column.size)}, column.dtype));
  }
  return capsules;
}

void run_as_task(const char* name, const Resources& resources,
                 const std::function<void(const Task&)>& work) {
  compute(resources, [&](const Context& context) {
    detail::run_task(detail::Call(name, context), 0, std::cref(work));
  });
}

void bind_k2_rows(nb::module_& module) {
  const auto any = nb::arg();
  const auto maybe = nb::arg().none();
  module.def("k2_row_ids",
             [](const IndexArray& splits, std::size_t total, const Resources& limits) {
               return columns_from(kName, limits, [&](const Task& task) {
                 return k2::row_ids(rows_of(splits, total), task);
               });
             });
  module.def("k2_gather", [](const HostVector& values, const IndexArray& indexes, double filler,
                             const Resources& limits) {
    return columns_from("k2.index_select", limits, [&](const Task& task) {
      return k2::gather(vector_of(values), span_of(indexes), filler, task);
    });
  });
  module.def("k2_add_at", [](const nb::ndarray<nb::device::cpu>& sums, const IndexArray& indexes,
                             const HostVector& values, const Resources& limits) {
    run_as_task("k2.index_add", limits, [&](const Task& task) {
      k2::add_at(view_of<1>(sums, "in_out"), span_of(indexes), vector_of(values), task);
    });
  });
  module.def("k2_take_rows", take_rows, any, any, any, maybe, any);
  module.def("k2_reduce_rows", reduce_rows, any, any, maybe, any, any, any);
  module.def("k2_drop_values", [](const IndexArray& splits, const HostVector& values, double low,
                                  double high, const Resources& limits) {
    return columns_from(kName, limits, [&](const Task& task) {
      return k2::drop_values(rows_of(splits, values.size()), vector_of(values), low, high, task);
    });
  });
  module.def("k2_sort_rows",
             [](const IndexArray& splits, const nb::ndarray<nb::device::cpu>& values,
                bool descending, const Resources& limits) {
               return columns_from(kName, limits, [&](const Task& task) {
                 return k2::sort_rows(rows_of(splits, values.size()), view_of<1>(values, "values"),
                                      descending, task);
               });
             });
  module.def("k2_spread", [](const IndexArray& splits, std::size_t total, const HostVector& values,
                             const Resources& limits) {
    return columns_from(kName, limits, [&](const Task& task) {
      return k2::spread(rows_of(splits, total), vector_of(values), task);
    });
  });
  module.def("k2_pad_rows", pad_rows);
  module.def("k2_from_lists", from_lists);
  module.def("k2_to_lists", to_lists);
  module.def("k2_unique_lists",
             [](const IndexArray& groups, const ListArrays& arrays, const Resources& limits) {
               return columns_from(kName, limits, [&](const Task& task) {
                 const k2::Lists lists = lists_of(arrays);
                 return k2::unique_lists(rows_of(groups, lists.size()), lists, task);
               });
             });
  module.def("k2_matching_stats", matching_stats);
}

}  // namespace pathsum::python
