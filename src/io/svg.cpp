// Drawings in SVG. Parallel arcs share a line, and so do a state's loops. There are no ids or style
// sheets, which would clash between the drawings of one notebook.
#include <algorithm>
#include <cmath>
#include <complex>
#include <map>

#include "core/text.h"
#include "io/files.h"
#include "io/layout.h"
#include "io/picture.h"

namespace pathsum::detail {
namespace {

using namespace drawing;
using Point = std::complex<double>;
using Lines = std::vector<std::string>;

constexpr double kLineHeight = 14;
constexpr double kLetterWidth = 7.3;  // of a 12-pixel monospaced font
constexpr double kLoopHeight = 22;
constexpr double kArrowLength = 8;
constexpr double kMargin = 8;

double width_of(std::string_view text) {
  constexpr char32_t kFirstWide = 0x1100;
  double width = 0;
  while (!text.empty())
    width += take_character(text) < kFirstWide ? kLetterWidth : 2 * kLetterWidth;
  return width;
}

Extent extent_of(const Lines& lines) {
  Extent extent{.above = kLineHeight * static_cast<double>(lines.size())};
  for (const std::string& line : lines) extent.width = std::max(extent.width, width_of(line));
  return extent;
}

std::string escaped(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const std::string_view before = text;
    const char32_t character = take_character(text).value();
    if (character == '<' || character == '>' || character == '&') {
      safe += message("&#", static_cast<int>(character), ';');
    } else if (character == 0xfffe || character == 0xffff) {  // XML has no way to hold these
      safe += "\ufffd";
    } else {
      safe += before.substr(0, before.size() - text.size());
    }
  }
  return safe;
}

std::string number(double value) {
  std::string text;
  append_number(text, static_cast<float>(std::round(10 * value) / 10));
  return text;
}

std::string at(Point point) { return number(point.real()) + ',' + number(point.imag()) + ' '; }
Point point_of(const Spot& spot) { return {spot.x, spot.y}; }
Point unit(Point vector) { return vector / std::abs(vector); }

/// The markup of one automaton.
class Canvas {
 public:
  Canvas(const Picture& picture, const Task& task)
      : picture_(picture), loops_(picture.nodes.size()) {
    radius_ = std::max(14.0, width_of(message(picture.nodes.size())) / 2 + 7);
    if (!picture.nodes.empty()) draw(task);
    if (picture.caption.empty()) return;
    height_ += kLineHeight;
    width_ = std::max(width_, width_of(picture.caption));
    add_text({width_ / 2, height_}, picture.caption);
  }

  double width() const { return width_; }
  double height() const { return height_; }
  const std::string& markup() const { return markup_; }

 private:
  void draw(const Task& task) {
    std::map<std::pair<State, State>, Lines> bundles;
    for (const auto& [source, destination, text] : picture_.edges) {
      (source == destination ? loops_[source] : bundles[{source, destination}]).push_back(text);
    }
    std::vector<Extent> nodes;
    nodes.reserve(loops_.size());
    for (std::size_t state = 0; state < loops_.size(); ++state) nodes.push_back(node_extent(state));
    std::vector<Link> links;
    links.reserve(bundles.size());
    for (const auto& [ends, lines] : bundles)
      links.push_back({ends.first, ends.second, extent_of(lines)});
    const Layout layout = lay_out(nodes, links, task);
    width_ = layout.width;
    height_ = layout.height;
    auto route = layout.routes.begin();
    for (const auto& [ends, lines] : bundles) {
      add_link(layout.nodes[ends.first], route->spots, layout.nodes[ends.second]);
      add_lines(point_of(route->text), lines);
      task.advance(500 * std::ssize(route++->spots));
    }
    for (std::size_t state = 0; state < loops_.size(); ++state) {
      add_node(state, point_of(layout.nodes[state]));
    }
  }

  /// Loops go above a state, and final scores below.
  Extent node_extent(std::size_t state) const {
    const Extent loops = extent_of(loops_[state]);
    const std::string& scores = picture_.nodes[state].final_scores;
    return {std::max({2 * radius_, loops.width, width_of(scores)}),
            radius_ + (loops_[state].empty() ? 0 : kLoopHeight + loops.above),
            radius_ + (scores.empty() ? 0 : kLineHeight)};
  }

  /// Level through each column, and curved between them.
  void add_link(const Spot& from, const std::vector<Spot>& spots, const Spot& to) {
    const double way = to.x > from.x ? 1 : -1;
    const auto entry = [&](const Spot& spot) { return point_of(spot) - way * spot.reach; };
    const auto exit = [&](const Spot& spot) { return point_of(spot) + way * spot.reach; };
    const auto halfway = [](Point level, Point other) {
      return Point((level.real() + other.real()) / 2, level.imag());
    };
    // Links fan out from a state, but stay clear of its loops and its score.
    const auto bearing = [&](const Spot& node, Point towards) {
      const Point run = towards - point_of(node);
      const double tilt = std::min(0.8, 0.7 * std::atan(std::abs(run.imag() / run.real())));
      return Point(std::copysign(std::cos(tilt), run.real()),
                   std::copysign(std::sin(tilt), run.imag()));
    };
    const auto handle = [](Point end, Point direction, Point other) {
      return end + direction * (std::abs(other.real() - end.real()) / 2);
    };
    const Point first = entry(spots.front());
    const Point out = bearing(from, first);
    const Point start = point_of(from) + radius_ * out;
    std::string path = 'M' + at(start) + 'C' + at(handle(start, out, first)) +
                       at(halfway(first, start)) + at(first);
    Point pen = first;
    for (const Spot& spot : spots) {
      if (const Point next = entry(spot); next != pen) {
        path += 'C' + at(halfway(pen, next)) + at(halfway(next, pen)) + at(next);
      }
      pen = exit(spot);
      if (spot.reach > 0) path += 'L' + at(pen);
    }
    const Point in = bearing(to, pen);
    const Point end = point_of(to) + (radius_ + kArrowLength) * in;
    add_arrow(path + 'C' + at(halfway(pen, end)) + at(handle(end, in, pen)) + at(end), end, -in);
  }

  void add_node(std::size_t state, Point centre) {
    const Picture::Node& node = picture_.nodes[state];
    const Point down(0, 1);
    if (!loops_[state].empty()) {
      const Point out = unit({-0.4, -1});
      const Point in = unit({0.4, -1});
      const Point end = centre + (radius_ + kArrowLength) * in;
      const double far = radius_ + 1.3 * kLoopHeight;
      add_arrow('M' + at(centre + radius_ * out) + 'C' + at(centre + (far + 3) * out) +
                    at(centre + far * in) + at(end),
                end, -in);
      add_lines(centre - (radius_ + kLoopHeight) * down, loops_[state]);
    }
    add_circle(centre, radius_, state == 0 ? 2.5 : 1);
    if (node.is_final) add_circle(centre, radius_ - 3.5, 1);
    add_text(centre + 4.0 * down, message(state));
    if (node.final_scores.empty()) return;
    add_text(centre + (radius_ + kLineHeight - 1) * down, node.final_scores);
  }

  void add_arrow(const std::string& path, Point end, Point direction) {
    const Point wing = direction * Point(0, 3);
    markup_ += message(R"(<path fill="none" stroke="#555" d=")", path,
                       R"("/><polygon fill="#555" points=")", at(end + wing),
                       at(end + kArrowLength * direction), at(end - wing), "\"/>\n");
  }

  void add_circle(Point centre, double radius, double stroke) {
    markup_ += message(R"(<circle fill="#eef3fa" stroke="#222" stroke-width=")", stroke, "\" cx=\"",
                       number(centre.real()), "\" cy=\"", number(centre.imag()), "\" r=\"",
                       number(radius), "\"/>\n");
  }

  /// Stacked just above `foot`.
  void add_lines(Point foot, const Lines& lines) {
    Point baseline = foot - Point(0, extent_of(lines).above + 4);
    for (const std::string& line : lines) add_text(baseline += Point(0, kLineHeight), line);
  }

  void add_text(Point baseline, std::string_view text) {
    markup_ += message("<text x=\"", number(baseline.real()), "\" y=\"", number(baseline.imag()),
                       "\">", escaped(text), "</text>\n");
  }

  const Picture& picture_;
  std::vector<Lines> loops_;
  double radius_;
  double width_ = 0;
  double height_ = 0;
  std::string markup_;
};

}  // namespace

std::string svg_of(const std::vector<Picture>& pictures, const Task& task) {
  std::string body;
  double width = 0;
  double height = 0;
  for (const Picture& picture : pictures) {
    const Canvas canvas(picture, task);
    body += message("<g transform=\"translate(", kMargin, ',', number(height + kMargin), ")\">\n",
                    canvas.markup(), "</g>\n");
    width = std::max(width, canvas.width() + 2 * kMargin);
    height += canvas.height() + 2 * kMargin;
  }
  const std::string size = message("width=\"", number(width), "\" height=\"", number(height), '"');
  return message(R"(<svg xmlns="http://www.w3.org/2000/svg" )", size, " viewBox=\"0 0 ",
                 number(width), ' ', number(height),
                 R"(" font-family="monospace" font-size="12" text-anchor="middle" fill="#111">)",
                 "\n<rect fill=\"white\" ", size, "/>\n", body, "</svg>\n");
}

}  // namespace pathsum::detail
