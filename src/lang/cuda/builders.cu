// The functions of lang/gpu.h. A thread makes one state of a sequence's automaton, or one arc of a
// topology.
#include "fsa/cuda/result.cuh"
#include "lang/gpu.h"

namespace pathsum::detail::gpu::automata {
namespace {

constexpr const char* kLabels = "the labels";

/// Sequences, end to end.
struct Packed {
  const Label* labels = nullptr;
  const Index* starts = nullptr;

  PATHSUM_DEVICE std::span<const Label> of(Index member) const {
    if (starts == nullptr) return {};
    return {labels + starts[member], static_cast<std::size_t>(starts[member + 1] - starts[member])};
  }
};

/// [members + 1]: running sums of `size_of(member)`.
std::vector<Index> starts_of(const Job& job, std::int64_t members, const char* what,
                             const std::function<std::int64_t(std::int64_t)>& size_of) {
  std::vector<Index> starts(job.checked_count(members, "sequences") + 1);
  for (std::int64_t member = 0; member < members; ++member) {
    starts[member + 1] = job.checked_count(starts[member] + size_of(member), what);
  }
  return starts;
}

/// Throws NeedsHost unless each id is a label and, if there is a blank, a token.
Packed packed(Scratch& scratch, const Sequences& sequences, std::optional<Label> blank = {}) {
  const Job& job = scratch.job();
  const std::vector<Vector>& rows = sequences.rows();
  const std::vector<Index> on_host = starts_of(job, sequences.size(), "labels",
                                               [&](std::int64_t row) { return rows[row].size(); });
  const auto* starts = scratch.copy_of<Index>(on_host);
  auto* labels = scratch.take<Label>(on_host.back());

  Scratch passing(scratch.job(), kLabels);
  const Matrix ids = passing.on_gpu(sequences.ids());
  std::vector<std::int64_t> firsts;
  firsts.reserve(rows.size());
  for (const Vector& row : rows) {
    const auto* origin = static_cast<const std::byte*>(sequences.ids().data);
    firsts.push_back((static_cast<const std::byte*>(row.data) - origin) / size_of(ids.dtype));
  }
  const auto* offsets = passing.copy_of<std::int64_t>(firsts);
  const Flag has_bad_id(passing);
  const auto members = static_cast<Index>(sequences.size());
  const Label forbidden = blank.value_or(kFinal);
  job.each(on_host.back(), [=] __device__(Index at) {
    const Index member = row_holding(starts, members, at);
    const std::int64_t id =
        load_integer(ids.data, ids.dtype, offsets[member] + (at - starts[member]) * ids.strides[1]);
    labels[at] = static_cast<Label>(id);
    if (!is_label(id) || (forbidden != kFinal && !is_token(labels[at], forbidden))) {
      has_bad_id.raise();
    }
  });
  if (has_bad_id.is_raised(job)) throw NeedsHost{};
  return {labels, starts};
}

Fsa chains(Job& job, const Sequences& labels, const std::optional<Sequences>& outputs) {
  const std::vector<Index> on_host = starts_of(job, labels.size(), "states", [&](std::int64_t row) {
    return 2 + max_of(labels.rows()[row].size(), outputs ? outputs->rows()[row].size() : 0);
  });
  const auto members = static_cast<Index>(labels.size());
  const Index states = on_host.back();
  Scratch scratch(job, kLabels);
  const Packed read = packed(scratch, labels);
  const Packed written = outputs ? packed(scratch, *outputs) : Packed();
  const auto* starts = scratch.copy_of<Index>(on_host);
  const Result result(job, {outputs.has_value(), labels.is_batch()}, members, states,
                      states - members);
  const Arrays to = result.arrays();
  job.each(states + 1, [=] __device__(Index state) {
    const Index member = row_holding(starts, members + 1, state);
    to.arc_offsets[state] = state - member;  // only the last states have no arc
    if (state == starts[member]) to.state_offsets[member] = state;
    if (state == states || state + 1 == starts[member + 1]) return;
    const BuiltArc made = chain_arc(read.of(member), written.of(member), state - starts[member]);
    to.write(state - member, made.arc, made.output);
  });
  return result.hand_over(job);
}

struct Alignments {
  Packed targets;
  Label blank;
  const Index* starts;  ///< of each member's states
  Index members;

  /// For any state of the batch, and for the one after the last.
  template <class Add>
  PATHSUM_DEVICE void for_arcs(Index state, Add add) const {
    const Index member = row_holding(starts, members + 1, state);
    if (member == members || state + 1 == starts[member + 1]) return;
    for_ctc_arcs(targets.of(member), blank, state - starts[member], add);
  }
};

Fsa alignments(Job& job, const Sequences& targets, Label blank) {
  job.checked_count(5 * targets.total_length() + 2 * targets.size(), "arcs");
  const std::vector<Index> on_host =
      starts_of(job, targets.size(), "states",
                [&](std::int64_t row) { return 2 + 2 * targets.rows()[row].size(); });
  const Index states = on_host.back();
  Scratch scratch(job, kLabels);
  const Alignments graphs{packed(scratch, targets, blank), blank, scratch.copy_of<Index>(on_host),
                          static_cast<Index>(targets.size())};
  auto* arc_starts = scratch.take<Index>(states + 1);
  job.each(states + 1, [=] __device__(Index state) {
    Index degree = 0;
    graphs.for_arcs(state, [&](Arc, Label) { ++degree; });
    arc_starts[state] = degree;
  });
  job.sum_before(arc_starts, states + 1);
  const Result result(job, {true, targets.is_batch()}, graphs.members, states,
                      job.read(arc_starts + states));
  const Arrays to = result.arrays();
  job.each(states + 1, [=] __device__(Index state) {
    if (state <= graphs.members) to.state_offsets[state] = graphs.starts[state];
    Index place = arc_starts[state];
    to.arc_offsets[state] = place;
    graphs.for_arcs(state, [&](Arc arc, Label output) { to.write(place++, arc, output); });
  });
  return result.hand_over(job);
}

}  // namespace

std::vector<std::int64_t> lengths_before_padding(const Call& call, const Matrix& ids) {
  constexpr std::int64_t kRun = 32;  // ids to a thread, which spares most of the atomics
  Job job(call, ids.device);
  Scratch scratch(job, kLabels);
  auto* lengths = scratch.zeros<long long>(ids.shape[0]);
  const std::int64_t runs = ceil_div(ids.shape[1], kRun);
  job.each(ids.shape[0] * runs, [=] __device__(std::int64_t at) {
    const std::int64_t first = at % runs * kRun;
    std::int64_t end = min_of(first + kRun, ids.shape[1]);
    while (end > first && load_integer(ids, at / runs, end - 1) < 0) --end;
    if (end > first) atomicMax(&lengths[at / runs], static_cast<long long>(end));
  });
  const std::vector<long long> on_host = job.read(lengths, ids.shape[0]);
  return {on_host.begin(), on_host.end()};
}

std::optional<Fsa> linear_fsa(const Call& call, const Sequences& labels,
                              const std::optional<Sequences>& outputs, Device device) {
  Job job(call, device);
  return unless_host_is_needed([&] { return chains(job, labels, outputs); });
}

std::optional<Fsa> ctc_graph(const Call& call, const Sequences& targets, Label blank,
                             Device device) {
  Job job(call, device);
  return unless_host_is_needed([&] { return alignments(job, targets, blank); });
}

Fsa ctc_topology(const Call& call, Topology topology, Device device) {
  Job job(call, device);
  const State states = topology.classes + 1;
  const Result result(job, {.is_transducer = true}, 1, states, topology.arcs());
  const Arrays to = result.arrays();
  job.each(max_of<std::int64_t>(topology.arcs(), states + 1), [=] __device__(std::int64_t at) {
    if (at <= 1) to.state_offsets[at] = at * states;
    if (at <= states) to.arc_offsets[at] = topology.arcs_before(at < states ? at : at - 1);
    if (at >= topology.arcs()) return;
    const auto starts_by_then = [&](State state) { return topology.arcs_before(state) <= at; };
    const State source = count_leading(topology.classes, starts_by_then) - 1;
    const BuiltArc made =
        topology.arc(source, static_cast<Label>(at - topology.arcs_before(source)));
    to.write(at, made.arc, made.output);
  });
  return result.hand_over(job);
}

}  // namespace pathsum::detail::gpu::automata
