// A layered layout. Links that close a cycle are turned round, and a node's column follows from the
// longest path to it. A link has a box in each column that it crosses, one of which holds its text.
// Sweeps then order each column by its neighbours, and pull its boxes level with them. A sweep
// takes O(B log B) for B boxes, which at worst is nodes times links.
#include "io/layout.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace pathsum::detail::drawing {
namespace {

constexpr double kRowGap = 10;
constexpr double kLeastColumnGap = 20;
constexpr double kMostColumnGap = 120;
constexpr double kStiffness = 8;  // a long link bends at its ends rather than on its way
constexpr int kOrderingSweeps = 8;
constexpr int kLevellingSweeps = 40;

/// Depth first from node 0, and then from the others: reversed, every link that closes no cycle
/// points forwards.
std::vector<int> finishing_order(const std::vector<std::vector<int>>& successors) {
  std::vector<int> order;
  std::vector<bool> is_seen(successors.size());
  std::vector<std::pair<int, std::size_t>> stack;
  for (int root = 0; root < std::ssize(successors); ++root) {
    if (!is_seen[root]) stack.emplace_back(root, 0);
    is_seen[root] = true;
    while (!stack.empty()) {
      const int node = stack.back().first;
      if (stack.back().second == successors[node].size()) {
        order.push_back(node);
        stack.pop_back();
      } else if (const int next = successors[node][stack.back().second++]; !is_seen[next]) {
        is_seen[next] = true;
        stack.emplace_back(next, 0);
      }
    }
  }
  return order;
}

/// Nodes take the even columns, which leaves one for text between any two.
std::vector<int> columns_of(std::size_t count, const std::vector<Link>& links) {
  std::vector<std::vector<int>> successors(count);
  for (const Link& link : links) successors[link.from].push_back(link.to);
  for (auto& each : successors) std::ranges::sort(each);
  const std::vector<int> order = finishing_order(successors);
  std::vector<std::size_t> finish(count);
  for (std::size_t at = 0; at < count; ++at) finish[order[at]] = at;
  std::vector<std::vector<int>> later(count);
  for (const Link& link : links) {
    const bool is_forward = finish[link.from] > finish[link.to];
    later[is_forward ? link.from : link.to].push_back(is_forward ? link.to : link.from);
  }
  std::vector<int> columns(count);
  for (std::size_t at = count; at-- > 0;) {
    for (const int next : later[order[at]]) {
      columns[next] = std::max(columns[next], columns[order[at]] + 2);
    }
  }
  return columns;
}

class Layering {
 public:
  Layering(const std::vector<Extent>& nodes, const std::vector<Link>& links, const Task& task)
      : task_(task), node_count_(std::ssize(nodes)) {
    const std::vector<int> columns = columns_of(nodes.size(), links);
    std::int64_t count = node_count_;
    for (const Link& link : links) count += std::abs(columns[link.to] - columns[link.from]);
    constexpr std::int64_t kBytesPerBox = 256;  // with its neighbours, its spot and its drawing
    task.call().require_memory(count * kBytesPerBox, [] { return "the layout"; });
    columns_.resize(std::ranges::max(columns) + 1);
    for (std::size_t node = 0; node < nodes.size(); ++node) add_box(nodes[node], columns[node]);
    for (const Link& link : links) add_chain(link);
  }

  void order_columns() {
    for (const Column& column : columns_) number(column);
    std::vector<Column> best = columns_;
    std::int64_t fewest = std::numeric_limits<std::int64_t>::max();
    for (int pass = 0; pass < kOrderingSweeps && fewest > 0; ++pass) {
      sweep(pass, [&](Column& column) { sort_by_neighbours(column, pass % 2 == 0); });
      if (const std::int64_t count = crossings(); count < fewest) {
        fewest = count;
        best = columns_;
      }
    }
    columns_ = std::move(best);
  }

  void level_columns() {
    for (Box& box : boxes_) box.y = 0;
    for (int pass = 0; pass < kLevellingSweeps; ++pass) {
      sweep(pass, [&](const Column& column) { level(column, pass == 0); });
    }
  }

  Layout finish() const {
    Layout layout;
    double top = std::numeric_limits<double>::max();
    for (const Box& box : boxes_) top = std::min(top, box.y - box.extent.above);
    std::vector<Spot> spots(boxes_.size());
    for (const Column& column : columns_) {
      double width = 0;
      double climb = 0;
      for (const std::int64_t index : column) {
        const Box& box = boxes_[index];
        width = std::max(width, box.extent.width);
        for (const auto left : box.left) climb = std::max(climb, std::abs(boxes_[left].y - box.y));
        layout.height = std::max(layout.height, box.y + box.extent.below - top);
      }
      layout.width += std::clamp(climb / 2, kLeastColumnGap, kMostColumnGap) + width;
      for (const auto index : column) {
        spots[index] = {layout.width - width / 2, boxes_[index].y - top, width / 2};
      }
    }
    layout.nodes.assign(spots.begin(), spots.begin() + node_count_);
    for (const auto& [first, end, text] : chains_) {
      layout.routes.push_back({{spots.begin() + first, spots.begin() + end}, spots[text]});
    }
    return layout;
  }

 private:
  using Column = std::vector<std::int64_t>;

  struct Box {
    Extent extent;
    int column;
    double y = 0;  ///< its place in the column, until the columns are levelled
    double wanted = 0;
    std::vector<std::int64_t> left = {};
    std::vector<std::int64_t> right = {};
  };

  /// The boxes of one link.
  struct Chain {
    std::int64_t first;
    std::int64_t end;
    std::int64_t text;
  };

  std::int64_t add_box(const Extent& extent, int column) {
    columns_[column].push_back(std::ssize(boxes_));
    boxes_.push_back({extent, column});
    return std::ssize(boxes_) - 1;
  }

  void add_chain(const Link& link) {
    const int from = boxes_[link.from].column;
    const int length = std::abs(boxes_[link.to].column - from);
    const int step = boxes_[link.to].column > from ? 1 : -1;
    const int text_at = (length / 2 - 1) | 1;
    const std::int64_t first = std::ssize(boxes_);
    std::int64_t previous = link.from;
    for (int at = 1; at <= length; ++at) {
      const std::int64_t box =
          at == length ? link.to : add_box(at == text_at ? link.text : Extent(), from + at * step);
      (step > 0 ? boxes_[previous].right : boxes_[previous].left).push_back(box);
      (step > 0 ? boxes_[box].left : boxes_[box].right).push_back(previous);
      previous = box;
    }
    chains_.push_back({first, std::ssize(boxes_), first + text_at - 1});
    task_.advance(std::int64_t{200} * length);
  }

  /// Even passes go rightwards.
  template <class Action>
  void sweep(int pass, Action action) {
    for (std::size_t at = 0; at < columns_.size(); ++at) {
      const std::size_t column = pass % 2 == 0 ? at : columns_.size() - 1 - at;
      action(columns_[column]);
      task_.advance(100 * std::ssize(columns_[column]));
    }
  }

  void number(const Column& column) {
    for (std::size_t place = 0; place < column.size(); ++place) {
      boxes_[column[place]].y = static_cast<double>(place);
    }
  }

  void sort_by_neighbours(Column& column, bool looks_left) {
    for (const auto index : column) {
      Box& box = boxes_[index];
      const auto& side = looks_left ? box.left : box.right;
      box.wanted = side.empty() ? box.y : 0;
      for (const auto other : side)
        box.wanted += boxes_[other].y / static_cast<double>(side.size());
    }
    std::ranges::sort(column, {},
                      [&](auto box) { return std::pair(boxes_[box].wanted, boxes_[box].y); });
    number(column);
  }

  std::int64_t crossings() const {
    std::int64_t count = 0;
    for (const Column& column : columns_) {
      std::vector<double> ends;  // of the links from the boxes above, in order
      for (const auto index : column) {
        const auto& right = boxes_[index].right;
        for (const auto next : right)
          count += ends.end() - std::ranges::upper_bound(ends, boxes_[next].y);
        for (const auto next : right) {
          ends.insert(std::ranges::upper_bound(ends, boxes_[next].y), boxes_[next].y);
        }
        task_.advance(std::ssize(ends));
      }
    }
    return count;
  }

  /// The heights nearest their neighbours', in least squares, that keep the boxes apart. Boxes that
  /// would overlap are pooled, and move as one.
  void level(const Column& column, bool only_looks_left) {
    struct Pool {
      std::size_t first;
      double weight;
      double sum;
    };
    std::vector<Pool> pools;
    std::vector<double> offsets;
    double taken = 0;
    for (const auto index : column) {
      const Box& box = boxes_[index];
      Pool pool{offsets.size(), 1e-3, 0};  // a box with no neighbours drifts to 0
      const auto pull_towards = [&](std::int64_t other) {
        const double weight = std::min(index, other) < node_count_ ? 1 : kStiffness;
        pool.weight += weight;
        pool.sum += weight * boxes_[other].y;
      };
      for (const auto other : box.left) pull_towards(other);
      for (const auto other : box.right) {
        if (!only_looks_left) pull_towards(other);
      }
      pool.sum -= pool.weight * (taken + box.extent.above);
      offsets.push_back(taken + box.extent.above);
      taken = offsets.back() + box.extent.below + kRowGap;
      for (; !pools.empty() && pools.back().sum / pools.back().weight > pool.sum / pool.weight;
           pools.pop_back()) {
        pool = {pools.back().first, pool.weight + pools.back().weight, pool.sum + pools.back().sum};
      }
      pools.push_back(pool);
    }
    for (std::size_t place = column.size(); place-- > 0;) {
      if (place < pools.back().first) pools.pop_back();
      boxes_[column[place]].y = pools.back().sum / pools.back().weight + offsets[place];
    }
  }

  const Task& task_;
  std::int64_t node_count_;
  std::vector<Box> boxes_;  ///< the nodes' come first
  std::vector<Column> columns_;
  std::vector<Chain> chains_;
};

}  // namespace

Layout lay_out(const std::vector<Extent>& nodes, const std::vector<Link>& links, const Task& task) {
  Layering layering(nodes, links, task);
  layering.order_columns();
  layering.level_columns();
  return layering.finish();
}

}  // namespace pathsum::detail::drawing
