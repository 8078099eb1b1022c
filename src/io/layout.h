// Placing a directed graph in columns from left to right.
#pragma once

#include <cstdint>
#include <vector>

#include "core/task.h"

namespace pathsum::detail::drawing {

/// The room that something takes about its anchor.
struct Extent {
  double width = 0;
  double above = 0;
  double below = 0;
};

/// An edge between two different nodes, with the room for its text.
struct Link {
  std::int32_t from;
  std::int32_t to;
  Extent text;
};

/// An anchor, in the middle of a column that is clear at that height for `reach` to either side.
struct Spot {
  double x;
  double y;
  double reach;
};

struct Route {
  /// One in each column that the link crosses, in its direction.
  std::vector<Spot> spots;
  Spot text;
};

struct Layout {
  std::vector<Spot> nodes;
  std::vector<Route> routes;
  double width = 0;
  double height = 0;
};

/// Node 0, which must exist, is in the first column if no node that it cannot reach leads to it.
Layout lay_out(const std::vector<Extent>& nodes, const std::vector<Link>& links, const Task& task);

}  // namespace pathsum::detail::drawing
