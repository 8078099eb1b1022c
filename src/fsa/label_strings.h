// Strings of labels as single numbers, so that equal strings are equal numbers.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/hash_index.h"
#include "core/task.h"
#include "fsa/draft.h"

namespace pathsum::detail {

/// A string of one label is that label, and needs no table.
using LabelString = std::int32_t;
inline constexpr LabelString kEmptyString = -1;

/// Longer strings are the nodes of a trie, so appending takes constant time.
class LabelStrings {
 public:
  explicit LabelStrings(const Task& task)
      : task_(task),
        nodes_(task.buffer<Node>(kWhat)),
        index_(task.budget(), kWhat),
        spelling_(task.buffer<Label>(kWhat)) {}

  std::int32_t length(LabelString string) const {
    return is_node(string) ? node(string).length : (string == kEmptyString ? 0 : 1);
  }
  /// The empty string's is no label.
  Label first(LabelString string) const { return is_node(string) ? node(string).first : string; }
  Label last(LabelString string) const { return is_node(string) ? node(string).last : string; }
  LabelString without_last(LabelString string) const {
    return is_node(string) ? node(string).prefix : kEmptyString;
  }

  PATHSUM_INLINE LabelString appended(LabelString string, Label label) {
    return string == kEmptyString ? label : node_for(string, label);
  }

  LabelString common_prefix(LabelString a, LabelString b) const {
    if (first(a) != first(b)) return kEmptyString;
    while (a != b) {
      LabelString& longer = length(a) > length(b) ? a : b;
      longer = without_last(longer);
      task_.advance(3);
    }
    return a;
  }

  LabelString without_prefix(LabelString string, LabelString prefix) {
    if (string == last_cut_.string && prefix == last_cut_.prefix) return last_cut_.rest;
    last_cut_ = {string, prefix, kEmptyString};
    spelling_.clear();
    for (; string != prefix; string = without_last(string)) spelling_.push_back(last(string));
    LabelString& rest = last_cut_.rest;
    for (; !spelling_.empty(); spelling_.pop_back()) rest = appended(rest, spelling_.back());
    return rest;
  }

  void spell_onto(LabelString string, Buffer<Label>& labels) const {
    const std::int64_t start = labels.size();
    for (; string != kEmptyString; string = without_last(string)) labels.push_back(last(string));
    std::reverse(labels.begin() + start, labels.end());
  }

 private:
  static constexpr const char* kWhat = "the delayed outputs";
  static constexpr LabelString kFirstNode = -2;

  struct Node {
    LabelString prefix;
    Label last;
    Label first;
    std::int32_t length;
  };

  static bool is_node(LabelString string) { return string <= kFirstNode; }
  const Node& node(LabelString string) const { return nodes_[kFirstNode - string]; }

  LabelString node_for(LabelString prefix, Label label) {
    const std::int32_t id =
        index_.find_or_add(hash_with(hash_with(0, prefix), label), next_state(nodes_.size(), task_),
                           [&](std::int32_t known) {
                             return nodes_[known].prefix == prefix && nodes_[known].last == label;
                           });
    if (id == nodes_.size()) nodes_.push_back({prefix, label, first(prefix), length(prefix) + 1});
    task_.advance(20);
    return kFirstNode - id;
  }

  const Task& task_;
  Buffer<Node> nodes_;
  HashIndex index_;
  Buffer<Label> spelling_;
  /// The members of a subset tend to share their strings.
  struct {
    LabelString string = kEmptyString;
    LabelString prefix = kEmptyString;
    LabelString rest = kEmptyString;
  } last_cut_;
};

}  // namespace pathsum::detail
