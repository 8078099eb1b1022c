// Choosing the walker for a decoder.
#pragma once

#include "decode/graph_walker.h"
#include "decode/word_walker.h"

namespace pathsum::detail::decode {

template <class Visitor>
auto visit_walker(const Setup& setup, const HotwordAutomaton* hotwords, Visitor visitor) {
  const Model& model = *setup.model;
  if (model.mode != Mode::graph) return visitor(WordWalker(setup, hotwords));
  if (model.parts.topology == Topology::ctc)
    return visitor(GraphWalker<Topology::ctc>(setup, hotwords));
  return visitor(GraphWalker<Topology::none>(setup, hotwords));
}

}  // namespace pathsum::detail::decode
