// Choosing the walker for a decoder.
#pragma once

#include "decode/graph_walker.h"
#include "decode/word_walker.h"

namespace pathsum::detail::decode {

template <class Visitor>
auto visit_walker(const Tables& model, const Weights& weights, const HotwordView* hotwords,
                  Visitor visitor) {
  if (model.mode != Mode::graph) return visitor(WordWalker(model, weights, hotwords));
  if (model.adds_ctc) return visitor(GraphWalker<true>(model, weights, hotwords));
  return visitor(GraphWalker<false>(model, weights, hotwords));
}

}  // namespace pathsum::detail::decode
