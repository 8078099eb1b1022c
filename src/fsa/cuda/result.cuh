// Automata that are being made on a GPU.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "core/arena.h"
#include "core/workspace.h"
#include "fsa/cuda/job.cuh"
#include "fsa/operation.h"

namespace pathsum::detail::gpu::automata {

inline constexpr int kMostMaps = 2;

struct Kind {
  bool is_transducer = false;
  bool is_batch = false;
  Label epsilon = kEpsilon;
  /// How many operands have an arc map.
  int maps = 0;
  /// Whether it goes to the caller, and so cannot come from the allocator, which only lends.
  bool is_final = true;

  static Kind of(const Fsa& a, const ArcMaps* arc_maps = nullptr) {
    return {a.is_transducer(), a.is_batch(), a.view().epsilon, arc_maps == nullptr ? 0 : 1};
  }
  Kind passing() const { return {is_transducer, is_batch, epsilon, maps, false}; }
};

/// As in FsaView. What a result does not have is null.
struct Arrays {
  Arc* arcs;
  Label* outputs;
  std::int64_t* state_offsets;
  std::int64_t* arc_offsets;
  std::int64_t* first_map;
  std::int64_t* second_map;

  PATHSUM_DEVICE void write(std::int64_t place, const Arc& arc, Label output,
                            std::int64_t origin = kNoArc,
                            std::int64_t second_origin = kNoArc) const {
    arcs[place] = arc;
    if (outputs != nullptr) outputs[place] = output;
    if (first_map != nullptr) first_map[place] = origin;
    if (second_map != nullptr) second_map[place] = second_origin;
  }
};

/// Its arrays start uninitialised. It counts against the job's budget, and must not outlive it.
class Result {
 public:
  Result(Job& job, const Kind& kind, std::int64_t members, std::int64_t states, std::int64_t arcs)
      : kind_(kind) {
    const auto lay_out = [&](Arena arena) {
      arrays_.arcs = arena.take<Arc>(arcs);
      arrays_.outputs = kind.is_transducer ? arena.take<Label>(arcs) : nullptr;
      arrays_.state_offsets = arena.take<std::int64_t>(members + 1);
      arrays_.arc_offsets = arena.take<std::int64_t>(states + 1);
      return arena.used();
    };
    block_ = allocate(job, lay_out(Arena()), "the result's arcs");
    lay_out(Arena(block_.get()));
    for (int operand = 0; operand < kind.maps; ++operand) {
      maps_.at(operand) = std::static_pointer_cast<std::int64_t>(
          allocate(job, arcs * std::int64_t{sizeof(std::int64_t)}, "the arc map"));
    }
    arrays_.first_map = maps_[0].get();
    arrays_.second_map = maps_[1].get();
    view_ = {.arcs = {arrays_.arcs, static_cast<std::size_t>(arcs)},
             .outputs = {arrays_.outputs, static_cast<std::size_t>(kind.is_transducer ? arcs : 0)},
             .state_offsets = {arrays_.state_offsets, static_cast<std::size_t>(members + 1)},
             .arc_offsets = {arrays_.arc_offsets, static_cast<std::size_t>(states + 1)},
             .is_transducer = kind.is_transducer,
             .is_batch = kind.is_batch,
             .epsilon = kind.epsilon};
  }

  const Arrays& arrays() const { return arrays_; }
  const FsaView& view() const { return view_; }

  /// For a final result. It waits for the stream, so that any other stream may use the automaton.
  Fsa hand_over(const Job& job, ArcMaps* arc_maps = nullptr) const {
    job.wait();
    if (arc_maps != nullptr) arc_maps->resize(kind_.maps);
    for (int operand = 0; arc_maps != nullptr && operand < kind_.maps; ++operand) {
      ArcMap& map = (*arc_maps)[operand];
      map = {.may_stay_on_gpu = map.may_stay_on_gpu};
      if (map.may_stay_on_gpu) {
        map.on_gpu = maps_.at(operand);
      } else {
        map.arcs = job.read(maps_.at(operand).get(), std::ssize(view_.arcs));
      }
    }
    return FsaAccess::trust(view_, block_, job.device());
  }

 private:
  std::shared_ptr<void> allocate(Job& job, std::int64_t bytes, const char* what) {
    if (!kind_.is_final) return job.borrow(bytes, what);
    charges_.push_back(job.hold(bytes, what));
    return allocate_lasting(job.call(), bytes, job.device(), what);
  }

  Kind kind_;
  Arrays arrays_{};
  FsaView view_;
  std::shared_ptr<void> block_;
  std::array<std::shared_ptr<std::int64_t>, kMostMaps> maps_;
  std::vector<std::shared_ptr<void>> charges_;
};

}  // namespace pathsum::detail::gpu::automata
