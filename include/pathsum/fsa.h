// The weighted automaton.
//
// Scores are natural-log probabilities: larger is better. State 0 starts. The last state is the
// only final one and has no arcs, so a final weight is an arc into it, labelled `kFinal`. An
// automaton with no states accepts nothing. Arcs need be in no order beyond that of their sources.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pathsum/array.h"
#include "pathsum/context.h"
#include "pathsum/error.h"
#include "pathsum/fsa_formats.h"
#include "pathsum/symbols.h"

namespace pathsum {

namespace detail {
class Cache;
struct FsaAccess;
}  // namespace detail

/// A state's number. Each automaton of a batch numbers its own.
using State = std::int32_t;

/// One transition. A transducer keeps its output labels in an array beside these.
struct Arc {
  /// The state that it leaves.
  State source;
  /// The state that it enters.
  State destination;
  /// What it reads: an id, `kEpsilon` or `kFinal`.
  Label label;
  /// -inf makes the arc as good as absent. NaN and +inf are refused.
  float score;

  bool operator==(const Arc&) const = default;
};

/// How the scores of alternative paths combine: by their maximum, or by the log of their sum.
enum class Semiring : std::uint8_t { tropical, log };

/// The arrays of one automaton or a batch. It owns none of them.
struct FsaView {
  /// Grouped by automaton, and within that by source.
  std::span<const Arc> arcs = {};
  /// A transducer's output label for each arc: `kFinal` on the final arcs.
  std::span<const Label> outputs = {};
  /// [automata + 1]: where each automaton's states start in `arc_offsets`.
  std::span<const std::int64_t> state_offsets = {};
  /// [states + 1]: where each state's arcs start in `arcs`.
  std::span<const std::int64_t> arc_offsets = {};
  /// Whether `outputs` is in use.
  bool is_transducer = false;
  /// False for a single automaton, whose results are not batches either.
  bool is_batch = false;
  /// The label that stands for epsilon, here and in whatever is made from this.
  Label epsilon = kEpsilon;
};

/// An immutable acceptor or transducer, or a batch of them, on one device. Copies share the arrays.
class Fsa {
 public:
  /// An acceptor with no states.
  Fsa();

  /// One automaton, from arcs in any order, which are then sorted by source and otherwise keep
  /// their order. Final arcs must lead to the highest state; if there are none, a last state is
  /// added. With `outputs`, one for each arc, it is a transducer.
  static Fsa from_arcs(std::span<const Arc> arcs, std::span<const Label> outputs = {},
                       const Context& context = {});

  /// Validates arrays on the host, and uses them in place. They must not change while the result,
  /// which keeps `owner` alive, is in use.
  static Fsa borrow(const FsaView& view, std::shared_ptr<const void> owner = nullptr);

  /// Joins automata, or batches of them, into one batch. If any is a transducer, the acceptors
  /// become transducers that output what they read.
  static Fsa batch(std::span<const Fsa> members, const Context& context = {});

  /// Any format that pathsum reads, gzipped or not. The contents tell which it is.
  static Fsa read(const std::filesystem::path& path, const FsaReadOptions& options = {},
                  const Context& context = {});
  /// OpenFst's text form, whose weights are costs.
  static Fsa from_text(std::string_view text, const FsaReadOptions& options = {},
                       const Context& context = {});
  /// Writes a file atomically, in the format that the options or the path's suffix name.
  void write(const std::filesystem::path& path, const FsaWriteOptions& options = {},
             const Context& context = {}) const;
  /// OpenFst's text form, whose weights are costs.
  std::string to_text(const FsaWriteOptions& options = {}, const Context& context = {}) const;
  /// Graphviz's DOT, or SVG, by the path's suffix.
  void draw(const std::filesystem::path& path, const DrawOptions& options = {},
            const Context& context = {}) const;
  /// A drawing in Graphviz's language.
  std::string to_dot(const DrawOptions& options = {}, const Context& context = {}) const;
  /// A drawing that needs no other program.
  std::string to_svg(const DrawOptions& options = {}, const Context& context = {}) const;

  /// Its arrays are on `device()`.
  const FsaView& view() const { return view_; }
  /// Where its arrays are.
  Device device() const { return device_; }
  /// False for a single automaton, whose results are not batches either.
  bool is_batch() const { return view_.is_batch; }
  /// Whether its arcs have output labels.
  bool is_transducer() const { return view_.is_transducer; }

  /// The number of automata.
  std::int64_t size() const { return std::ssize(view_.state_offsets) - 1; }
  /// The states of the whole batch.
  std::int64_t num_states() const { return std::ssize(view_.arc_offsets) - 1; }
  /// The arcs of the whole batch.
  std::int64_t num_arcs() const { return std::ssize(view_.arcs); }

  /// The names of its labels. Empty if there are none.
  const Symbols& input_symbols() const { return input_symbols_; }
  /// The names of its outputs. An acceptor's are its input symbols.
  const Symbols& output_symbols() const {
    return is_transducer() ? output_symbols_ : input_symbols_;
  }

  /// One automaton of a batch.
  Fsa operator[](std::int64_t index) const;
  /// The same arcs, with other names for their labels. An acceptor takes only `input`.
  Fsa with_symbols(Symbols input, Symbols output = {}) const;
  /// The same arcs, with a score for each from `scores`, which is on the host or on `device()`.
  Fsa with_scores(const Vector& scores, const Context& context = {}) const;
  /// The automaton on `device`. It waits for the copy, which follows the work on `context.stream`.
  Fsa to(Device device, const Context& context = {}) const;

  /// Whether arcs, states and symbols are the same, number for number, on whichever devices.
  bool operator==(const Fsa& other) const;

 private:
  friend struct detail::FsaAccess;

  FsaView view_;
  Device device_;
  std::shared_ptr<const void> owner_;
  std::shared_ptr<detail::Cache> cache_;
  Symbols input_symbols_;
  Symbols output_symbols_;
};

/// Which arcs of one operand made each arc of a result. Arcs are numbered over the whole batch.
struct ArcMap {
  /// If `offsets` is empty, one entry for each arc of the result: -1 where the operand had no part.
  std::vector<std::int64_t> arcs = {};
  /// Where several arcs can make one, arc i comes of arcs[offsets[i]] up to arcs[offsets[i + 1]].
  std::vector<std::int64_t> offsets = {};
  /// Set it before a call to spare the copy: a map that is made on a GPU is then left in `on_gpu`,
  /// and `arcs` is empty.
  bool may_stay_on_gpu = false;
  /// What `arcs` would hold, if the map stayed on a GPU.
  std::shared_ptr<const std::int64_t> on_gpu = {};
};

/// One for each operand.
using ArcMaps = std::vector<ArcMap>;

/// The options of an algorithm that has no others.
struct ArcMapOptions {
  /// If given, it is filled.
  ArcMaps* arc_maps = nullptr;
};

/// The options of an algorithm that merges paths.
struct SemiringOptions {
  /// How merged paths' scores combine.
  Semiring semiring = Semiring::tropical;
  /// If given, it is filled.
  ArcMaps* arc_maps = nullptr;
};

}  // namespace pathsum
