// Drawings in Graphviz's DOT.
#include "io/picture.h"

namespace pathsum::detail {
namespace {

/// Graphviz expands backslashes and HTML's entities even in a plain label.
std::string label_of(std::string_view text) {
  std::string label = "label = \"";
  for (const char byte : text) {
    if (byte == '"' || byte == '\\') label += '\\';
    label += byte;
    if (byte == '&') label += "amp;";
  }
  return label + '"';
}

std::string statements_of(const Picture& picture, std::string_view prefix,
                          std::string_view indent) {
  std::string dot;
  for (std::size_t state = 0; state < picture.nodes.size(); ++state) {
    const auto& [is_final, scores] = picture.nodes[state];
    dot += message(
        indent, prefix, state, " [", label_of(message(state, scores.empty() ? "" : "/", scores)),
        is_final ? ", shape = doublecircle" : "", state == 0 ? ", style = bold" : "", "];\n");
  }
  for (const auto& [source, destination, text] : picture.edges) {
    dot +=
        message(indent, prefix, source, " -> ", prefix, destination, " [", label_of(text), "];\n");
  }
  if (picture.nodes.empty()) {
    dot += message(indent, "none_", prefix, " [", label_of(picture.caption), ", shape = none];\n");
  } else if (!picture.caption.empty()) {
    dot += message(indent, label_of(picture.caption), ";\n");
  }
  return dot;
}

}  // namespace

std::string dot_of(const std::vector<Picture>& pictures) {
  std::string dot = "digraph fsa {\n  rankdir = LR;\n  node [shape = circle];\n";
  if (pictures.size() == 1) return dot + statements_of(pictures[0], "", "  ") + "}\n";
  for (std::size_t member = 0; member < pictures.size(); ++member) {
    dot += message("  subgraph cluster_", member, " {\n",
                   statements_of(pictures[member], message('a', member, '_'), "    "), "  }\n");
  }
  return dot + "}\n";
}

}  // namespace pathsum::detail
