// Making the automaton that hotword_view.h describes.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/cache.h"
#include "decode/hotword_view.h"
#include "decode/model.h"

namespace pathsum::detail::decode {

struct HotwordList {
  std::vector<Hotword> hotwords;
  Cache automata;
};

class HotwordAutomaton : public HotwordView {
 public:
  /// Warns of those that the decoder can never say.
  HotwordAutomaton(std::span<const Hotword> hotwords, const Setup& setup, const Task& task);

  /// By the GPU's index.
  Cache gpu_copies;

 private:
  void add(std::span<const Symbol> symbols, double boost);
  void link_fallbacks(const Task& task);

  std::vector<State> states_;
  std::vector<std::int32_t> slots_;
};

}  // namespace pathsum::detail::decode
