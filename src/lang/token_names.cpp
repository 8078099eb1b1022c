#include "lang/token_names.h"

#include <algorithm>
#include <charconv>
#include <initializer_list>

#include "core/text.h"
#include "lang/unicode.h"
#include "lang/word_match.h"

namespace pathsum::detail {
namespace {

bool is_among(std::string_view symbol, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, case_folded(symbol)) != names.end();
}

/// The tokens with the surest of the blank's names that the list has.
struct NamedBlanks {
  BlankName sureness = BlankName::no;
  std::vector<Label> ids;

  explicit NamedBlanks(const std::vector<std::string>& symbols) {
    for (Label id = 0; id < std::ssize(symbols); ++id) {
      const BlankName name = as_blank_name(symbols[id]);
      if (name > sureness) ids.clear();
      sureness = std::max(sureness, name);
      if (name == sureness && name != BlankName::no) ids.push_back(id);
    }
  }

  bool exist() const { return sureness > BlankName::perhaps; }
};

std::string described(const std::vector<std::string>& symbols, std::int64_t id) {
  return message("token ", id, ", ", in_quotes(symbols[id]));
}

Label blank_by_name(const std::vector<std::string>& symbols, const Call& call) {
  const NamedBlanks named(symbols);
  if (!named.exist()) {
    call.fail(
        "no token is named as the blank, as '<blk>', '<blank>' or '<pad>' would be; give its ",
        "index as blank",
        named.ids.empty() ? "" : " (perhaps " + described(symbols, named.ids[0]) + ")",
        ", or blank=-1 to append one");
  }
  if (named.ids.size() > 1) {
    call.fail("the blank could be ", described(symbols, named.ids[0]), ", or ",
              described(symbols, named.ids[1]), "; give its index as blank");
  }
  return named.ids[0];
}

/// What blank=-1 means: the last index, or the one after it.
std::int64_t last_blank(const std::vector<std::string>& symbols, const Call& call) {
  const std::int64_t last = std::ssize(symbols) - 1;
  const BlankName name = as_blank_name(symbols.back());
  if (name > BlankName::perhaps) return last;
  const std::string choices = message("give blank=", last, " for ", in_quotes(symbols.back()),
                                      ", or blank=", last + 1, " to append a blank");
  if (const NamedBlanks named(symbols); named.exist()) {
    call.fail("blank is -1, but it is ", described(symbols, named.ids[0]),
              ", that is named as a blank; give blank=", named.ids[0], " for that, or else ",
              choices);
  }
  if (name == BlankName::no) return last + 1;
  call.warn("the last token was taken for the blank; to be sure, " + choices);
  return last;
}

}  // namespace

BlankName as_blank_name(std::string_view symbol) {
  if (is_among(symbol, {"", "<blk>", "<blank>", "[blank]", "<b>", "<ctc>", "<ctc_blank>"})) {
    return BlankName::certain;
  }
  if (is_among(symbol, {"<pad>", "[pad]"})) return BlankName::padding;
  if (is_epsilon_symbol(symbol)) return BlankName::epsilon;
  return symbol == "-" || symbol == "_" ? BlankName::perhaps : BlankName::no;
}

bool is_special_name(std::string_view symbol) {
  if (symbol.size() > 2 && symbol.starts_with('<') && symbol.ends_with('>')) return true;
  return as_blank_name(symbol) > BlankName::perhaps ||
         is_among(symbol, {"[unk]", "[cls]", "[sep]", "[mask]", "[bos]", "[eos]"});
}

std::optional<std::uint8_t> byte_of(std::string_view symbol) {
  if (symbol.size() != 6 || !symbol.starts_with("<0x") || !symbol.ends_with('>')) return {};
  std::uint8_t byte = 0;
  if (std::from_chars(&symbol[3], &symbol[5], byte, 16).ptr != &symbol[5]) return {};
  return byte;
}

Label choose_blank(std::vector<std::string>& symbols, std::optional<std::int64_t> given,
                   const Call& call) {
  if (!given) return blank_by_name(symbols, call);
  const std::int64_t size = std::ssize(symbols);
  const std::int64_t index = *given == -1 ? last_blank(symbols, call)
                             : *given < 0 ? *given + size
                                          : *given;
  const NamedBlanks named(symbols);
  const bool is_named = named.sureness == BlankName::certain;
  if (index < 0 || index > size || (index == size && is_named)) {
    call.fail("blank is ", *given, ", but there are ", size, " tokens");
  }
  if (index == size) symbols.emplace_back(kAddedBlank);
  // 0 is the default, so it takes less to doubt it.
  const bool is_doubtful = index == 0 ? named.sureness >= BlankName::padding : is_named;
  if (is_doubtful && !is_special_name(symbols[index])) {
    call.warn(message("the blank is ", described(symbols, index), ", though ",
                      described(symbols, named.ids[0]),
                      ", is named as one; did you mean blank=", named.ids[0], "?"));
  }
  return static_cast<Label>(index);
}

std::optional<Label> choose_separator(const Symbols& symbols, Label blank,
                                      const TokenOptions& options, const Call& call) {
  if (options.separator) {
    if (options.separator->empty()) return {};
    const std::optional<Label> id = symbols.id(*options.separator);
    if (id && id != blank) return id;
    call.fail("the separator ", in_quotes(*options.separator),
              id ? " is the blank" : " is not among the tokens", "; give '' if there is none");
  }
  std::vector<const Symbols::Entry*> spaces;
  bool has_pieces = !options.piece_scores.empty() && symbols.id(kWordStart);
  for (const Symbols::Entry& entry : symbols.entries()) {
    if (entry.id == blank) continue;
    has_pieces |= entry.symbol.starts_with(kWordStart) && entry.symbol != kWordStart;
    if (is_among(entry.symbol, {" ", "<space>", "[space]", kWordStart})) spaces.push_back(&entry);
  }
  if (has_pieces) return {};
  if (spaces.size() > 1) {
    call.fail("words could be separated by ", in_quotes(spaces[0]->symbol), " or by ",
              in_quotes(spaces[1]->symbol), "; give one as separator");
  }
  // Beside a space, a bar is only a character.
  if (!spaces.empty()) return spaces[0]->id;
  const std::optional<Label> bar = symbols.id("|");
  return bar == blank ? std::nullopt : bar;
}

}  // namespace pathsum::detail
