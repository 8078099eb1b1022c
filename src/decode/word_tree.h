// Making the tree of a vocabulary's words.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/task.h"
#include "decode/tables.h"

namespace pathsum::detail::decode {

class WordTree {
 public:
  struct Entry {
    std::int64_t first_symbol;
    std::int32_t length;
    /// The word's score without a history.
    float guess;
    Ending ending;
  };

  /// Just a root.
  WordTree() : nodes_(1), symbols_(1) {}
  /// The entries index `symbols`, and are put in order.
  WordTree(std::span<Entry> entries, std::span<const Symbol> symbols, const AlphabetView& alphabet,
           const Task& task);

  WordTreeView view() const { return {nodes_, symbols_, endings_, bits_suffice_}; }

 private:
  std::vector<WordTreeView::Node> nodes_;
  std::vector<Symbol> symbols_;
  std::vector<Ending> endings_;
  bool bits_suffice_ = true;
};

bool has_word(const WordTreeView& tree, std::span<const Symbol> symbols);

}  // namespace pathsum::detail::decode
