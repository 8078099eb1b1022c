#include "pathsum/fsa.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/arena.h"
#include "core/cache.h"
#include "core/gpu.h"
#include "core/host_copies.h"
#include "core/workspace.h"
#include "fsa/gpu.h"
#include "fsa/operation.h"

namespace pathsum {

using detail::Call;
using detail::Draft;
using detail::FsaAccess;
using detail::Graph;
using detail::Task;

namespace {

constexpr std::array<std::int64_t, 2> kZeros{};

template <class... Owned>
std::shared_ptr<const void> owner_of(Owned&&... owned) {
  return std::make_shared<std::tuple<std::decay_t<Owned>...>>(std::forward<Owned>(owned)...);
}

/// The highest state, which is added if no arc is final.
std::int64_t last_state_of(std::span<const Arc> arcs, const Task& task) {
  std::int64_t highest = 0;
  bool has_final = false;
  for (const Arc& arc : arcs) {
    if (arc.source < 0 || arc.destination < 0) {
      task.fail("arc ", &arc - arcs.data(), " goes from ", arc.source, " to ", arc.destination,
                ", but states start at 0");
    }
    highest = std::max<std::int64_t>({highest, arc.source, arc.destination});
    has_final = has_final || arc.label == kFinal;
  }
  return has_final ? highest : highest + 1;
}

}  // namespace

Fsa FsaAccess::trust(const FsaView& view, std::shared_ptr<const void> owner, Device device) {
  Fsa fsa;
  fsa.view_ = view;
  fsa.owner_ = std::move(owner);
  fsa.device_ = device;
  return fsa;
}

Fsa::Fsa()
    : view_{.state_offsets = kZeros, .arc_offsets = std::span(kZeros).first(1)},
      cache_(std::make_shared<detail::Cache>()) {}

Fsa Fsa::from_arcs(std::span<const Arc> arcs, std::span<const Label> outputs,
                   const Context& context) {
  const Call call("Fsa", context);
  if (!outputs.empty() && outputs.size() != arcs.size()) {
    call.fail("there are ", outputs.size(), " outputs for ", arcs.size(), " arcs");
  }
  if (arcs.empty()) return {};
  const Fsa fsa = detail::run_task(call, 0, [&](const Task& task) {
    const std::int64_t states = detail::next_state(last_state_of(arcs, task), task) + 1;
    return detail::to_fsa(Draft::sorted_by_source(arcs, outputs, states, task));
  });
  detail::validate(call, fsa.view());
  return fsa;
}

Fsa Fsa::borrow(const FsaView& view, std::shared_ptr<const void> owner) {
  const Context context;
  detail::validate(Call("Fsa", context), view);
  return FsaAccess::trust(view, std::move(owner));
}

Fsa Fsa::batch(std::span<const Fsa> members, const Context& context) {
  const Call call("Fsa.batch", context);
  detail::Making making{.form = {}, .is_batch = true};
  detail::Form& form = making.form;
  for (const Fsa& fsa : members) {
    detail::check_alike(call, members.front(), fsa);
    making.epsilon = fsa.view_.epsilon;
    form.is_transducer = form.is_transducer || fsa.is_transducer();
  }
  for (const Fsa& fsa : members) {
    form.input_symbols =
        merged_symbols(call, form.input_symbols, fsa.input_symbols(), "two members' labels");
    if (!form.is_transducer) continue;
    form.output_symbols =
        merged_symbols(call, form.output_symbols, fsa.output_symbols(), "two members' outputs");
  }
  const auto on_gpu = [&] {
    return detail::gpu::automata::batch(call, members, form.is_transducer);
  };
  if (auto joined = made_on_gpu(members.empty() ? Fsa() : members[0], form, on_gpu)) return *joined;
  std::vector<Graph> graphs;
  for (const Fsa& fsa : members) {
    for (std::int64_t member = 0; member < fsa.size(); ++member) {
      graphs.push_back(Graph::of(fsa.view_, member));
    }
  }
  making.count = std::ssize(graphs);
  const auto copy = [&](std::int64_t member, const Task& task) {
    Draft draft = Draft::copy_of(graphs[member], task);
    if (form.is_transducer && !draft.is_transducer) {
      for (const Arc& arc : draft.arcs) draft.outputs.push_back(arc.label);
    }
    return draft;
  };
  return make_fsa(call, making, copy);
}

Fsa Fsa::operator[](std::int64_t index) const {
  if (index < 0 || index >= size()) {
    throw ArgumentError(detail::message("Fsa: there is no automaton ", index, " among ", size()));
  }
  const auto on_gpu = [&] {
    const Context context;
    return detail::gpu::automata::member(Call("Fsa", context), *this, index);
  };
  if (auto member = made_on_gpu(*this, detail::Form::of(*this), on_gpu)) return *member;
  const Graph graph = Graph::of(view_, index);
  // The two state offsets, and then the arc offsets.
  const auto offsets = std::make_shared<std::vector<std::int64_t>>(
      std::initializer_list<std::int64_t>{0, graph.num_states, 0});
  for (State state = 0; state < graph.num_states; ++state) offsets->push_back(graph.end(state));
  Fsa member = *this;
  member.view_.arcs = view_.arcs.subspan(graph.first_arc, graph.num_arcs);
  if (is_transducer())
    member.view_.outputs = view_.outputs.subspan(graph.first_arc, graph.num_arcs);
  member.view_.state_offsets = std::span(*offsets).first(2);
  member.view_.arc_offsets = std::span(*offsets).subspan(2);
  member.view_.is_batch = false;
  member.owner_ = owner_of(owner_, offsets);
  member.cache_ = std::make_shared<detail::Cache>();
  return member;
}

Fsa Fsa::with_symbols(Symbols input, Symbols output) const {
  if (!is_transducer() && !output.empty() && output != input) {
    throw ArgumentError("Fsa.with_symbols: an acceptor has one table; give it as the input's");
  }
  Fsa named = *this;
  named.input_symbols_ = std::move(input);
  named.output_symbols_ = is_transducer() ? std::move(output) : Symbols();
  return named;
}

Fsa Fsa::with_scores(const Vector& scores, const Context& context) const {
  const Call call("Fsa.with_scores", context);
  call.check_view("scores", scores);
  check_beside(call, "scores", scores.device, *this);
  if (scores.size() != num_arcs()) {
    call.fail("there are ", scores.size(), " scores for ", num_arcs(), " arcs");
  }
  const auto on_gpu = [&] { return detail::gpu::automata::with_scores(call, *this, scores); };
  if (auto rescored = made_on_gpu(*this, detail::Form::of(*this), on_gpu)) return *rescored;
  detail::HostCopies copies;
  const Vector on_host = copies.of(scores, context.stream);
  // Everything is copied, so that a chain of these does not keep each link's arcs alive.
  const auto rescore = [&](const Graph& graph, const Task& task, detail::Tracing) {
    Draft draft = Draft::copy_of(graph, task);
    for (std::int64_t arc = 0; arc < graph.num_arcs; ++arc) {
      const std::int64_t index = graph.first_arc + arc;
      draft.arcs[arc].score = checked_score(call, index, detail::load_score(on_host, index));
    }
    return draft;
  };
  return transform(call, *this, detail::Form::of(*this), nullptr, rescore);
}

// NOLINTNEXTLINE(misc-no-recursion): once, by way of the host
Fsa Fsa::to(Device device, const Context& context) const {
  if (device == device_) return *this;
  if (device.is_cuda() && device_.is_cuda()) return to(Device::cpu(), context).to(device);
  const Call call("Fsa.to", context);
  Fsa moved = *this;
  const auto for_each_array = [&view = moved.view_](auto action) {
    action(view.arcs);
    action(view.outputs);
    action(view.state_offsets);
    action(view.arc_offsets);
  };
  detail::Arena sizes;
  for_each_array([&]<class T>(std::span<const T> array) { sizes.take<T>(std::ssize(array)); });
  const auto block = detail::allocate_lasting(call, sizes.used(), device, "the automaton");
  detail::Arena arena(block.get());
  for_each_array([&]<class T>(std::span<const T>& array) {
    T* copy = arena.take<T>(std::ssize(array));
    if (!array.empty()) {
      detail::gpu::copy_and_wait(copy, array.data(), array.size_bytes(),
                                 device.is_cuda() ? device : device_, context.stream);
    }
    array = {copy, array.size()};
  });
  moved.device_ = device;
  moved.owner_ = block;
  return moved;
}

bool Fsa::operator==(const Fsa& other) const {
  const std::array on_host{to(Device::cpu()), other.to(Device::cpu())};
  const FsaView& a = on_host[0].view_;
  const FsaView& b = on_host[1].view_;
  using std::ranges::equal;
  return a.is_batch == b.is_batch && a.is_transducer == b.is_transducer && a.epsilon == b.epsilon &&
         equal(a.state_offsets, b.state_offsets) && equal(a.arc_offsets, b.arc_offsets) &&
         equal(a.arcs, b.arcs) && equal(a.outputs, b.outputs) &&
         input_symbols_ == other.input_symbols_ && output_symbols_ == other.output_symbols_;
}

}  // namespace pathsum
