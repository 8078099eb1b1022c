// The dense intersection on the CPU. Threads share out the segments.
#include <algorithm>
#include <mutex>

#include "core/prefetch.h"
#include "fsa/dense/dense.h"
#include "fsa/dense/state_table.h"
#include "fsa/operation.h"

namespace pathsum::detail::dense {
namespace {

struct Token {
  State state;
  float score;
  /// The best score after any of its arcs, which spares the pass back most tokens.
  float reach = kImpossible;
};

/// The tokens before one frame.
struct Layer {
  std::int64_t first;
  float best;
};

/// A token within the output beam. They are listed from the last state of the lattice to the first.
struct Survivor {
  Token token;
  float slack;
};

/// An arc of the lattice, between survivors. They too are listed backwards.
struct Link {
  std::int64_t arc;
  State source;
  State destination;
};

/// A search's room leaps from the one to the other, which lies on huge pages. Faulting in small
/// ones would take a quarter of a short search's time.
constexpr std::int64_t kFewTokens = 4096;
constexpr std::int64_t kManyTokens = (4 << 20) / sizeof(Token) + 1;

/// Hands that room on from each search to the next, since even huge pages take long to clear.
class SpareTokens {
 public:
  Buffer<Token> take(const Task& task) {
    const std::scoped_lock lock(mutex_);
    if (spares_.empty()) return task.buffer<Token>(kTokens);
    Buffer<Token> spare = std::move(spares_.back());
    spares_.pop_back();
    return spare;
  }

  /// It is freed instead if it is large, or memory is tight.
  void give(Buffer<Token> tokens, const Task& task) {
    constexpr std::int64_t kAmpleBytes = 1 << 30;
    if (tokens.size() > kManyTokens || task.budget().available() < kAmpleBytes) return;
    tokens.clear();
    const std::scoped_lock lock(mutex_);
    spares_.push_back(std::move(tokens));
  }

 private:
  std::mutex mutex_;
  std::vector<Buffer<Token>> spares_;
};

class Search {
 public:
  Search(const Problem& problem, const Segment& segment, SpareTokens& spares, const Task& task)
      : graph_(Graph::of(problem.graphs.view(), segment.graph)),
        pruning_(problem.pruning),
        segment_(segment),
        columns_(problem.scores.shape[1]),
        rows_(static_cast<const float*>(problem.scores.data) + segment.first_row * columns_),
        task_(task),
        spares_(spares),
        table_(task, graph_.num_states, kTokens) {}

  Draft run(float& beam) {
    Draft lattice(task_, false, graph_.epsilon, Tracing::one, Tracing::one);
    beam = segment_.beam;
    if (graph_.is_empty()) return lattice;
    layers_.push_back({0, 0});
    for (const Start& start : segment_.starts) tokens_.push_back({start.state, start.score});
    const std::int64_t steps = segment_.frames + (pruning_.ending == Ending::open ? 0 : 1);
    for (std::int64_t frame = 0; frame < steps; ++frame) {
      if (layer(frame).empty()) return lattice;
      if (tokens_.size() >= tokens_to_thin_) thin();
      if (tokens_.size() >= kFewTokens) tokens_.reserve(std::min(kManyTokens, tokens_to_thin_));
      beam = pruning_.next_beam(beam, std::ssize(layer(frame)), segment_.frames - frame);
      step(frame, beam);
    }
    end_paths();
    look_back(true);
    write(lattice);
    return lattice;
  }

 private:
  static constexpr const char* kLattice = "the lattice";

  std::span<Token> layer(std::int64_t frame) {
    const std::int64_t end = frame + 1 < layers_.size() ? layers_[frame + 1].first : tokens_.size();
    return {tokens_.data() + layers_[frame].first, tokens_.data() + end};
  }
  const float* row(std::int64_t frame) const { return rows_ + frame * columns_; }

  /// Calls `action(destination, score)` for each of the token's arcs, and sets its reach.
  template <class Action>
  PATHSUM_INLINE void expand(Token& token, std::int64_t frame, Action action) {
    const float before = token.score - layers_[frame].best;
    const float* scores = row(frame);
    const std::int64_t columns = columns_;
    const std::span<const Arc> arcs = graph_.arcs_of(token.state);
    float reach = kImpossible;
    for (const Arc& arc : arcs) {
      if (!has_column(arc, columns)) [[unlikely]] {
        fail_for_label(arc);
      }
      const float score = score_after(before, arc, scores);
      reach = max_of(score, reach);
      action(arc.destination, score);
    }
    token.reach = reach;
    task_.advance(10 + 2 * std::ssize(arcs));
  }

  [[noreturn]] void fail_for_label(const Arc& arc) const {
    task_.call().fail("arc ", &arc - graph_.arcs, " of graph ", segment_.graph, " has label ",
                      arc.label, ", but the scores have ", columns_ - 1, " classes");
  }

  void step(std::int64_t frame, float beam) {
    const std::int64_t first = tokens_.size();
    const bool is_crowded = graph_.num_states <= 8 * std::ssize(layer(frame));
    const float best = is_crowded ? step_by_array(frame, beam) : step_by_table(frame, beam);
    if (best == kInfinity<float>) {
      task_.fail("a path's score at frame ", frame, " is too large for float32");
    }
    layers_.push_back({first, best});
  }

  /// These two add the next layer's tokens, and return its best score. Whether a score is kept is
  /// hard to predict, so they store each one, and then count it or not.
  float step_by_array(std::int64_t frame, float beam) {
    by_state_.clear();
    by_state_.resize(graph_.num_states, kImpossible);
    float* scores = by_state_.data();
    float best = kImpossible;
    for (Token& token : layer(frame)) {
      expand(token, frame,
             [&](State state, float score) { scores[state] = max_of(score, scores[state]); });
      best = max_of(token.reach, best);
    }
    const float cutoff = cutoff_for(best, beam);
    std::int64_t size = tokens_.size();
    tokens_.resize_uninitialised(size + graph_.num_states);
    Token* tokens = tokens_.data();
    for (State state = 0, end = graph_.num_states; state < end; ++state) {
      tokens[size] = {state, scores[state]};
      size += scores[state] >= cutoff ? 1 : 0;
    }
    tokens_.resize_uninitialised(size);
    return best;
  }

  float step_by_table(std::int64_t frame, float beam) {
    constexpr std::size_t kAhead = 8;
    const std::span<Token> tokens = layer(frame);
    const auto fetch_arcs = [&](const Token& token) {
      const Arc* arcs = graph_.arcs + graph_.begin(token.state);
      prefetch(arcs);
      prefetch(arcs + 4);
    };
    std::ranges::for_each(tokens.first(std::min(kAhead, tokens.size())), fetch_arcs);
    // The best token gives a first cutoff, which is seldom far from the last.
    Token& leader = *std::ranges::max_element(tokens, {}, &Token::score);
    expand(leader, frame, [](State, float) {});
    float best = leader.reach;
    std::int64_t count = 0;
    for (std::size_t at = 0; at < tokens.size(); ++at) {
      if (at + kAhead < tokens.size()) fetch_arcs(tokens[at + kAhead]);
      arrivals_.resize_uninitialised(count + std::ssize(graph_.arcs_of(tokens[at].state)));
      Start* arrivals = arrivals_.data();
      const float cutoff = cutoff_for(best, beam);
      expand(tokens[at], frame, [&](State state, float score) {
        arrivals[count] = {state, score};
        count += score >= cutoff ? 1 : 0;
      });
      best = max_of(tokens[at].reach, best);
    }
    merge_arrivals(count, cutoff_for(best, beam));
    return best;
  }

  void merge_arrivals(std::int64_t count, float cutoff) {
    const std::int64_t first = tokens_.size();
    tokens_.resize_uninitialised(first + count);
    Token* added = tokens_.data() + first;
    std::int32_t size = 0;
    table_.reset(count);
    for (const auto [state, score] : std::span(arrivals_.data(), count)) {
      if (score < cutoff) continue;
      prefetch(graph_.offsets + state);
      StateTable::Slot& slot = table_.slot_of(state);
      const std::int32_t place = std::min(slot.value, size);
      slot = {state, place};
      added[size] = {state, score};
      added[place].score = max_of(score, added[place].score);
      size += place == size ? 1 : 0;
    }
    tokens_.resize_uninitialised(first + size);
  }

  /// Leaves the last layer's survivors.
  void end_paths() {
    if (pruning_.ending != Ending::open) {
      const std::span<Token> beyond = layer(segment_.frames + 1);
      const auto last = std::ranges::find(beyond, graph_.final_state(), &Token::state);
      if (last != beyond.end()) survivors_.push_back({*last, 0});
      if (last != beyond.end() || pruning_.ending == Ending::final) return;
      tokens_.resize_uninitialised(layers_.back().first);
      layers_.pop_back();
    }
    survivors_.push_back({});  // the last state, which is no token's
    const std::span<Token> tokens = layer(segment_.frames);
    std::ranges::sort(tokens, std::greater(), &Token::state);
    for (const Token& token : tokens) {
      const float slack = pruning_.ending == Ending::open ? 0 : layers_.back().best - token.score;
      if (slack >= pruning_.output_beam) continue;
      links_.push_back({~std::int64_t{token.state}, next_state(survivors_.size(), task_), 0});
      survivors_.push_back({token, slack});
    }
    ends_by_state_ = true;
  }

  /// Adds the survivors of each earlier layer to those of the last, and notes where each starts.
  void look_back(bool keeps_links) {
    survivor_starts_.clear();
    survivor_starts_.push_back(ends_by_state_ ? 1 : 0);
    for (std::int64_t frame = layers_.size() - 2; frame >= 0; --frame) {
      const float least = index_survivors(survivor_starts_.back());
      survivor_starts_.push_back(survivors_.size());
      hopeful_.resize_uninitialised(std::ssize(layer(frame)));
      Token* hopeful = hopeful_.data();
      const auto tokens = layer(frame);
      for (std::size_t index = tokens.size(); index-- > 0;) {
        const Token& token = tokens[index];
        *hopeful = token;
        hopeful += token.reach >= least ? 1 : 0;
      }
      hopeful_.resize_uninitialised(hopeful - hopeful_.data());
      if (!std::ranges::is_sorted(hopeful_, std::greater(), &Token::state)) {
        std::ranges::sort(hopeful_, std::greater(), &Token::state);
      }
      for (const Token& token : hopeful_) judge(token, frame, least, keeps_links);
    }
    survivor_starts_.push_back(survivors_.size());
  }

  /// Puts those from `first` on in the table. Returns a score that any arc to them must reach.
  float index_survivors(std::int64_t first) {
    const float with_rounding = pruning_.output_beam * (1 + 0x1p-20F);
    float least = kInfinity<float>;
    table_.reset(2 * (survivors_.size() - first));
    for (std::int64_t at = first; at < survivors_.size(); ++at) {
      const auto& [token, slack] = survivors_[at];
      table_.slot_of(token.state) = {token.state, static_cast<State>(at)};
      least = min_of(token.score - (with_rounding - slack), least);
    }
    return least;
  }

  void judge(const Token& token, std::int64_t frame, float least, bool keeps_links) {
    const float before = token.score - layers_[frame].best;
    const float* scores = row(frame);
    const auto source = static_cast<State>(survivors_.size());
    const std::int64_t first = graph_.begin(token.state);
    float least_slack = kInfinity<float>;
    for (std::int64_t arc = graph_.end(token.state) - 1; arc >= first; --arc) {
      const float score = score_after(before, graph_.arcs[arc], scores);
      if (!(score >= least)) continue;
      const StateTable::Slot& slot = table_.slot_of(graph_.arcs[arc].destination);
      if (slot.state == kNoState) continue;
      const Survivor& next = survivors_[slot.value];
      const float slack = next.slack + (next.token.score - score);
      if (!(slack < pruning_.output_beam)) continue;
      least_slack = min_of(slack, least_slack);
      if (keeps_links) links_.push_back({arc, source, slot.value});
    }
    task_.advance(10 + 3 * (graph_.end(token.state) - first));
    if (least_slack == kInfinity<float>) return;
    next_state(survivors_.size(), task_);
    survivors_.push_back({token, least_slack});
  }

  std::span<const Survivor> survivors_of(std::int64_t frame) const {
    const std::int64_t* bounds = &survivor_starts_[layers_.size() - 1 - frame];
    return {survivors_.data() + bounds[0], survivors_.data() + bounds[1]};
  }

  /// Drops the tokens that could not survive however the search went on.
  void thin() {
    for (const Token& token : layer(layers_.size() - 1)) survivors_.push_back({token, 0});
    look_back(false);
    tokens_.clear();
    for (std::int64_t frame = 0; frame < layers_.size(); ++frame) {
      layers_[frame].first = tokens_.size();
      for (const Survivor& kept : survivors_of(frame)) tokens_.push_back(kept.token);
    }
    survivors_ = task_.buffer<Survivor>(kLattice);
    tokens_to_thin_ = std::max(tokens_to_thin_, 2 * tokens_.size());
  }

  void write(Draft& lattice) {
    if (links_.empty()) return;
    spares_.give(std::move(tokens_), task_);
    const auto last = static_cast<State>(survivors_.size() - 1);
    lattice.reserve(links_.size());
    std::int64_t frame = 0;
    for (std::int64_t index = links_.size(); index-- > 0;) {
      const Link& link = links_[index];
      if (&survivors_[link.source] < survivors_of(frame).data()) ++frame;
      if (link.arc < 0) {
        const float lag = layers_[frame].best - survivors_[link.source].token.score;
        lattice.add_final(last - link.source, pruning_.ending == Ending::open ? lag : 0);
      } else {
        const Arc& arc = graph_.arcs[link.arc];
        lattice.arcs.push_back({last - link.source, last - link.destination, arc.label,
                                arc.score + row(frame)[arc.label + 1]});
      }
      lattice.origins.add(link.arc < 0 ? link.arc : graph_.first_arc + link.arc);
      lattice.second_origins.add(segment_.first_row + frame);
      task_.advance(10);
    }
    lattice.finish(last, task_);
  }

  const Graph graph_;
  const Pruning pruning_;
  const Segment& segment_;
  const std::int64_t columns_;
  const float* const rows_;
  const Task& task_;
  SpareTokens& spares_;

  StateTable table_;
  Buffer<Token> tokens_ = spares_.take(task_);
  Buffer<Layer> layers_ = task_.buffer<Layer>(kTokens);
  Buffer<Start> arrivals_ = task_.buffer<Start>(kTokens);
  Buffer<float> by_state_ = task_.buffer<float>(kTokens);
  std::int64_t tokens_to_thin_ =
      std::min<std::int64_t>(1 << 21, task_.call().context().memory_limit / 128);

  bool ends_by_state_ = false;
  Buffer<Token> hopeful_ = task_.buffer<Token>(kTokens);
  Buffer<Survivor> survivors_ = task_.buffer<Survivor>(kLattice);
  /// For each layer from the last, and then the end.
  Buffer<std::int64_t> survivor_starts_ = task_.buffer<std::int64_t>(kLattice);
  Buffer<Link> links_ = task_.buffer<Link>(kLattice);
};

}  // namespace

Fsa intersect_cpu(const Call& call, const Problem& problem, ArcMaps& maps, std::span<float> beams) {
  constexpr std::int64_t kTypicalArcs = 2000;
  double work = 0;
  for (const Segment& segment : problem.segments) {
    const std::int64_t arcs = Graph::of(problem.graphs.view(), segment.graph).num_arcs;
    work += 4 * static_cast<double>((segment.frames + 1) * std::min(arcs, kTypicalArcs));
  }
  Budget budget(call);
  SpareTokens spares;
  const Making making{.form = {},
                      .count = std::ssize(problem.segments),
                      .is_batch = true,
                      .epsilon = problem.graphs.view().epsilon,
                      .work = work,
                      .arc_maps = &maps,
                      .first_arc = [](int, std::int64_t) { return 0; },
                      .budget = &budget};
  return make_fsa(call, making, [&](std::int64_t member, const Task& task) {
    return Search(problem, problem.segments[member], spares, task).run(beams[member]);
  });
}

}  // namespace pathsum::detail::dense
