// From an algorithm on one automaton to a public function on batches, on any device.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "fsa/draft.h"

namespace pathsum::detail {

/// What a result is like, which a batch of no automata must know too.
struct Form {
  bool is_transducer = false;
  Symbols input_symbols = {};
  Symbols output_symbols = {};
  /// How the algorithm traces its arcs, when the caller wants arc maps.
  Tracing tracing = Tracing::one;

  static Form of(const Fsa& a, Tracing tracing = Tracing::one) {
    return {a.is_transducer(), a.input_symbols(), a.output_symbols(), tracing};
  }
};

/// What `make` gives, with the form's symbols, if `operand` is on a GPU. It may give nothing, which
/// leaves the call to `transform` or `combine`.
std::optional<Fsa> made_on_gpu(const Fsa& operand, const Form& form,
                               const std::function<std::optional<Fsa>()>& make);

/// The algorithm is given `Tracing::none` if no arc map is wanted, and otherwise the form's.
using UnaryAlgorithm = std::function<Draft(const Graph&, const Task&, Tracing)>;
using BinaryAlgorithm = std::function<Draft(const Graph&, const Graph&, const Task&, Tracing)>;

Fsa transform(const Call& call, const Fsa& a, const Form& form, ArcMaps* arc_maps,
              const UnaryAlgorithm& algorithm);

/// A single automaton, or a batch of one, meets each member of the other operand. `budget` is as
/// in `Making`.
Fsa combine(const Call& call, const Fsa& a, const Fsa& b, const Form& form, ArcMaps* arc_maps,
            const BinaryAlgorithm& algorithm, Budget* budget = nullptr);

/// How many results two operands give. Throws unless they can be paired.
std::int64_t paired_count(const Call& call, const Fsa& a, const Fsa& b);

/// [automata + 1]: where each one's arcs start.
std::vector<std::int64_t> first_arcs(const Call& call, const Fsa& a);

/// What `transform` and `combine` are made of. `make(member, task)` gives each automaton of the
/// result.
struct Making {
  Form form;
  std::int64_t count = 1;
  bool is_batch = false;
  Label epsilon = kEpsilon;
  /// A guess at what the tasks will advance by, in all.
  double work = 0;
  /// If given, it must have a map for each operand. `first_arc(operand, member)` then says where,
  /// in the operand's batch, the arcs start that the member's origins count.
  ArcMaps* arc_maps = nullptr;
  std::function<std::int64_t(int operand, std::int64_t member)> first_arc = {};
  /// If given, the tasks charge this one, so that they can share buffers that outlive them.
  Budget* budget = nullptr;
};
Fsa make_fsa(const Call& call, const Making& making,
             const std::function<Draft(std::int64_t member, const Task&)>& make);

/// A single automaton from a finished draft, without copying its arcs.
Fsa to_fsa(Draft&& draft, const Symbols& input_symbols = {}, const Symbols& output_symbols = {});

/// Runs `action(member, task)` for each member of a batch, in parallel. Any that run out of memory
/// beside others are run again alone, so success does not depend on the threads.
void for_each_member(Budget& budget, std::int64_t count, bool is_batch, double work,
                     const std::function<void(std::int64_t, const Task&)>& action);

/// For results that are not automata: `for_each_member` over the graphs of `a`, on the host.
void for_each_graph(const Call& call, const Fsa& a,
                    const std::function<void(std::int64_t, const Graph&, const Task&)>& action);

PATHSUM_INLINE bool fits_an_arc(double score) {
  return static_cast<float>(score) < kInfinity<float>;
}

/// From an array of any type.
PATHSUM_INLINE double load_score(const Vector& scores, std::int64_t index) {
  return is_floating(scores.dtype) ? load_real(scores, index)
                                   : static_cast<double>(load_integer(scores, index));
}

/// Throws unless an array that goes with `a` is on the host, or on its device.
void check_beside(const Call& call, const char* name, Device device, const Fsa& a);

/// A caller's score for arc `index`, as an arc holds it. Throws if it is NaN or too large.
inline float checked_score(const Call& call, std::int64_t index, double score) {
  if (!fits_an_arc(score)) {
    call.fail("score ", index, " is ", score, ", but must be -inf or finite in float32");
  }
  return static_cast<float>(score);
}

/// One table for labels that are about to mix. Throws if the two give an id different symbols, or a
/// symbol different ids. `roles` names them, as in "the first's outputs and the second's inputs".
Symbols merged_symbols(const Call& call, const Symbols& a, const Symbols& b, const char* roles);

/// Throws unless the operands are on one device, and name the same label as epsilon.
void check_alike(const Call& call, const Fsa& a, const Fsa& b);

struct FsaAccess {
  /// As `Fsa::borrow`, for arrays that are known to be valid.
  static Fsa trust(const FsaView& view, std::shared_ptr<const void> owner, Device device = {});
  /// Shared by the automata that have the same arcs, on whichever device.
  static const Cache& cache_of(const Fsa& fsa) { return *fsa.cache_; }
};

/// Throws an error that names the first fault in arrays on the host.
void validate(const Call& call, const FsaView& view);

}  // namespace pathsum::detail
