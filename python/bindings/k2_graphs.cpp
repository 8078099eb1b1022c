// Automata in k2's layout. Python lends only valid ones, and only from the host, unless it says so.
#include <nanobind/stl/string_view.h>

#include "bindings/fsa.h"
#include "bindings/k2.h"
#include "fsa/k2/algorithms.h"
#include "fsa/k2/builders.h"
#include "fsa/k2/edits.h"
#include "fsa/k2/properties.h"
#include "fsa/k2/state_scores.h"
#include "fsa/k2/stored.h"
#include "fsa/k2/text.h"

namespace pathsum::python {
namespace {

using detail::Direction;
using detail::FsaAccess;
using detail::Task;

using ArcRows = nb::ndarray<const std::int32_t, nb::shape<-1, 4>, nb::c_contig>;
template <class T>
using Flat = nb::ndarray<const T, nb::ndim<1>, nb::c_contig>;

/// The arrays may be on a GPU. Nothing is checked.
Fsa borrow(const ArcRows& arcs, const Flat<std::int64_t>& state_offsets,
           const Flat<std::int64_t>& arc_offsets, bool is_batch) {
  return FsaAccess::trust(
      {.arcs = {reinterpret_cast<const Arc*>(arcs.data()), arcs.shape(0)},
       .state_offsets = {state_offsets.data(), state_offsets.size()},
       .arc_offsets = {arc_offsets.data(), arc_offsets.size()},
       .is_batch = is_batch,
       .epsilon = k2::kZero},
      std::make_shared<std::array<Input, 3>>(
          std::array{Input(arcs), Input(state_offsets), Input(arc_offsets)}),
      device_from_dlpack(arc_offsets.device_type(), arc_offsets.device_id(), "the automaton"));
}

/// The same arcs, on whichever device, with nothing cached.
Fsa view(const Fsa& a, bool is_batch, bool zero_is_epsilon,
         const std::optional<Flat<Label>>& outputs) {
  FsaView view = a.view();
  view.is_batch = is_batch;
  view.epsilon = zero_is_epsilon ? k2::kZero : kEpsilon;
  view.is_transducer = outputs.has_value();
  view.outputs = outputs ? std::span(outputs->data(), outputs->size()) : std::span<Label>();
  using Owners = std::pair<Fsa, std::optional<Flat<Label>>>;
  return FsaAccess::trust(view, std::make_shared<Owners>(a, outputs), a.device());
}

template <class T>
nb::object in_place(const Fsa& a, std::span<const T> items) {
  const std::shared_ptr<const void> data(std::make_shared<Fsa>(a), items.data());
  if constexpr (std::is_same_v<T, Arc>) {
    return capsule_of(data, {items.size(), 4}, DType::int32, a.device());
  } else {
    return capsule_of(data, {items.size()}, dtype_of<T>(), a.device());
  }
}

/// What the core takes for each kind of argument.
template <class T>
const T& unwrapped(const T& value) {
  return value;  // NOLINT(bugprone-return-const-ref-from-parameter): the binding holds it
}
k2::Indexes unwrapped(const IndexArray& array) { return span_of(array); }
const float* unwrapped(const HostArray<float>& array) { return array.data(); }
Vector unwrapped(const HostVector& array) { return view_of<1>(array, "values"); }
k2::Lists unwrapped(const ListArrays& arrays) { return lists_of(arrays); }
template <class T>
auto unwrapped(const std::vector<T>& all) {
  std::vector<std::decay_t<decltype(unwrapped(all[0]))>> views;
  views.reserve(all.size());
  for (const T& each : all) views.push_back(unwrapped(each));
  return views;
}

/// Binds `function(given..., task)` as a function of the public operation's name, the given
/// arguments and the resources.
template <class... Given, class Function>
void bind(nb::module_& module, const char* name, Function function) {
  module.def(
      name, [function](const char* operation, const Given&... given, const Resources& resources) {
        const auto work = [&](const Task& task) { return function(unwrapped(given)..., task); };
        using Result = decltype(work(std::declval<const Task&>()));
        if constexpr (std::is_same_v<Result, k2::Made>) {
          return made_by(operation, resources, work);
        } else if constexpr (std::is_same_v<Result, k2::Columns>) {
          return columns_from(operation, resources, work);
        } else {
          Result result{};
          run_as_task(operation, resources, [&](const Task& task) { result = work(task); });
          return result;
        }
      });
}

Semiring semiring_if(bool is_log) { return is_log ? Semiring::log : Semiring::tropical; }
Direction direction_if(bool is_forward) {
  return is_forward ? Direction::forward : Direction::backward;
}

void bind_sums(nb::module_& module) {
  bind<Fsa, bool, bool, bool>(
      module, "k2_state_scores",
      [](const Fsa& a, bool is_forward, bool is_log, bool is_double, const Task& task) {
        return k2::state_scores(a, direction_if(is_forward), {semiring_if(is_log), is_double},
                                task);
      });
  bind<Fsa, bool, bool>(module, "k2_arc_posteriors",
                        [](const Fsa& a, bool is_log, bool is_double, const Task& task) {
                          return k2::arc_posteriors(a, {semiring_if(is_log), is_double}, task);
                        });
  bind<Fsa, bool, bool, HostArray<float>, HostVector>(
      module, "k2_state_scores_gradient",
      [](const Fsa& a, bool is_forward, bool is_log, const float* scores, const Vector& upstream,
         const Task& task) {
        return k2::state_scores_gradient(a, direction_if(is_forward), semiring_if(is_log), scores,
                                         upstream, task);
      });
  bind<Fsa, bool, HostArray<float>, HostVector>(
      module, "k2_arc_posteriors_gradient",
      [](const Fsa& a, bool is_log, const float* scores, const Vector& upstream, const Task& task) {
        return k2::arc_posteriors_gradient(a, semiring_if(is_log), scores, upstream, task);
      });
  bind<Fsa, k2::Index>(module, "k2_spaced_paths", k2::spaced_paths);
}

void bind_algorithms(nb::module_& module) {
  bind<Fsa, std::string_view>(
      module, "k2_determinize", [](const Fsa& a, std::string_view pushing, const Task& task) {
        const auto semiring =
            pushing.empty() ? std::nullopt : std::optional(semiring_named(pushing));
        return k2::determinize_paths(a, semiring, task);
      });
  bind<Fsa>(module, "k2_bypass_epsilons", k2::bypass_epsilons);
  bind<Fsa, Fsa, std::vector<IndexArray>>(
      module, "k2_compose_members",
      [](const Fsa& a, const Fsa& b, const std::vector<k2::Indexes>& partners, const Task& task) {
        return k2::compose_members(
            a, b, partners.empty() ? std::nullopt : std::optional(partners[0]), task);
      });
  bind<Fsa, IndexArray>(module, "k2_take_members", k2::take_members);
  bind<std::vector<Fsa>>(module, "k2_join_members", k2::join_members);
  bind<Fsa>(module, "k2_sort_arcs", k2::sort_arcs);
  bind<Fsa, bool>(module, "k2_keep_useful_states", k2::keep_useful_states);
  bind<Fsa>(module, "k2_add_epsilon_loops", k2::add_epsilon_loops);
  bind<Fsa>(module, "k2_remove_epsilon_loops", k2::remove_epsilon_loops);
  bind<Fsa, HostVector, double>(module, "k2_keep_arcs", k2::keep_arcs);
  bind<Fsa>(module, "k2_loop_back", k2::loop_back);
  bind<Fsa>(module, "k2_reverse_arcs", k2::reverse_arcs);
  bind<Fsa>(module, "k2_unite_members", k2::unite_members);
  bind<Fsa, Fsa, Label>(module, "k2_insert_parts", k2::insert_parts);
  bind<Fsa, std::vector<ListArrays>>(module, "k2_spell_out", k2::spell_out);
}

}  // namespace

void bind_k2(nb::module_& module) {
  module.def("k2_borrow", borrow);
  module.def("k2_view", view, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("k2_arcs", [](const Fsa& a) { return in_place(a, a.view().arcs); });
  module.def("k2_outputs", [](const Fsa& a) { return in_place(a, a.view().outputs); });
  module.def("k2_offsets", [](const Fsa& a) {
    return nb::make_tuple(in_place(a, a.view().state_offsets), in_place(a, a.view().arc_offsets));
  });
  bind<IndexArray, bool>(module, "k2_read_stored", k2::read_stored);
  bind<Fsa>(module, "k2_stored_batch", k2::stored_batch);
  bind<Fsa>(module, "k2_properties", k2::properties_of);
  bind<Fsa>(module, "k2_check_scores", [](const Fsa& a, const Task& task) {
    k2::check_scores(a, task);
    return true;
  });
  bind<Fsa>(module, "k2_is_connected", k2::is_connected);

  bind<ListArrays, bool>(module, "k2_linear_graphs", k2::linear_graphs);
  bind<ListArrays, bool>(module, "k2_ctc_graphs", k2::ctc_graphs);
  bind<Label, bool>(module, "k2_ctc_topology", k2::ctc_topology);
  bind<Label>(module, "k2_token_loops", k2::token_loops);
  bind<ListArrays, float>(module, "k2_edit_graphs", k2::edit_graphs);

  bind<std::string_view, bool, int, int>(module, "k2_read_text", k2::read_text);
  bind<Fsa, bool, std::vector<IndexArray>, std::vector<ListArrays>>(module, "k2_write_text",
                                                                    k2::write_text);
  bind_sums(module);
  bind_algorithms(module);
  bind_k2_rows(module);
  bind_k2_transducer(module);
}

}  // namespace pathsum::python
