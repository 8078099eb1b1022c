#include "bindings/fsa.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>

#include <span>
#include <utility>

#include "bindings/arrays.h"
#include "fsa/operation.h"

namespace pathsum::python {
namespace {

using Entries = std::vector<std::pair<std::string, Label>>;
/// A row for each `Arc`, with the score's bits last.
using ArcRows = nb::ndarray<const std::int32_t, nb::shape<-1, 4>, nb::c_contig, nb::device::cpu>;
using Labels = nb::ndarray<const Label, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

void bind_symbols(const nb::module_& module) {
  nb::class_<Symbols>(module, "Symbols")
      .def("__init__",
           [](Symbols* self, Entries given) {
             std::vector<Symbols::Entry> entries;
             for (auto& [symbol, id] : given) entries.push_back({id, std::move(symbol)});
             new (self) Symbols(Symbols::from_entries(std::move(entries)));
           })
      .def("__len__", &Symbols::size)
      .def("entries",
           [](const Symbols& self) {
             Entries entries;
             for (const auto& [id, symbol] : self.entries()) entries.emplace_back(symbol, id);
             return entries;
           })
      .def("id", &Symbols::id)
      .def("symbol", &Symbols::symbol);
}

Fsa from_arcs(const ArcRows& rows, const std::optional<Labels>& outputs,
              const Resources& resources) {
  const std::span arcs(reinterpret_cast<const Arc*>(rows.data()), rows.shape(0));
  const auto labels = outputs ? std::span(outputs->data(), outputs->size()) : std::span<Label>();
  return compute(resources,
                 [&](const Context& context) { return Fsa::from_arcs(arcs, labels, context); });
}

/// Read-only views on the host: the arcs' words, the outputs, and the two arrays of offsets.
nb::tuple arrays(const Fsa& fsa) {
  const Fsa on_host = fsa.to(Device::cpu());
  const nb::capsule owner = owner_of(on_host);
  const auto share = [&]<class T>(std::span<const T> array) {
    static constexpr T kNothing{};  // NumPy would make up memory of its own for a null pointer
    return nb::ndarray<nb::numpy, const T>(array.empty() ? &kNothing : array.data(), {array.size()},
                                           owner);
  };
  const FsaView& view = on_host.view();
  const std::span words(reinterpret_cast<const std::int32_t*>(view.arcs.data()),
                        4 * view.arcs.size());
  return nb::make_tuple(share(words), share(view.outputs), share(view.state_offsets),
                        share(view.arc_offsets));
}

/// A view of the arcs' own scores, on their device.
auto scores_in_place(const Fsa& fsa) {
  constexpr std::int64_t kStride = sizeof(Arc) / sizeof(float);
  const Arc* arcs = fsa.view().arcs.data();
  float* first = fsa.num_arcs() == 0 ? nullptr : const_cast<float*>(&arcs->score);
  return share({std::make_shared<Fsa>(fsa), first}, {fsa.view().arcs.size()}, &kStride,
               nb::dtype<float>(), fsa.device());
}

}  // namespace

nb::tuple mapped(bool wants_maps, const Resources& resources,
                 const std::function<Fsa(ArcMaps*, const Context&)>& operation) {
  ArcMaps maps(wants_maps ? 2 : 0, {.may_stay_on_gpu = true});
  Fsa result = compute(resources, [&](const Context& context) {
    return operation(wants_maps ? &maps : nullptr, context);
  });
  nb::list arrays;
  for (ArcMap& map : maps) {
    const nb::object arcs =
        map.on_gpu == nullptr
            ? nb::cast(to_numpy(std::move(map.arcs)))
            : nb::cast(share(std::const_pointer_cast<std::int64_t>(map.on_gpu),
                             {static_cast<std::size_t>(result.num_arcs())}, nullptr,
                             nb::dtype<std::int64_t>(), result.device()));
    arrays.append(nb::make_tuple(arcs, to_numpy(std::move(map.offsets))));
  }
  return nb::make_tuple(std::move(result), arrays);
}

// NOLINTNEXTLINE(misc-const-correctness): every part is bound through the same signature
void bind_fsa(nb::module_& module) {
  module.attr("EPSILON") = kEpsilon;
  module.attr("FINAL") = kFinal;
  bind_symbols(module);
  nb::class_<Fsa>(module, "Fsa")
      .def_prop_ro("is_batch", &Fsa::is_batch)
      .def_prop_ro("is_transducer", &Fsa::is_transducer)
      .def_prop_ro("size", &Fsa::size)
      .def_prop_ro("num_states", &Fsa::num_states)
      .def_prop_ro("num_arcs", &Fsa::num_arcs)
      .def_prop_ro("gpu",
                   [](const Fsa& self) {
                     return self.device().is_cuda() ? std::optional(self.device().index())
                                                    : std::nullopt;
                   })
      .def_prop_ro("input_symbols", [](const Fsa& self) { return self.input_symbols(); })
      .def_prop_ro("output_symbols", [](const Fsa& self) { return self.output_symbols(); })
      .def_static("from_arcs", from_arcs, nb::arg(), nb::arg().none(), nb::arg())
      .def_static("batch",
                  [](const std::vector<Fsa>& members, const Resources& resources) {
                    return compute(resources, [&](const Context& context) {
                      return Fsa::batch(members, context);
                    });
                  })
      .def("arrays", arrays)
      .def("scores_in_place", scores_in_place)
      .def("first_arcs",
           [](const Fsa& self, const Resources& resources) {
             return to_numpy(compute(resources, [&](const Context& context) {
               return detail::first_arcs(detail::Call("Fsa", context), self);
             }));
           })
      .def("member", &Fsa::operator[])
      .def("with_symbols", &Fsa::with_symbols)
      .def("with_scores",
           [](const Fsa& self, const Input& scores, const Resources& resources) {
             const Vector view = view_of<1>(scores, "scores");
             return compute(resources, [&](const Context& context) {
               return self.with_scores(view, context);
             });
           })
      .def(
          "to",
          [](const Fsa& self, std::optional<int> gpu, const Resources& resources) {
            return compute(resources, [&](const Context& context) {
              return self.to(device_of(gpu), context);
            });
          },
          nb::arg().none(), nb::arg())
      .def("equals", &Fsa::operator==);
}

}  // namespace pathsum::python
