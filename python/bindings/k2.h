// What the bindings of `pathsum.k2` share. Their arrays go back as DLPack capsules.
#pragma once

#include "bindings/arrays.h"
#include "bindings/core.h"
#include "fsa/k2/writer.h"

namespace pathsum::python {

namespace k2 = detail::k2;

template <class T>
using HostArray = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using IndexArray = HostArray<k2::Index>;
/// Of any type and stride.
using HostVector = nb::ndarray<nb::ro, nb::ndim<1>, nb::device::cpu>;
/// Splits and values.
using ListArrays = std::tuple<IndexArray, IndexArray>;

inline k2::Indexes span_of(const IndexArray& array) { return {array.data(), array.size()}; }

k2::Rows rows_of(const IndexArray& splits, std::size_t total);
k2::Lists lists_of(const ListArrays& arrays);

/// `shape` has one or two sizes.
nb::object capsule_of(std::shared_ptr<const void> data, std::initializer_list<std::size_t> shape,
                      DType dtype, Device device = {});
nb::list capsules_of(const k2::Columns& columns);

/// Runs `work(task)` as a call with this name. One body serves every binding, to build quickly.
void run_as_task(const char* name, const Resources& resources,
                 const std::function<void(const detail::Task&)>& work);

template <class Work>
nb::list columns_from(const char* name, const Resources& resources, Work work) {
  k2::Columns columns;
  run_as_task(name, resources, [&](const detail::Task& task) { columns = work(task); });
  return capsules_of(columns);
}

template <class Work>
nb::tuple made_by(const char* name, const Resources& resources, Work work) {
  k2::Made made;
  run_as_task(name, resources, [&](const detail::Task& task) { made = work(task); });
  return nb::make_tuple(std::move(made.fsa), capsules_of(made.columns));
}

void bind_k2_rows(nb::module_& module);
void bind_k2_transducer(nb::module_& module);

}  // namespace pathsum::python
