// How each of a search's paths got where it is. Blanks leave no record, and what all the paths have
// in common is moved out, so this holds only the tokens that are still in doubt.
#pragma once

#include <cstdint>

#include "core/buffer.h"
#include "decode/path.h"

namespace pathsum::detail::decode {

class Traceback {
 public:
  static constexpr std::int32_t kSettled = -1;

  explicit Traceback(Budget& budget) : steps_(budget, kWhat), through_(budget, kWhat) {}

  /// `label` is negative if the step reads no token. Gives the new end of the path.
  PATHSUM_INLINE std::int32_t extend(std::int32_t previous, std::int32_t frame, Label label,
                                     float acoustic, Word word) {
    if (label < 0 && word == kNoEvent) return previous;
    steps_.push_back({acoustic, previous, frame, 1, label, word, 0});
    return static_cast<std::int32_t>(steps_.size() - 1);
  }

  bool is_due() const { return steps_.size() >= due_; }
  std::int64_t bytes() const { return steps_.size() * std::int64_t{sizeof(Step)}; }

  /// Keeps only the paths that end at each item's `trace`, which it updates.
  template <class Items>
  void collect(Items& items) {
    through_.clear();
    through_.resize(steps_.size(), 0);
    for (const auto& item : items) {
      if (item.trace != kSettled) ++through_[item.trace];
    }
    for (std::int64_t at = steps_.size() - 1; at >= 0; --at) {
      if (steps_[at].previous != kSettled) through_[steps_[at].previous] += through_[at];
    }
    // From here on, each step's new number.
    std::int32_t kept = 0;
    for (std::int64_t at = 0; at < steps_.size(); ++at) {
      Step step = steps_[at];
      const std::int32_t paths = std::exchange(through_[at], kSettled);
      if (paths == std::ssize(items)) {
        add(step, settled_);
      } else if (paths > 0) {
        if (step.previous != kSettled) step.previous = through_[step.previous];
        step.paths = paths;
        if (step.previous != kSettled && steps_[step.previous].absorb(step)) {
          through_[at] = step.previous;
        } else {
          steps_[kept] = step;
          through_[at] = kept++;
        }
      }
    }
    steps_.resize(kept);
    for (auto& item : items) {
      if (item.trace != kSettled) item.trace = through_[item.trace];
    }
    due_ = 2 * std::int64_t{kept} + kLeastBetweenCollections;
  }

  Path path_to(std::int32_t end) const {
    std::vector<std::int32_t> backwards;
    for (; end != kSettled; end = steps_[end].previous) backwards.push_back(end);
    Path path = settled_;
    for (auto at = backwards.size(); at > 0; --at) add(steps_[backwards[at - 1]], path);
    return path;
  }

 private:
  static constexpr const char* kWhat = "the paths that are still in doubt";
  static constexpr std::int64_t kLeastBetweenCollections = 1024;

  struct Step {
    double acoustic;
    std::int32_t previous;
    std::int32_t frame;
    std::int32_t length;
    Label label;
    Word word;
    std::int32_t paths;  ///< those through it, at the last collection

    /// A token that goes on for hours, as silence may, stays one step.
    bool absorb(const Step& next) {
      if (next.paths != paths || next.label != label || next.word != kNoEvent ||
          next.frame != frame + length) {
        return false;
      }
      length += next.length;
      acoustic += next.acoustic;
      return true;
    }
  };

  static void add(const Step& step, Path& path) {
    path.add(step.frame, step.label, step.acoustic, step.word, step.length);
  }

  Buffer<Step> steps_;
  Buffer<std::int32_t> through_;  ///< how many paths go through each step
  std::int64_t due_ = kLeastBetweenCollections;
  Path settled_;
};

}  // namespace pathsum::detail::decode
