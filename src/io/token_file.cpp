// Token lists as text: symbols with ids, symbols with SentencePiece's scores, a symbol on each
// line, or one line of characters.
#include <algorithm>
#include <cmath>
#include <utility>

#include "core/text.h"
#include "io/files.h"
#include "io/foreign_files.h"
#include "io/sentencepiece_model.h"
#include "lang/token_names.h"
#include "lang/token_table.h"
#include "lang/unicode.h"
#include "lang/word_match.h"

namespace pathsum {
namespace detail {
namespace {

using Names = std::vector<std::string>;

struct Row {
  std::int64_t line;
  std::string text;
  Names fields;
};

class TokenFile {
 public:
  TokenFile(InputFile& file, TokenOptions& options) : file_(file), options_(options) {
    refuse_other_readers_files(file, "a token list");
    read_rows();
  }

  Names symbols() {
    refuse_json();
    const auto is_filled = [](const Row& row) { return !row.text.empty(); };
    // A lone line of characters may start with `#`.
    if (std::ranges::count_if(rows_, is_filled) > 1) std::erase_if(rows_, is_comment);
    const auto filled = std::ranges::count_if(rows_, is_filled);
    if (filled == 0) file_.fail("there are no tokens");
    if (filled == 1) return characters(*std::ranges::find_if(rows_, is_filled));
    const auto with_fields = [&](std::size_t count) {
      return std::ranges::count(rows_, count, [](const Row& row) { return row.fields.size(); });
    };
    if (with_fields(2) < with_fields(1) || with_fields(2) == 0) return columns_of(plain_list());
    std::erase_if(rows_, [](const Row& row) { return row.fields.empty(); });
    for (Row& row : rows_) make_pair(row);
    return has_scores() ? scored_pieces() : columns_of(numbered_symbols());
  }

 private:
  template <class... Parts>
  [[noreturn]] void fail(const Row& row, const Parts&... parts) const {
    file_.task().fail(file_.name(), ", line ", row.line, ": ", parts...);
  }

  void read_rows() {
    constexpr std::size_t kMostBytes = 64 << 20;
    LineReader lines(file_);
    std::vector<std::string_view> fields;
    std::size_t bytes = 0;
    while (const auto line = lines.next()) {
      bytes += line->size();
      if (lines.line_number() > 2 * kMostTokens || bytes > kMostBytes) {
        lines.fail<LimitError>("there can be at most ", kMostTokens, " tokens, in ", kMostBytes,
                               " bytes; is this the right file?");
      }
      split_fields(*line, fields);
      fields.resize(std::min<std::size_t>(fields.size(), 3));
      rows_.push_back({lines.line_number(), std::string(*line), {fields.begin(), fields.end()}});
    }
    while (!rows_.empty() && rows_.back().fields.empty() && rows_.back().text != " ") {
      rows_.pop_back();
    }
  }

  void refuse_json() const {
    std::string start;
    for (std::size_t at = 0; at < std::min<std::size_t>(rows_.size(), 2); ++at) {
      for (const std::string& field : rows_[at].fields) start += field;
    }
    const bool opens = start.starts_with("[\"") || start.starts_with("{\"");
    if (opens && start.find('"', 2) != std::string::npos) {
      file_.fail("this is JSON, which only the Python package reads, and not from a pipe; save ",
                 "the tokens one to a line");
    }
  }

  /// `#` is also a token, and may have an id or a score.
  static bool is_comment(const Row& row) {
    if (!row.text.starts_with('#') || row.fields.size() < 2) return false;
    return row.fields.size() > 2 || !parse_real(row.fields[1]);
  }

  Names characters(const Row& row) const {
    const std::u32string all = characters_of(row.text);
    if (std::ssize(all) > kMostTokens) {
      file_.fail<LimitError>("a single line is a list of characters, but there can be at most ",
                             kMostTokens, " tokens; is this the right file?");
    }
    std::u32string sorted = all;
    std::ranges::sort(sorted);
    if (const auto twice = std::ranges::adjacent_find(sorted); twice != sorted.end()) {
      fail(row, "a single line is a list of characters, but this has ",
           in_quotes(utf8_of({&*twice, 1})), " twice; put longer symbols one to a line");
    }
    Names symbols;
    for (const char32_t character : all) symbols.push_back(utf8_of({&character, 1}));
    return symbols;
  }

  /// Each line of a table, or of a list in some program's syntax, would pass for one symbol.
  void refuse_csv() const {
    const auto has_cells = [](const Row& row) {
      return row.text.size() > 2 && row.text.find_first_of(",;") != std::string::npos;
    };
    if (2 * std::ranges::count_if(rows_, has_cells) <= std::ssize(rows_)) return;
    const Row& row = *std::ranges::find_if(rows_, has_cells);
    fail(row, in_quotes(row.text), " looks like CSV, as most lines do; give each line a bare ",
         "symbol, or a symbol, a space and its id");
  }

  Names plain_list() const {
    refuse_csv();
    Names symbols;
    for (const Row& row : rows_) {
      if (row.text.empty()) {
        fail(row, "this line is empty, and would shift the ids of the tokens after it; remove it, ",
             "or write '<space>' or '<blank>' if it stands for a token");
      }
      if (row.fields.size() > 1) {
        fail(row, in_quotes(row.text), " is not one symbol, nor do the lines each have a symbol ",
             "and its id");
      }
      symbols.push_back(row.fields.empty() ? " " : row.fields[0]);
      if (symbols.back() == "\\#") symbols.back() = "#";  // DeepSpeech's alphabet.txt
    }
    return symbols;
  }

  /// A number that stands alone beside spaces is the id of the space.
  void make_pair(Row& row) const {
    if (row.fields.size() == 1 && parse_real(row.fields[0])) {
      if (row.text.starts_with(' ')) {
        row.fields.insert(row.fields.begin(), " ");
      } else if (row.text.ends_with(' ')) {
        row.fields.emplace_back(" ");
      }
    }
    if (row.fields.size() != 2) {
      fail(row, in_quotes(row.text), " is not a symbol and a number, as the other lines are");
    }
  }

  /// Most scores that are not 0 are negative, which no id is.
  bool has_scores() const {
    std::int64_t balance = 0;
    for (const Row& row : rows_) {
      const double number = parse_real(row.fields[1]).value_or(1);
      if (number != 0) balance += number < 0 ? 1 : -1;
    }
    return balance > 0;
  }

  Names scored_pieces() {
    Names pieces;
    options_.piece_scores.clear();
    for (const Row& row : rows_) {
      const auto score = static_cast<float>(parse_real(row.fields[1]).value_or(NAN));
      if (!std::isfinite(score)) fail(row, in_quotes(row.fields[1]), " is not a piece's score");
      pieces.push_back(row.fields[0]);
      options_.piece_scores.push_back(score);
    }
    return pieces;
  }

  /// The second, unless the first has more whole numbers.
  int id_column() const {
    const auto numbers = [&](int column) {
      return std::ranges::count_if(
          rows_, [&](const Row& row) { return parse_integer(row.fields[column]).has_value(); });
    };
    return numbers(0) > numbers(1) ? 0 : 1;
  }

  Names numbered_symbols() const {
    const int column = id_column();
    std::vector<std::pair<std::int64_t, const Row*>> by_id;
    for (const Row& row : rows_) {
      const std::int64_t id = parse_integer(row.fields[column]).value_or(-1);
      if (id < 0) fail(row, in_quotes(row.fields[column]), " is not an id, a whole number from 0");
      by_id.emplace_back(id, &row);
    }
    std::ranges::sort(by_id);
    Names symbols;
    if (by_id[0].first == 1 && options_.blank == 0) symbols.emplace_back(kAddedBlank);
    for (const auto& [id, row] : by_id) {
      const std::int64_t next = std::ssize(symbols);
      const std::string& symbol = row->fields[1 - column];
      if (id < next) {
        fail(*row, "id ", id, " is both ", in_quotes(symbols.back()), " and ", in_quotes(symbol));
      }
      if (id > next) {
        fail(*row, in_quotes(symbol), " has id ", id, ", but no token has id ", next, "; ",
             id == 1 ? "give blank=0 if that is the blank's"
                     : "ids are columns, so they leave no gaps. If the numbers are counts, list "
                       "the model's symbols without them");
      }
      symbols.push_back(symbol);
    }
    return symbols;
  }

  /// Drops what a graph's symbol table has besides the model's columns.
  static Names columns_of(Names symbols) {
    auto tail = symbols.end();
    while (tail != symbols.begin() && is_disambiguation_symbol(tail[-1])) --tail;
    // Without #0 they may be real tokens, such as marks of prosody.
    if (std::find(tail, symbols.end(), "#0") != symbols.end()) {
      symbols.erase(tail, symbols.end());
    }
    const auto is_blank = [](const std::string& name) {
      return as_blank_name(name) == BlankName::certain;
    };
    if (std::ranges::any_of(symbols, is_blank) && is_epsilon_symbol(symbols[0])) {
      symbols.erase(symbols.begin());
    }
    return symbols;
  }

  InputFile& file_;
  TokenOptions& options_;
  std::vector<Row> rows_;
};

}  // namespace
}  // namespace detail

Tokens Tokens::read(const std::filesystem::path& path, const TokenOptions& options,
                    const Context& context) {
  using namespace detail;
  return run_task(Call("Tokens.read", context), 0, [&](const Task& task) {
    InputFile file(path, task);
    TokenOptions found = options;
    Names symbols = is_sentencepiece_model(file) ? read_sentencepiece_model(file, found)
                                                 : TokenFile(file, found).symbols();
    const std::string place = "Tokens.read: " + file.name();
    return TokenTable::make(std::move(symbols), found, Call(place.c_str(), context));
  });
}

}  // namespace pathsum
