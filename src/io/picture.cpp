#include "io/picture.h"

#include <iomanip>

#include "core/text.h"
#include "fsa/graph.h"
#include "io/files.h"

namespace pathsum {
namespace detail {
namespace {

std::string text_of_score(float score) { return message(std::setprecision(4), score + 0.0F); }

std::string text_of_label(Label label, Label epsilon, const Symbols& symbols) {
  if (label == epsilon) return "ε";
  const auto symbol = symbols.symbol(label);
  if (!symbol) return message(label);
  const std::string quoted = in_quotes(*symbol);
  const bool needs_quotes =
      symbol->empty() || *symbol == "ε" || symbol->find(' ') != std::string_view::npos;
  return needs_quotes ? quoted : quoted.substr(1, quoted.size() - 2);
}

Picture picture_of(const Fsa& fsa, std::int64_t member) {
  const Graph graph = Graph::of(fsa.view(), member);
  Picture picture;
  if (fsa.is_batch()) picture.caption = message("automaton ", member, graph.is_empty() ? ": " : "");
  if (graph.is_empty()) picture.caption += "no states";
  picture.nodes.resize(std::max(graph.final_state(), 0));
  for (std::int64_t index = 0; index < graph.num_arcs; ++index) {
    const Arc& arc = graph.arcs[index];
    if (arc.label == kFinal) {
      Picture::Node& node = picture.nodes[arc.source];
      node.final_scores +=
          (std::exchange(node.is_final, true) ? ", " : "") + text_of_score(arc.score);
      continue;
    }
    std::string text = text_of_label(arc.label, graph.epsilon, fsa.input_symbols());
    if (graph.is_transducer) {
      text += ':' + text_of_label(graph.outputs[index], graph.epsilon, fsa.output_symbols());
    }
    if (arc.score != 0) text += '/' + text_of_score(arc.score);
    picture.edges.push_back({arc.source, arc.destination, std::move(text)});
  }
  for (Picture::Node& node : picture.nodes) {
    if (node.final_scores == "0") node.final_scores.clear();
  }
  return picture;
}

// What each arc or state takes, as measured with short labels.
constexpr std::int64_t kDotBytes = 128;
constexpr std::int64_t kSvgBytes = 1024;

void require_room(const Fsa& fsa, std::int64_t bytes_each, const Task& task) {
  task.call().require_memory(bytes_each * (fsa.num_arcs() + fsa.num_states() + fsa.size()),
                             [] { return "the drawing"; });
}

std::string svg_drawing(const Fsa& fsa, const DrawOptions& options, const Task& task) {
  const std::vector<Picture> pictures = pictures_of(fsa, options, task);
  require_room(fsa, kSvgBytes, task);
  return svg_of(pictures, task);
}

}  // namespace

std::vector<Picture> pictures_of(const Fsa& fsa, const DrawOptions& options, const Task& task) {
  if (std::max({fsa.num_arcs(), fsa.num_states(), fsa.size()}) > options.max_arcs) {
    task.fail<LimitError>("there are ", fsa.is_batch() ? message(fsa.size(), " automata, ") : "",
                          fsa.num_states(), " states and ", fsa.num_arcs(),
                          " arcs, but max_arcs is ", options.max_arcs,
                          "; draw a part, such as the shortest paths, or raise it");
  }
  require_room(fsa, kDotBytes, task);
  const Fsa on_host = fsa.to(Device::cpu(), task.call().context());
  std::vector<Picture> pictures;
  pictures.reserve(fsa.size());
  for (std::int64_t member = 0; member < fsa.size(); ++member) {
    pictures.push_back(picture_of(on_host, member));
  }
  if (pictures.empty()) pictures.emplace_back().caption = "no automata";
  return pictures;
}

}  // namespace detail

using detail::Call;
using detail::svg_drawing;
using detail::Task;

std::string Fsa::to_dot(const DrawOptions& options, const Context& context) const {
  return run_task(Call("Fsa.to_dot", context), 0,
                  [&](const Task& task) { return dot_of(pictures_of(*this, options, task)); });
}

std::string Fsa::to_svg(const DrawOptions& options, const Context& context) const {
  return run_task(Call("Fsa.to_svg", context), 0,
                  [&](const Task& task) { return svg_drawing(*this, options, task); });
}

void Fsa::draw(const std::filesystem::path& path, const DrawOptions& options,
               const Context& context) const {
  run_task(Call("Fsa.draw", context), 0, [&](const Task& task) {
    const std::string suffix = detail::content_suffix_of(path);
    if (suffix != ".svg" && suffix != ".dot" && suffix != ".gv") {
      task.fail(path.string(), " does not end in .svg, .dot or .gv; Graphviz makes other pictures ",
                "from DOT, as in: dot -Tpdf -O drawing.dot");
    }
    const std::string drawing = suffix == ".svg" ? svg_drawing(*this, options, task)
                                                 : dot_of(pictures_of(*this, options, task));
    detail::OutputFile file(path, task);
    file.write(drawing);
    file.commit();
  });
}

}  // namespace pathsum
