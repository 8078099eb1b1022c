// Reading ARPA, the text form of back-off n-gram models, whose numbers are base-10 logarithms.
#include <algorithm>
#include <array>
#include <numbers>

#include "core/text.h"
#include "fsa/graph.h"
#include "io/files.h"
#include "io/foreign_files.h"
#include "lang/ngram_builder.h"
#include "lang/unicode.h"

namespace pathsum {
namespace detail {
namespace {

using namespace std::string_view_literals;

constexpr std::array kMarkers{kSentenceStart, kSentenceEnd, kUnknownWord};
/// No real logarithm comes near it, and sums of those below it cannot overflow.
constexpr double kLargestLogarithm = 1e6;

void refuse_other_formats(InputFile& file) {
  const std::string_view head = file.peek(64);
  const auto refuse = [&](bool is_it, const char* what, const char* remedy) {
    if (is_it) file.fail("this is ", what, ", not an ARPA file; ", remedy);
  };
  const char* from_irstlm = "convert it with: compile-lm --text=yes FILE model.arpa";
  refuse(head.starts_with("mmap lm "), "a KenLM binary",
         "give the ARPA file that it was built from");
  refuse(head.starts_with("Trie Language Model") || head.find("Darpa Trigram LM") == 4,
         "a CMU Sphinx binary",
         "convert it with: sphinx_lm_convert -i FILE -o model.arpa -ofmt arpa");
  refuse(head.starts_with("SRILM_BINARY_NGRAM"), "an SRILM binary",
         "convert it with: ngram -order N -lm FILE -write-lm model.arpa");
  refuse(head.starts_with("blmt") || head.starts_with("Qblmt"), "an IRSTLM binary", from_irstlm);
  refuse(head.starts_with("iARPA") || head.starts_with("qARPA"), "IRSTLM's own text form",
         from_irstlm);
  refuse_known_binaries(file, "an ARPA file");
}

/// "<unk>" for "<UNK>" and the like. Empty for a word that is no marker.
std::string_view marker_like(std::string_view word) {
  if (!word.starts_with('<')) return {};
  const auto* found = std::ranges::find(kMarkers, case_folded(word));
  return found == kMarkers.end() ? ""sv : *found;
}

class ArpaReader {
 public:
  ArpaReader(InputFile& file, const Task& task)
      : task_(task), lines_(file), words_(task), declared_(task.budget(), "the header") {}

  NgramModel read(std::optional<int> wanted_order) {
    read_header();
    const auto file_order = static_cast<int>(declared_.size());
    const int order = std::min(wanted_order.value_or(file_order), file_order);
    NgramBuilder builder(order, task_);
    for (length_ = 1; length_ <= file_order; ++length_) {
      read_section(length_ <= order ? &builder : nullptr);
      if (length_ <= order) builder.end_length();
    }
    read_end();
    settle_markers();
    const FrozenWords words = std::move(words_).freeze();
    NgramModel model = builder.finish(words);
    report_oddities(builder.repeats(), words.table());
    return model;
  }

 private:
  /// Moves to the next line that is not blank. False, with no fields, at the end of the file.
  bool advance() {
    while (const auto line = lines_.next()) {
      line_ = *line;
      if (!line_.starts_with('-') && looks_blank(line_)) continue;
      split_fields(line_, fields_);
      return true;
    }
    fields_.clear();
    return false;
  }

  /// The line without its spaces, in lower case.
  std::string keyword() const {
    std::string joined;
    for (const std::string_view field : fields_) joined += field;
    return case_folded(joined);
  }
  bool is_at_mark() const { return !fields_.empty() && fields_[0].starts_with('\\'); }
  bool is_at(std::string_view mark) const { return is_at_mark() && keyword() == mark; }

  void read_header() {
    while (advance() && !is_at("\\data\\")) {
    }
    if (fields_.empty()) {
      lines_.file().fail(lines_.line_number() == 0
                             ? "the file is empty"
                             : "there is no \\data\\ line, so this is not an ARPA file; to make a "
                               "model from text, use NgramLm.estimate");
    }
    while (advance() && !is_at_mark()) {
      const std::string text = keyword();
      const std::string start = message("ngram", declared_.size() + 1, "=");
      const auto count =
          text.starts_with(start) ? parse_integer(text.substr(start.size())) : std::nullopt;
      if (!count || *count < 0) {
        lines_.fail("expected \"ngram ", declared_.size() + 1, "=COUNT\"",
                    declared_.empty() ? "" : " or \\1-grams:", ", but found ", in_quotes(line_));
      }
      if (declared_.size() == kHighestOrder) {
        lines_.fail<LimitError>("a model's order may be at most ", kHighestOrder);
      }
      declared_.push_back(*count);
    }
    if (declared_.empty()) fail_to_find("\"ngram 1=COUNT\"");
    if (declared_[0] == 0) lines_.fail("the header declares no 1-grams, so the model has no words");
  }

  [[noreturn]] void fail_to_find(std::string_view expected) const {
    if (fields_.empty()) {
      lines_.fail("the file ends before ", expected, ", so it is cut short; copy it again");
    }
    lines_.fail("expected ", expected, ", but found ", in_quotes(line_));
  }

  /// With no builder, it only counts the lines.
  void read_section(NgramBuilder* builder) {
    const std::int64_t declared = declared_[length_ - 1];
    const std::string mark = message('\\', length_, "-grams:");
    if (!is_at(mark)) {
      if (declared == 0) return;
      fail_to_find(message(mark, " (the header declares ", declared, ")"));
    }
    ngram_.resize(length_);
    std::int64_t count = 0;
    for (; advance() && !is_at_mark(); ++count) {
      if (fields_.size() != ngram_.size() + 1 && fields_.size() != ngram_.size() + 2) {
        fail_on_ngram("it has ", fields_.size(), fields_.size() == 1 ? " field" : " fields");
      }
      if (builder != nullptr) read_ngram(*builder);
    }
    if (count < declared && fields_.empty()) {
      lines_.fail("the file ends after ", count, " of the ", declared, " ", length_,
                  "-grams that its header declares, so it is cut short; copy it again");
    }
    if (count != declared) {
      lines_.fail("the header declares ", declared, " ", length_, "-grams, but there are ", count,
                  "; if the file was edited on purpose, make the header say \"ngram ", length_, "=",
                  count, "\"");
    }
  }

  template <class... Parts>
  [[noreturn]] void fail_on_ngram(const Parts&... fault) const {
    lines_.fail(in_quotes(line_), " is not a ", length_, "-gram (a log probability, ", length_,
                length_ == 1 ? " word" : " words", " and perhaps a back-off): ", fault...);
  }

  void read_ngram(NgramBuilder& builder) {
    for (std::size_t at = 0; at < ngram_.size(); ++at) words_.table().prefetch(fields_[at + 1]);
    const float score = score_in(fields_[0]);
    const float backoff = fields_.size() > ngram_.size() + 1 ? score_in(fields_.back()) : 0;
    if (score > 0 && positive_scores_++ == 0) first_positive_line_ = lines_.line_number();
    for (std::size_t at = 0; at < ngram_.size(); ++at) {
      ngram_[at] = words_.table().find(fields_[at + 1]);
      if (ngram_[at] == kNoWord) ngram_[at] = new_word(fields_[at + 1], builder);
    }
    builder.add(ngram_, score, backoff);
  }

  float score_in(std::string_view field) const {
    const std::optional<double> value = parse_real(field);
    if (!value) {
      fail_on_ngram(in_quotes(field), " is not a number",
                    field.find(',') == std::string_view::npos ? "" : "; decimals need a point");
    }
    if (*value > kLargestLogarithm) fail_on_ngram(in_quotes(field), " is too large a logarithm");
    const double score = *value * std::numbers::ln10;
    return score < std::numeric_limits<float>::lowest() ? kImpossible : static_cast<float>(score);
  }

  WordId new_word(std::string_view word, NgramBuilder& builder) {
    const std::string_view marker = marker_like(word);
    if (length_ > 1 && marker.empty()) fail_on_ngram(in_quotes(word), " is not among the 1-grams");
    const WordId id = words_.add(word);
    if (!marker.empty()) markers_.push_back(id);
    if (length_ > 1) {
      builder.add_late_word(id, marker == kSentenceEnd ? 0 : kImpossible);
      warn(word, " is in longer n-grams but not among the 1-grams; there it gets probability ",
           marker == kSentenceEnd ? 1 : 0);
    }
    return id;
  }

  void read_end() {
    if (!is_at("\\end\\")) {
      fail_to_find(message("\\end\\ (the header declares ", declared_.size(),
                           declared_.size() == 1 ? " order)" : " orders)"));
    }
    while (advance()) {
      if (is_at("\\data\\")) lines_.fail("a second model starts here; give each a file of its own");
    }
  }

  /// Spells the markers in lower case, unless the model has that spelling too.
  void settle_markers() {
    for (const WordId id : markers_) {
      const std::string_view word = words_.table()[id];
      const std::string_view marker = marker_like(word);
      if (word.size() == marker.size() && words_.table().find(marker) == kNoWord) {
        words_.rename(id, marker);
      }
    }
    const bool lacks_start = words_.table().find(kSentenceStart) == kNoWord;
    const bool lacks_end = words_.table().find(kSentenceEnd) == kNoWord;
    if (lacks_start && lacks_end) {
      warn("there is no <s> or </s>, so a sentence starts with no history, and ends at no cost");
    } else if (lacks_start) {
      warn("there is no <s>, so a sentence starts with no history");
    } else if (lacks_end) {
      warn("there is no </s>, so a sentence ends at no cost");
    }
  }

  void report_oddities(const NgramBuilder::Repeats& repeats, const WordTable& words) const {
    if (repeats.count > 0) {
      std::string example;
      for (const WordId word : repeats.example) {
        example.append(example.empty() ? "" : " ").append(words[word]);
      }
      warn(repeats.count, repeats.count == 1 ? " line repeats" : " lines repeat",
           " an n-gram, such as ", in_quotes(example), "; the most probable of each was kept");
    }
    if (positive_scores_ > 0) {
      warn(positive_scores_, positive_scores_ == 1 ? " n-gram has" : " n-grams have",
           " a probability above 1, the first on line ", first_positive_line_,
           "; the numbers were kept, as base-10 logarithms");
    }
  }

  template <class... Parts>
  void warn(const Parts&... parts) const {
    task_.call().warn(message(lines_.file().name(), ": ", parts...));
  }

  const Task& task_;
  LineReader lines_;
  std::string_view line_;
  std::vector<std::string_view> fields_;
  GrowingWords words_;
  std::vector<WordId> markers_;
  Buffer<std::int64_t> declared_;
  int length_ = 0;
  std::vector<WordId> ngram_;
  std::int64_t positive_scores_ = 0;
  std::int64_t first_positive_line_ = 0;
};

}  // namespace
}  // namespace detail

NgramLm NgramLm::read(const std::filesystem::path& path, const NgramReadOptions& options,
                      const Context& context) {
  using namespace detail;
  const Call call("NgramLm.read", context);
  if (options.order && *options.order < 1) {
    call.fail("order is ", *options.order, ", but must be at least 1");
  }
  std::error_code unknown_size;  // as of a pipe; opening reports any other failure
  const auto bytes = static_cast<double>(std::filesystem::file_size(path, unknown_size));
  return run_task(call, 6 * bytes, [&](const Task& task) {
    InputFile file(path, task);
    refuse_other_formats(file);
    return NgramAccess::lm_of(ArpaReader(file, task).read(options.order));
  });
}

}  // namespace pathsum
