#include "fsa/refinement.h"

#include <utility>

namespace pathsum::detail {
namespace {

constexpr const char* kWhat = "the classes of states";

/// Classes of states, which split in time proportional to the states that were marked.
class Partition {
 public:
  Partition(Numbering classes, const Task& task)
      : places_(task.buffer<Place>(kWhat, classes.of.size())),
        members_(task.buffer<State>(kWhat, classes.of.size())),
        is_alone_(task.buffer<std::uint8_t>(kWhat, classes.of.size())),
        ranges_(task.buffer<Range>(kWhat, classes.count)),
        touched_(task.buffer<std::int32_t>(kWhat)) {
    for (const std::int32_t id : classes.of) ++ranges_[id].end;
    std::int32_t begin = 0;
    for (Range& range : ranges_) {
      begin += std::exchange(range, {begin, begin, begin}).end;
    }
    for (State state = 0; state < classes.of.size(); ++state) {
      places_[state] = {classes.of[state], ranges_[classes.of[state]].end++};
      members_[places_[state].position] = state;
      task.advance(10);
    }
    for (const Range& range : ranges_) note_if_alone(range);
  }

  std::int32_t size() const { return static_cast<std::int32_t>(ranges_.size()); }
  std::span<const State> members(std::int32_t id) const {
    return {members_.data() + ranges_[id].begin, members_.data() + ranges_[id].end};
  }
  bool is_alone(State state) const { return is_alone_[state] != 0; }
  void prefetch(State state) const { detail::prefetch(&places_[state]); }

  /// False if it was marked already.
  bool mark(State state) {
    Place& place = places_[state];
    Range& range = ranges_[place.id];
    if (place.position < range.unmarked) return false;
    if (range.unmarked == range.begin) touched_.push_back(place.id);
    const State displaced = members_[range.unmarked];
    members_[place.position] = displaced;
    places_[displaced].position = place.position;
    members_[range.unmarked] = state;
    place.position = range.unmarked++;
    return true;
  }

  /// Parts the marked states from the rest. The smaller half of a class gets the next number.
  void split() {
    for (const std::int32_t id : touched_) {
      const Range whole = ranges_[id];
      ranges_[id].unmarked = whole.begin;
      if (whole.unmarked == whole.end) continue;
      Range smaller{whole.begin, whole.begin, whole.unmarked};
      Range larger{whole.unmarked, whole.unmarked, whole.end};
      if (smaller.end - smaller.begin > larger.end - larger.begin) std::swap(smaller, larger);
      ranges_[id] = larger;
      ranges_.push_back(smaller);
      for (const State state : members(size() - 1)) places_[state].id = size() - 1;
      note_if_alone(smaller);
      note_if_alone(larger);
    }
    touched_.clear();
  }

  Numbering numbering(const Task& task) const {
    Numbering classes{task.buffer<std::int32_t>(kWhat, places_.size()), size()};
    std::ranges::transform(places_, classes.of.begin(), &Place::id);
    return classes;
  }

 private:
  struct Place {
    std::int32_t id = 0;
    std::int32_t position = 0;
  };
  /// Positions in `members_`, where the marked states of a class come first.
  struct Range {
    std::int32_t begin = 0;
    std::int32_t unmarked = 0;
    std::int32_t end = 0;
  };

  void note_if_alone(const Range& range) {
    if (range.end - range.begin == 1) is_alone_[members_[range.begin]] = 1;
  }

  Buffer<Place> places_;
  Buffer<State> members_;
  Buffer<std::uint8_t> is_alone_;
  Buffer<Range> ranges_;
  Buffer<std::int32_t> touched_;
};

/// The sources of the arcs into one class, in a linked list for each letter.
class Splitter {
 public:
  Splitter(std::int32_t letter_count, const Task& task)
      : heads_(task.buffer<std::int32_t>(kWhat, letter_count, kEnd)),
        letters_(task.buffer<std::int32_t>(kWhat)),
        links_(task.buffer<Link>(kWhat)) {}

  void add(std::int32_t letter, State source) {
    if (heads_[letter] == kEnd) letters_.push_back(letter);
    links_.push_back({source, heads_[letter]});
    heads_[letter] = static_cast<std::int32_t>(links_.size() - 1);
  }

  /// A source that is listed again waits for the next pass, so the passes part those with one arc
  /// or more, then those with two or more, and so on.
  void split(Partition& partition, const Task& task) {
    for (const std::int32_t letter : letters_) {
      while (heads_[letter] != kEnd) {
        for (std::int32_t at = std::exchange(heads_[letter], kEnd); at != kEnd;) {
          const Link link = links_[at];
          if (!partition.mark(link.source)) links_[at].next = std::exchange(heads_[letter], at);
          at = link.next;
          task.advance(30);
        }
        partition.split();
      }
    }
    letters_.clear();
    links_.clear();
  }

 private:
  static constexpr std::int32_t kEnd = -1;

  struct Link {
    State source;
    std::int32_t next;
  };

  Buffer<std::int32_t> heads_;
  Buffer<std::int32_t> letters_;
  Buffer<Link> links_;
};

}  // namespace

Numbering refined_classes(Numbering coarse, const Incoming& incoming, const Numbering& letters,
                          const Task& task) {
  Partition partition(std::move(coarse), task);
  Splitter splitter(letters.count, task);
  for (std::int32_t id = 0; id < partition.size(); ++id) {
    for (const State state : partition.members(id)) {
      for (const Incoming::Entry& entry : incoming.of(state)) {
        task.advance(10);
        if (partition.is_alone(entry.source)) continue;
        partition.prefetch(entry.source);
        splitter.add(letters.of[entry.arc], entry.source);
      }
    }
    splitter.split(partition, task);
  }
  return partition.numbering(task);
}

}  // namespace pathsum::detail
