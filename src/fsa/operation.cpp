#include "fsa/operation.h"

#include <array>
#include <utility>
#include <vector>

#include "core/text.h"
#include "fsa/gpu.h"

namespace pathsum::detail {
namespace {

/// Roughly the nanoseconds that an algorithm spends on an arc, and on starting a small automaton.
constexpr double kWorkPerArc = 20;
constexpr double kWorkPerMember = 500;

double work_for(const Fsa& a) {
  return kWorkPerArc * static_cast<double>(a.num_arcs()) +
         kWorkPerMember * static_cast<double>(a.size());
}

Fsa freeze(Draft&& joined, Buffer<std::int64_t>&& state_offsets, bool is_batch) {
  Draft whole = std::move(joined);
  const Frozen<Arc> arcs = std::move(whole.arcs).freeze();
  const Frozen<Label> outputs = std::move(whole.outputs).freeze();
  const Frozen<std::int64_t> arc_offsets = std::move(whole.offsets).freeze();
  const Frozen<std::int64_t> states = std::move(state_offsets).freeze();
  const std::array owners{arcs.owner, outputs.owner, arc_offsets.owner, states.owner};
  return FsaAccess::trust({arcs.items, outputs.items, states.items, arc_offsets.items,
                           whole.is_transducer, is_batch, whole.epsilon},
                          std::make_shared<decltype(owners)>(owners));
}

void append_origins(const Origins& origins, std::int64_t arc_count, std::int64_t first_arc,
                    ArcMap& map) {
  if (origins.tracing() == Tracing::one && map.offsets.empty()) {
    const auto start = std::ssize(map.arcs);
    map.arcs.insert(map.arcs.end(), origins.all().begin(), origins.all().end());
    for (std::int64_t& arc : std::span(map.arcs).subspan(start))
      arc += arc == kNoArc ? 0 : first_arc;
    return;
  }
  for (std::int64_t arc = 0; arc < arc_count; ++arc) {
    for (const std::int64_t origin : origins.of(arc)) map.arcs.push_back(first_arc + origin);
    if (!map.offsets.empty()) {
      map.offsets.push_back(std::ssize(map.arcs));
    } else if (origins.of(arc).empty()) {
      map.arcs.push_back(kNoArc);
    }
  }
}

/// The map is charged to the budget for the rest of the call. The drafts' own origins are freed.
ArcMap arc_map_of(int operand, const Making& making, std::span<Draft> drafts, const Task& task) {
  const auto origins = operand == 0 ? &Draft::origins : &Draft::second_origins;
  const bool is_ragged = making.form.tracing == Tracing::many;
  std::int64_t entries = 0;
  std::int64_t rows = 0;
  for (const Draft& draft : drafts) {
    for (std::int64_t arc = 0; is_ragged && arc < draft.arcs.size(); ++arc) {
      entries += std::ssize((draft.*origins).of(arc));
    }
    rows += draft.arcs.size();
  }
  task.budget().take((entries + rows) * std::int64_t{sizeof(std::int64_t)}, "the arc map");
  ArcMap map;
  map.arcs.reserve(is_ragged ? entries : rows);
  if (is_ragged) {
    map.offsets.reserve(rows + 1);
    map.offsets.push_back(0);
  }
  for (std::int64_t member = 0; member < making.count; ++member) {
    Draft& draft = drafts[member];
    append_origins(std::exchange(draft.*origins, {}), draft.arcs.size(),
                   making.first_arc(operand, member), map);
    task.advance(3 * draft.arcs.size());
  }
  return map;
}

/// Each draft is freed as soon as it has been copied.
Fsa join(const Making& making, std::span<Draft> drafts, const Task& task) {
  Draft joined(task, making.form.is_transducer, making.epsilon);
  auto state_offsets = task.buffer<std::int64_t>("the result's states", 1);
  for (Draft& member : drafts) {
    Draft draft = std::move(member);
    if (drafts.size() == 1) {
      joined.arcs = std::move(draft.arcs);
      joined.outputs = std::move(draft.outputs);
      joined.offsets = std::move(draft.offsets);
    } else {
      for (std::int64_t state = 1; state < draft.offsets.size(); ++state) {
        joined.offsets.push_back(joined.arcs.size() + draft.offsets[state]);
      }
      joined.arcs.append(draft.arcs);
      joined.outputs.append(draft.outputs);
    }
    state_offsets.push_back(joined.offsets.size() - 1);
    task.advance(100 + draft.arcs.size());
  }
  return freeze(std::move(joined), std::move(state_offsets), making.is_batch);
}

Fsa with_symbols_of(const Form& form, const Fsa& fsa) {
  return fsa.with_symbols(form.input_symbols, form.is_transducer ? form.output_symbols : Symbols());
}

}  // namespace

std::optional<Fsa> made_on_gpu(const Fsa& operand, const Form& form,
                               const std::function<std::optional<Fsa>()>& make) {
  const std::optional<Fsa> made = operand.device().is_cuda() ? make() : std::nullopt;
  return made ? std::optional(with_symbols_of(form, *made)) : std::nullopt;
}

void for_each_member(Budget& budget, std::int64_t count, bool is_batch, double work,
                     const std::function<void(std::int64_t, const Task&)>& action) {
  const Call& call = budget.call();
  std::vector<char> is_done(count);
  const auto run = [&](int workers) {
    parallel_for(call, workers, count, work, [&](std::int64_t member, Worker& worker) {
      if (is_done[member] != 0) return;
      action(member, Task(budget, worker, is_batch ? std::optional(member) : std::nullopt));
      is_done[member] = 1;
    });
  };
  const int workers = useful_workers(call, count, work);
  try {
    run(workers);
  } catch (const LimitError&) {
    if (workers == 1) throw;
    run(1);
  }
}

void for_each_graph(const Call& call, const Fsa& a,
                    const std::function<void(std::int64_t, const Graph&, const Task&)>& action) {
  const Fsa on_host = a.to(Device::cpu(), call.context());
  Budget budget(call);
  for_each_member(budget, a.size(), a.is_batch(), work_for(a),
                  [&](std::int64_t member, const Task& task) {
                    action(member, Graph::of(on_host.view(), member), task);
                  });
}

Fsa make_fsa(const Call& call, const Making& making,
             const std::function<Draft(std::int64_t, const Task&)>& make) {
  Budget own_budget(call);
  Budget& budget = making.budget != nullptr ? *making.budget : own_budget;
  if (making.is_batch)
    budget.take(making.count * std::int64_t{sizeof(Draft)}, "the batch's members");
  std::vector<Draft> drafts(making.count);
  for_each_member(budget, making.count, making.is_batch, making.work,
                  [&](std::int64_t member, const Task& task) {
                    drafts[member] = make(member, task);
                    if (making.count == 1) return;
                    drafts[member].arcs.shrink_to_fit();
                    drafts[member].outputs.shrink_to_fit();
                  });
  Fsa result;
  for_each_member(budget, 1, false, 0, [&](std::int64_t, const Task& task) {
    for (int operand = 0; making.arc_maps && operand < std::ssize(*making.arc_maps); ++operand) {
      ArcMap& map = (*making.arc_maps)[operand];
      const bool may_stay_on_gpu = map.may_stay_on_gpu;
      map = arc_map_of(operand, making, drafts, task);
      map.may_stay_on_gpu = may_stay_on_gpu;
    }
    result = join(making, drafts, task);
  });
  return with_symbols_of(making.form, result);
}

Fsa to_fsa(Draft&& draft, const Symbols& input_symbols, const Symbols& output_symbols) {
  const Context context;
  const Call call("Fsa", context);
  Budget budget(call);
  Buffer<std::int64_t> state_offsets(budget, "the result's states", 2, 0);
  state_offsets[1] = draft.offsets.size() - 1;
  const Symbols outputs = draft.is_transducer ? output_symbols : Symbols();
  return freeze(std::move(draft), std::move(state_offsets), false)
      .with_symbols(input_symbols, outputs);
}

Fsa transform(const Call& call, const Fsa& a, const Form& form, ArcMaps* arc_maps,
              const UnaryAlgorithm& algorithm) {
  const Fsa on_host = a.to(Device::cpu(), call.context());
  const auto graph = [&](std::int64_t member) { return Graph::of(on_host.view(), member); };
  if (arc_maps != nullptr) arc_maps->resize(1);
  const Making making{
      .form = form,
      .count = a.size(),
      .is_batch = a.is_batch(),
      .epsilon = a.view().epsilon,
      .work = work_for(a),
      .arc_maps = arc_maps,
      .first_arc = [&](int, std::int64_t member) { return graph(member).first_arc; }};
  const Tracing tracing = arc_maps == nullptr ? Tracing::none : form.tracing;
  const auto make = [&](std::int64_t member, const Task& task) {
    return algorithm(graph(member), task, tracing);
  };
  return make_fsa(call, making, make).to(a.device(), call.context());
}

Fsa combine(const Call& call, const Fsa& a, const Fsa& b, const Form& form, ArcMaps* arc_maps,
            const BinaryAlgorithm& algorithm, Budget* budget) {
  const std::int64_t count = paired_count(call, a, b);
  const std::array on_host{a.to(Device::cpu(), call.context()),
                           b.to(Device::cpu(), call.context())};
  const auto graph = [&](int operand, std::int64_t member) {
    const Fsa& fsa = on_host.at(operand);
    return Graph::of(fsa.view(), fsa.size() == 1 ? 0 : member);
  };
  if (arc_maps != nullptr) arc_maps->resize(2);
  const Making making{
      .form = form,
      .count = count,
      .is_batch = a.is_batch() || b.is_batch(),
      .epsilon = a.view().epsilon,
      .work = work_for(a) + work_for(b),
      .arc_maps = arc_maps,
      .first_arc = [&](int operand,
                       std::int64_t member) { return graph(operand, member).first_arc; },
      .budget = budget};
  const Tracing tracing = arc_maps == nullptr ? Tracing::none : form.tracing;
  const auto make = [&](std::int64_t member, const Task& task) {
    return algorithm(graph(0, member), graph(1, member), task, tracing);
  };
  return make_fsa(call, making, make).to(a.device(), call.context());
}

std::int64_t paired_count(const Call& call, const Fsa& a, const Fsa& b) {
  check_alike(call, a, b);
  if (a.size() != b.size() && a.size() != 1 && b.size() != 1) {
    call.fail("the batches have ", a.size(), " and ", b.size(),
              " automata; give equal batches, or a single automaton on one side");
  }
  return a.size() == 1 ? b.size() : a.size();
}

std::vector<std::int64_t> first_arcs(const Call& call, const Fsa& a) {
  if (a.device().is_cuda()) return gpu::automata::first_arcs(call, a);
  std::vector<std::int64_t> firsts;
  for (const std::int64_t state : a.view().state_offsets) {
    firsts.push_back(a.view().arc_offsets[state]);
  }
  return firsts;
}

void check_beside(const Call& call, const char* name, Device device, const Fsa& a) {
  if (device.is_cuda() && device != a.device()) {
    call.fail(name, " is on ", name_of(device), ", but the automaton is on ", name_of(a.device()),
              "; move one of them");
  }
}

void check_alike(const Call& call, const Fsa& a, const Fsa& b) {
  if (a.device() != b.device()) {
    call.fail("one automaton is on ", name_of(a.device()), " and another on ", name_of(b.device()),
              "; move one with to()");
  }
  if (a.view().epsilon != b.view().epsilon) {
    call.fail("one automaton's epsilon is label ", a.view().epsilon, ", and another's is ",
              b.view().epsilon);
  }
}

Symbols merged_symbols(const Call& call, const Symbols& a, const Symbols& b, const char* roles) {
  if (a.empty()) return b;
  if (b.empty() || a == b) return a;
  const char* remedy = "; build both with one table, or drop one with with_symbols()";
  std::vector<Symbols::Entry> added;
  for (const auto& [id, symbol] : b.entries()) {
    const auto symbol_in_a = a.symbol(id);
    if (symbol_in_a == symbol) continue;
    if (symbol_in_a) {
      call.fail("the symbols of ", roles, " disagree: ", id, " is ", in_quotes(*symbol_in_a),
                " and ", in_quotes(symbol), remedy);
    }
    if (const auto id_in_a = a.id(symbol)) {
      call.fail("the symbols of ", roles, " disagree: ", in_quotes(symbol), " is ", *id_in_a,
                " and ", id, remedy);
    }
    added.push_back({id, symbol});
  }
  if (added.empty()) return a;
  added.insert(added.end(), a.entries().begin(), a.entries().end());
  return Symbols::from_entries(std::move(added));
}

}  // namespace pathsum::detail
