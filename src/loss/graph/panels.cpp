#include "loss/graph/panels.h"

#include <algorithm>
#include <bit>

#include "fsa/sorting.h"
#include "loss/graph/nodes.h"

namespace pathsum::detail::graph {
namespace {

constexpr int kLeastSharers = 3;
/// Shorter rows gain too little from sharing to be worth the search.
constexpr std::int32_t kShortestSharingRow = 8;
constexpr std::int32_t kNone = -1;

/// Finds rows that read mostly the same nodes as a given one, in time linear in its length.
class Matcher {
 public:
  /// A row is named by its place in `nodes`.
  Matcher(const Groups<Entry>& rows, std::span<const Node> nodes, const Task& task)
      : rows_(rows),
        nodes_(nodes),
        task_(task),
        columns_(task.budget(), kPreparation, rows.count(), {}),
        readers_(task.budget(), kPreparation),
        seen_for_(task.budget(), kPreparation, std::ssize(nodes), kNone),
        candidates_(task.budget(), kPreparation) {
    for (auto row = static_cast<std::int32_t>(nodes.size()) - 1; row >= 0; --row) {
      for (const Entry& entry : entries(row)) {
        Column& column = columns_[entry.column];
        readers_.push_back({row, column.first_reader});
        column.first_reader = static_cast<std::int32_t>(readers_.size() - 1);
        ++column.readers;
      }
      task.advance(4 * std::ssize(entries(row)));
    }
  }

  bool is_taken(std::int32_t row) const { return seen_for_[row] == kTaken; }

  /// Takes `seed`, and gives a panel of it and its best matches, which are then taken too. If they
  /// are too few, it gives `seed` alone.
  void take_panel(std::int32_t seed, Buffer<Node>& panel) {
    seen_for_[seed] = kTaken;
    find_candidates(seed);
    const std::int64_t length = std::ssize(entries(seed));
    for (Candidate& candidate : candidates_) {
      const std::span<const Entry> others = entries(candidate.row);
      const std::int64_t common = std::ranges::count_if(
          others, [&](const Entry& entry) { return columns_[entry.column].marked_by == seed; });
      candidate.difference = length + std::ssize(others) - 2 * common;
      task_.advance(2 * std::ssize(others));
    }
    std::ranges::sort(candidates_);
    std::int64_t count = 0;
    while (count < std::min<std::int64_t>(candidates_.size(), kPanelRows - 1) &&
           candidates_[count].difference < length) {
      ++count;
    }
    panel.clear();
    panel.push_back(nodes_[seed]);
    for (std::int64_t at = 0; at < count && count + 1 >= kLeastSharers; ++at) {
      seen_for_[candidates_[at].row] = kTaken;
      panel.push_back(nodes_[candidates_[at].row]);
    }
  }

 private:
  static constexpr std::int32_t kTaken = -2;
  static constexpr std::int64_t kMostCandidates = 24;

  struct Column {
    std::int32_t first_reader = kNone;
    std::int32_t readers = 0;
    std::int32_t marked_by = kNone;
  };
  struct Reader {
    std::int32_t row;
    std::int32_t next;
  };
  struct Candidate {
    std::int64_t difference;
    std::int32_t row;

    auto operator<=>(const Candidate&) const = default;
  };

  std::span<const Entry> entries(std::int32_t row) const { return rows_.of(nodes_[row]); }

  /// A node that few rows read says most about which are alike, so its readers come first.
  void find_candidates(std::int32_t seed) {
    Column* rarest = nullptr;
    for (const Entry& entry : entries(seed)) {
      Column& column = columns_[entry.column];
      column.marked_by = seed;
      if (column.readers >= kPanelRows && (rarest == nullptr || column.readers < rarest->readers)) {
        rarest = &column;
      }
    }
    candidates_.clear();
    if (rarest != nullptr) add_readers(*rarest, seed);
    for (const Entry& entry : entries(seed)) add_readers(columns_[entry.column], seed);
  }

  /// Rows that have been taken are unlinked on the way.
  void add_readers(Column& column, std::int32_t seed) {
    std::int32_t* link = &column.first_reader;
    while (*link != kNone && candidates_.size() < kMostCandidates) {
      Reader& reader = readers_[*link];
      if (is_taken(reader.row)) {
        *link = reader.next;
        continue;
      }
      if (std::exchange(seen_for_[reader.row], seed) != seed)
        candidates_.push_back({0, reader.row});
      link = &reader.next;
    }
  }

  const Groups<Entry>& rows_;
  std::span<const Node> nodes_;
  const Task& task_;
  Buffer<Column> columns_;
  Buffer<Reader> readers_;
  Buffer<std::int32_t> seen_for_;  ///< for each row, the last seed that it was a candidate for
  Buffer<Candidate> candidates_;
};

}  // namespace

Panels::Panels(const Groups<Entry>& rows, const Task& task)
    : panels(task.budget(), kPreparation),
      stage_starts(task.budget(), kPreparation, 1, 0),
      columns(task.budget(), kPreparation),
      slots(task.budget(), kPreparation),
      rows_(rows),
      task_(task),
      uses_(task.budget(), kPreparation, rows.count(), {}),
      waiting_(task.budget(), kPreparation) {}

void Panels::add_stage(std::span<const Node> nodes) {
  // Rows of one length need no padding. Nearly all are short, so only the long ones are compared.
  const Groups<Node> by_length(
      kShortestSharingRow + 1,
      [&](auto add) {
        for (const Node node : nodes) {
          add(std::max(kShortestSharingRow - rows_.size_of(node), 0), node);
        }
      },
      kPreparation, task_);
  waiting_.clear();
  waiting_.append(by_length.of(0));
  stoppable_sort(waiting_, task_, {},
                 [&](Node node) { return std::pair(-rows_.size_of(node), node); });
  add_similar_rows();
  waiting_.append(std::span(by_length.items).subspan(by_length.starts[1]));
  for (std::int64_t first = 0; first < waiting_.size(); first += kPanelRows) {
    add_panel(std::span(waiting_).subspan(
        first, std::min<std::int64_t>(kPanelRows, waiting_.size() - first)));
  }
  stage_starts.push_back(static_cast<std::int32_t>(panels.size()));
}

/// Leaves those that have no match waiting.
void Panels::add_similar_rows() {
  // The search sets up a table of all the nodes, which must not cost far more than the stage does.
  std::int64_t entries = 0;
  for (const Node node : waiting_) entries += rows_.size_of(node);
  if (waiting_.size() <= kPanelRows || 64 * entries < rows_.count()) return;

  Matcher matcher(rows_, waiting_, task_);
  auto panel = task_.buffer<Node>(kPreparation);
  auto unmatched = task_.buffer<Node>(kPreparation);
  for (std::int32_t seed = 0; seed < waiting_.size(); ++seed) {
    if (matcher.is_taken(seed)) continue;
    matcher.take_panel(seed, panel);
    panel.size() == 1 ? unmatched.push_back(panel[0]) : add_panel(panel);
  }
  waiting_ = std::move(unmatched);
}

void Panels::add_shared_steps(std::span<const Node> nodes, Panel& panel) {
  for (std::size_t row = 0; row < nodes.size(); ++row) {
    for (const Entry& entry : rows_.of(nodes[row])) {
      Use& use = uses_[entry.column];
      use.rows |= 1U << row;
      if (use.step != kNone || std::popcount(use.rows) < kLeastSharers) continue;
      use.step = panel.shared_steps++;
      columns.push_back(entry.column);
    }
  }
}

void Panels::add_panel(std::span<const Node> nodes) {
  Panel panel{.rows = {},
              .shared_steps = 0,
              .own_steps = 0,
              .first_column = static_cast<std::int32_t>(columns.size()),
              .first_slot = static_cast<std::int32_t>(slots.size())};
  std::ranges::fill(panel.rows, kNoNode);
  std::ranges::copy(nodes, panel.rows);
  const bool may_share = rows_.size_of(nodes[0]) >= kShortestSharingRow;
  if (may_share) add_shared_steps(nodes, panel);
  slots.resize(panel.slot(panel.shared_steps, 0));

  for (int row = 0; row < std::ssize(nodes); ++row) {
    std::int32_t own_step = panel.shared_steps;
    for (const Entry& entry : rows_.of(nodes[row])) {
      // Of two links between the same nodes, only one can have the shared slot.
      const std::int32_t step = uses_[entry.column].step;
      if (step != kNone && slots[panel.slot(step, row)].term() == kNever) {
        slots[panel.slot(step, row)] = entry.slot;
        continue;
      }
      if (own_step == panel.steps()) {
        ++panel.own_steps;
        columns.resize(columns.size() + kPanelRows);
        slots.resize(slots.size() + kPanelRows);
      }
      columns[panel.column(own_step, row)] = entry.column;
      slots[panel.slot(own_step++, row)] = entry.slot;
    }
  }
  for (std::size_t row = 0; may_share && row < nodes.size(); ++row) {
    for (const Entry& entry : rows_.of(nodes[row])) uses_[entry.column] = {};
  }
  check_size(slots.size(), task_);
  panels.push_back(panel);
  task_.advance(std::int64_t{8} * kPanelRows * (panel.steps() + 1));
}

}  // namespace pathsum::detail::graph
