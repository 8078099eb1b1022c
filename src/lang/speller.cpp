#include "lang/speller.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <queue>
#include <tuple>

#include "lang/token_names.h"
#include "lang/unicode.h"

namespace pathsum::detail {
namespace {

constexpr char32_t kFinalSigma = U'\u03c2';
constexpr char32_t kSigma = U'\u03c3';

/// Composed text with each character taken apart where it stands.
struct Parts {
  std::u32string parts;
  std::vector<std::size_t> starts;  ///< [characters + 1]

  explicit Parts(std::u32string_view text) {
    starts.reserve(text.size() + 1);
    for (std::size_t at = 0; at < text.size(); ++at) {
      starts.push_back(parts.size());
      parts += decomposed(text.substr(at, 1));
    }
    starts.push_back(parts.size());
  }

  std::u32string_view of(std::size_t first, std::size_t end) const {
    return std::u32string_view(parts).substr(starts[first], starts[end] - starts[first]);
  }
};

/// The best way found to spell a word up to some part.
struct Spelling {
  /// Bytes are the last resort, and parting a letter from its accent the one before.
  std::int64_t byte_characters = std::numeric_limits<std::int64_t>::max();
  std::int64_t parted_characters = 0;
  float cost = 0;
  std::size_t from = 0;
  Label token = -1;       ///< the last token, or else
  char32_t in_bytes = 0;  ///< the last character

  bool exists() const { return byte_characters != Spelling().byte_characters; }
  void improve(const Spelling& other) {
    if (std::tie(other.byte_characters, other.parted_characters, other.cost) <
        std::tie(byte_characters, parted_characters, cost)) {
      *this = other;
    }
  }
};

std::uint64_t key_of(std::int32_t node, char32_t part) {
  return static_cast<std::uint64_t>(node) << 32 | part;
}

}  // namespace

Speller::Speller(const Symbols& symbols, std::span<const TokenKind> kinds,
                 std::span<const float> scores)
    : scores_(scores.begin(), scores.end()) {
  has_ranks_ = !scores.empty() &&
               std::ranges::all_of(scores, [](float score) { return score == std::floor(score); });
  byte_tokens_.fill(kNone);
  for (const auto& [id, symbol] : symbols.entries()) {
    // Lists of pieces put the commoner first, which settles ties.
    if (scores.empty()) scores_.push_back(-1 - std::log1p(static_cast<float>(id)) / 1024);
    if (kinds[id] == TokenKind::byte) byte_tokens_.at(*byte_of(symbol)) = id;
    if (kinds[id] != TokenKind::text) continue;
    byte_cost_ = std::max(byte_cost_, 10 - scores_[id]);
    has_word_starts_ |= symbol.starts_with(kWordStart);
    add_token(characters_of(symbol), id);
  }
  has_bytes_ = std::ranges::count(kinds, TokenKind::byte) > 0;
}

void Speller::add_token(const std::u32string& characters, Label id) {
  const std::u32string text = composed(characters);
  std::int32_t node = kRoot;
  for (const char32_t part : Parts(text).parts) {
    const auto [child, is_new] = children_.try_emplace(key_of(node, part), token_at_.size());
    if (is_new) token_at_.push_back(kNone);
    node = child->second;
  }
  if (token_at_[node] == kNone || text == characters) token_at_[node] = id;
  if (text.size() == 1) note_case(text);
}

void Speller::note_case(const std::u32string& character) {
  if (character[0] == kFinalSigma) return;
  const std::u32string folded = case_folded(character);
  const auto [entry, is_new] = cased_.emplace(folded, character);
  has_both_cases_ |= !is_new && character[0] < 0x80;
  if (decomposed(character) == folded) entry->second = character;
}

std::int32_t Speller::walk(std::int32_t node, std::u32string_view parts) const {
  for (const char32_t part : parts) {
    const auto child = children_.find(key_of(node, part));
    if (child == children_.end()) return kNone;
    node = child->second;
  }
  return node;
}

std::optional<std::vector<Label>> Speller::best_split(std::u32string_view text,
                                                      bool may_use_bytes) const {
  const Parts word(text);
  const std::u32string_view parts = word.parts;
  std::vector<Spelling> best(parts.size() + 1);
  best[0].byte_characters = 0;
  const auto has_token = [&](unsigned char byte) { return byte_tokens_.at(byte) != kNone; };
  for (std::size_t from = 0, character = 0; from < parts.size(); ++from) {
    if (from == word.starts[character + 1]) ++character;
    const Spelling& before = best[from];
    if (!before.exists()) continue;
    const bool is_whole = from == word.starts[character];
    std::int32_t node = kRoot;
    for (std::size_t end = from + 1; end <= parts.size(); ++end) {
      node = walk(node, parts.substr(end - 1, 1));
      if (node == kNone) break;
      if (const Label token = token_at_[node]; token != kNone) {
        best[end].improve({before.byte_characters, before.parted_characters + (is_whole ? 0 : 1),
                           before.cost - scores_[token], from, token});
      }
    }
    if (may_use_bytes && is_whole &&
        std::ranges::all_of(utf8_of(text.substr(character, 1)), has_token)) {
      best[word.starts[character + 1]].improve({before.byte_characters + 1,
                                                before.parted_characters, before.cost + byte_cost_,
                                                from, kNone, text[character]});
    }
  }
  if (!best.back().exists()) return {};

  std::vector<Label> ids;
  for (std::size_t end = parts.size(); end > 0; end = best[end].from) {
    if (best[end].token != kNone) {
      ids.push_back(best[end].token);
      continue;
    }
    std::string bytes = utf8_of({&best[end].in_bytes, 1});
    std::ranges::reverse(bytes);
    for (const unsigned char byte : bytes) ids.push_back(byte_tokens_.at(byte));
  }
  std::ranges::reverse(ids);
  return ids;
}

std::vector<std::size_t> Speller::merged_ends(std::u32string_view text) const {
  const Parts word(text);
  // Each run is known by its first character. One that has been merged away ends at 0.
  std::vector<std::size_t> ends(text.size());
  std::vector<std::size_t> previous(text.size() + 1);
  std::iota(ends.begin(), ends.end(), 1);
  std::iota(previous.begin() + 1, previous.end(), 0);

  using Merge = std::tuple<float, std::size_t, std::size_t>;  // rank, first, end
  std::priority_queue<Merge, std::vector<Merge>, std::greater<>> merges;
  const auto consider = [&](std::size_t first) {
    if (ends[first] == text.size()) return;
    const std::size_t end = ends[ends[first]];
    const std::int32_t node = walk(kRoot, word.of(first, end));
    if (node == kNone || token_at_[node] == kNone) return;
    merges.emplace(-scores_[token_at_[node]], first, end);
  };
  for (std::size_t first = 0; first < text.size(); ++first) consider(first);
  while (!merges.empty()) {
    const auto [rank, first, end] = merges.top();
    merges.pop();
    const std::size_t second = ends[first];
    if (second == 0 || second == text.size() || ends[second] != end) continue;
    ends[second] = 0;
    ends[first] = end;
    previous[end] = first;
    consider(first);
    if (first > 0) consider(previous[first]);
  }
  std::erase(ends, 0);
  return ends;
}

std::optional<std::vector<Label>> Speller::split(std::u32string_view text,
                                                 bool may_use_bytes) const {
  if (!has_ranks_) return best_split(text, may_use_bytes);
  std::vector<Label> ids;
  std::size_t first = 0;
  for (const std::size_t end : merged_ends(text)) {
    const std::u32string_view run = text.substr(first, end - first);
    first = end;
    const std::int32_t node = walk(kRoot, Parts(run).parts);
    if (node != kNone && token_at_[node] != kNone) {
      ids.push_back(token_at_[node]);
    } else if (const auto smaller = best_split(run, may_use_bytes)) {
      ids.insert(ids.end(), smaller->begin(), smaller->end());
    } else {
      return {};
    }
  }
  return ids;
}

std::u32string Speller::recased(std::u32string_view text) const {
  const auto in_tokens = [&](const std::u32string& folded) {
    const auto found = cased_.find(folded);
    return found == cased_.end() ? std::u32string() : found->second;
  };
  std::u32string result;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::u32string_view character = text.substr(at, 1);
    if (best_split(character, false)) {
      result += character;
      continue;
    }
    const std::u32string folded = case_folded(character);
    std::u32string other = in_tokens(folded);
    // The tokens may have it only in parts: a letter and its accent, or SS for a sharp s.
    const auto is_token = [&](char32_t part) { return cased_.contains({part}); };
    if (other.empty() && std::ranges::all_of(folded, is_token)) {
      for (const char32_t part : folded) other += in_tokens({part});
    }
    const bool ends_word = at > 0 && at + 1 == text.size();
    if (ends_word && other == std::u32string{kSigma} && best_split({&kFinalSigma, 1}, false)) {
      other[0] = kFinalSigma;
    }
    result += other.empty() ? character : other;
  }
  return composed(result);
}

bool Speller::spell(std::string_view word, std::vector<Label>& ids, bool is_start) const {
  static const std::u32string word_start = characters_of(kWordStart);
  const auto split_word = [&](const std::u32string& text, bool may_use_bytes) {
    // Lists that mix pieces with Chinese characters may have no mark to put before those.
    auto found =
        has_word_starts_ && is_start ? split(word_start + text, may_use_bytes) : std::nullopt;
    return found ? std::move(found) : split(text, may_use_bytes);
  };
  const std::u32string text = composed(characters_of(word));
  auto found = split_word(text, false);
  // A model that tells the cases apart, and has bytes, would use those for a rare capital.
  if (!found) found = split_word(has_bytes_ && has_both_cases_ ? text : recased(text), true);
  if (found) ids.insert(ids.end(), found->begin(), found->end());
  return found.has_value();
}

std::string Speller::obstacle_in(std::string_view word) const {
  for (const char32_t character : recased(composed(characters_of(word)))) {
    if (!best_split({&character, 1}, true)) return utf8_of({&character, 1});
  }
  return std::string(word);
}

}  // namespace pathsum::detail
