#include "pathsum/tokens.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <utility>

#include "core/task.h"
#include "core/text.h"
#include "lang/token_names.h"
#include "lang/token_table.h"
#include "lang/unicode.h"
#include "lang/word_match.h"

namespace pathsum {
namespace detail {
namespace {

void check_symbols(const std::vector<std::string>& symbols, const Call& call) {
  if (symbols.empty()) call.fail("there are no tokens");
  if (std::ssize(symbols) > kMostTokens) {
    call.fail<LimitError>("there can be at most ", kMostTokens, " tokens");
  }
  const auto is_line = [](const std::string& symbol) {
    return symbol.size() > 1 && (symbol.ends_with('\n') || symbol.ends_with('\r'));
  };
  if (2 * std::ranges::count_if(symbols, is_line) > std::ssize(symbols)) {
    call.fail("most symbols have a line end, as ",
              in_quotes(*std::ranges::find_if(symbols, is_line)),
              " has; strip them, or give the file's path to Tokens.read");
  }
  std::unordered_map<std::string_view, std::size_t> ids;
  for (std::size_t id = 0; id < symbols.size(); ++id) {
    const std::string& symbol = symbols[id];
    if (!is_utf8(symbol)) call.fail("token ", id, ", ", in_quotes(symbol), ", is not UTF-8");
    if (const auto [first, is_new] = ids.emplace(symbol, id); !is_new) {
      call.fail("tokens ", first->second, " and ", id, " are both ", in_quotes(symbol),
                "; give each column a symbol of its own");
    }
  }
}

void check_scores(const std::vector<float>& scores, std::size_t tokens, const Call& call) {
  if (!scores.empty() && scores.size() != tokens) {
    call.fail("there are ", scores.size(), " piece scores for ", tokens, " tokens");
  }
  for (std::size_t id = 0; id < scores.size(); ++id) {
    if (!std::isfinite(scores[id])) call.fail("token ", id, " has the score ", scores[id]);
  }
}

std::string cause_of_width(const TokenTable& tokens, std::int64_t classes) {
  const std::span<const Symbols::Entry> entries = tokens.symbols.entries();
  const std::int64_t surplus = std::ssize(entries) - classes;
  const std::string& blank = entries[tokens.blank].symbol;
  if (surplus == -1 && as_blank_name(blank) != BlankName::certain) {
    return message("the list may lack the blank, for which ", in_quotes(blank),
                   " was taken: give blank=", entries.size(),
                   " to append one, or put '<blank>' where the model has it");
  }
  if (surplus == 1 && blank == kAddedBlank && tokens.blank == classes) {
    return "if the blank was appended, the list may have had one already: give its index as blank";
  }
  constexpr std::int64_t kFew = 8;
  if (surplus < 0 && surplus >= -kFew) {
    return "the list may lack special tokens, such as '<s>' and '</s>': add them, or read a "
           "Hugging Face model's whole folder";
  }
  const auto is_no_text = [&](const Symbols::Entry& entry) {
    return tokens.kinds[entry.id] == TokenKind::special || is_disambiguation_symbol(entry.symbol);
  };
  if (surplus > 0 && classes > 0 && std::ranges::all_of(entries.last(surplus), is_no_text)) {
    return message("the model may have no columns for the tokens from ",
                   in_quotes(entries[classes].symbol), " on: leave them out");
  }
  return "the tokens may be another model's, or the scores' last axis may be time";
}

/// Makes each run of spaces and word marks one space, and drops those at the ends.
std::string with_single_spaces(std::string_view raw) {
  const char32_t word_start = characters_of(kWordStart)[0];
  std::u32string text;
  for (const char32_t character : characters_of(raw)) {
    if (character != ' ' && character != word_start) {
      text += character;
    } else if (!text.empty() && text.back() != ' ') {
      text += ' ';
    }
  }
  if (text.ends_with(' ')) text.pop_back();
  return utf8_of(text);
}

}  // namespace

Tokens TokenTable::make(std::vector<std::string> symbols, const TokenOptions& options,
                        const Call& call) {
  check_symbols(symbols, call);
  check_scores(options.piece_scores, symbols.size(), call);
  const Label blank = choose_blank(symbols, options.blank, call);
  std::vector<float> scores = options.piece_scores;
  if (!scores.empty()) scores.resize(symbols.size());
  const Symbols table(std::move(symbols));
  const std::optional<Label> separator = choose_separator(table, blank, options, call);

  std::vector<TokenKind> kinds;
  for (const auto& [id, symbol] : table.entries()) {
    kinds.push_back(byte_of(symbol)           ? TokenKind::byte
                    : is_special_name(symbol) ? TokenKind::special
                                              : TokenKind::text);
  }
  for (const std::string& special : options.specials) {
    const std::optional<Label> id = table.id(special);
    if (!id) call.fail("the special token ", in_quotes(special), " is not among the tokens");
    kinds[*id] = TokenKind::special;
  }
  kinds[blank] = TokenKind::special;
  if (separator) kinds[*separator] = TokenKind::separator;

  Tokens tokens;
  tokens.table_ = std::make_shared<TokenTable>(
      TokenTable{table, blank, separator, kinds, scores, Speller(table, kinds, scores)});
  return tokens;
}

void TokenTable::check_id(Label id, const Call& call) const {
  if (id < 0 || id >= symbols.size()) {
    call.fail("there is no token ", id, ": the ids are 0 to ", symbols.size() - 1);
  }
}

void TokenTable::check_classes(std::int64_t classes, const Call& call) const {
  if (classes == symbols.size()) return;
  if (classes < 0) call.fail("the scores cannot have ", classes, " classes");
  call.fail("the scores have ", classes, " classes, but there are ", symbols.size(), " tokens; ",
            cause_of_width(*this, classes));
}

}  // namespace detail

using detail::Call;
using detail::TokenKind;

Tokens::Tokens(std::vector<std::string> symbols, const TokenOptions& options,
               const Context& context)
    : Tokens(detail::TokenTable::make(std::move(symbols), options, Call("Tokens", context))) {}

const Symbols& Tokens::symbols() const { return table_->symbols; }
Label Tokens::blank() const { return table_->blank; }
std::optional<Label> Tokens::separator() const { return table_->separator; }
std::span<const float> Tokens::piece_scores() const { return table_->piece_scores; }

bool Tokens::is_special(Label id) const {
  table_->check_id(id, Call("Tokens.is_special", {}));
  return table_->kinds[id] == TokenKind::special;
}

std::string Tokens::text(std::span<const Label> ids) const {
  const Context context;
  const Call call("Tokens.text", context);
  std::string raw;
  for (const Label id : ids) {
    table_->check_id(id, call);
    const std::string& symbol = symbols().entries()[id].symbol;
    const TokenKind kind = table_->kinds[id];
    if (kind == TokenKind::text) raw += symbol;
    if (kind == TokenKind::byte) raw += static_cast<char>(*detail::byte_of(symbol));
    if (kind == TokenKind::separator) raw += ' ';
  }
  return detail::with_single_spaces(raw);
}

std::vector<Label> Tokens::spell(std::string_view text, const Context& context) const {
  using namespace detail;
  constexpr std::string_view kSpaces = " \t\r\n";
  constexpr std::int64_t kWorkPerByte = 100;
  const double work = kWorkPerByte * static_cast<double>(text.size());
  return run_task(Call("Tokens.spell", context), work, [&](const Task& task) {
    if (!is_utf8(text)) task.fail(in_quotes(text), " is not UTF-8");
    std::vector<Label> ids;
    for (auto start = text.find_first_not_of(kSpaces); start != std::string_view::npos;) {
      const std::string_view word = text.substr(start, text.find_first_of(kSpaces, start) - start);
      if (separator() && !ids.empty()) ids.push_back(*separator());
      if (!table_->speller.spell(word, ids)) {
        task.fail("the tokens cannot spell ", in_quotes(word), ": they have no ",
                  in_quotes(table_->speller.obstacle_in(word)));
      }
      start = text.find_first_not_of(kSpaces, start + word.size());
      task.advance(kWorkPerByte * std::ssize(word));
    }
    return ids;
  });
}

void Tokens::check_classes(std::int64_t classes) const {
  table_->check_classes(classes, Call("Tokens", {}));
}

bool Tokens::operator==(const Tokens& other) const {
  const auto fields = [](const detail::TokenTable& table) {
    return std::tie(table.symbols, table.blank, table.separator, table.kinds, table.piece_scores);
  };
  return fields(*table_) == fields(*other.table_);
}

}  // namespace pathsum
