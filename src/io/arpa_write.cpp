// Writing ARPA, so that reading it gives the same model, bit for bit.
#include <array>
#include <charconv>
#include <cmath>
#include <numbers>

#include "fsa/graph.h"
#include "io/files.h"
#include "lang/ngram_model.h"

namespace pathsum {
namespace detail {
namespace {

/// The base-10 logarithm with the fewest decimals that reads back as `score`.
double shortest_log10(float score) {
  const double exact = score / std::numbers::ln10;
  // Few numbers have under four decimals, and rounding one that has to four leaves it as it is.
  double scale = 1e4;
  for (int decimals = 4; decimals <= 16; ++decimals, scale *= 10) {
    const double rounded = std::rint(exact * scale) / scale;
    if (static_cast<float>(rounded * std::numbers::ln10) == score) return rounded;
  }
  return exact;
}

void append_log10(std::string& text, float score) {
  std::array<char, 32> digits{};
  char* const first = digits.data();
  text.append(first, std::to_chars(first, first + digits.size(), shortest_log10(score)).ptr);
}

void write_arpa(const NgramLm& lm, OutputFile& file, const Task& task) {
  constexpr std::size_t kChunkBytes = 64 << 10;
  const NgramModel& model = NgramAccess::model_of(lm);
  std::string text = "\\data\\\n";
  int length = 0;
  for (const std::int64_t count : lm.counts())
    text += message("ngram ", ++length, "=", count, "\n");

  length = 0;
  const auto start_sections = [&](std::int64_t up_to) {
    while (length < up_to) text += message("\n\\", ++length, "-grams:\n");
  };
  model.for_each_ngram(task, [&](std::span<const WordId> ngram, float score, float backoff) {
    start_sections(std::ssize(ngram));
    append_log10(text, score);
    for (const WordId& word : ngram) {
      text += &word == ngram.data() ? '\t' : ' ';
      text += model.words()[word];
    }
    if (backoff == kImpossible) {
      text += "\t-99";  // KenLM refuses an infinite back-off
    } else if (backoff != 0) {
      text += '\t';
      append_log10(text, backoff);
    }
    text += '\n';
    if (text.size() >= kChunkBytes) {
      file.write(text);
      text.clear();
    }
  });
  start_sections(lm.order());
  file.write(text + "\n\\end\\\n");
}

}  // namespace
}  // namespace detail

void NgramLm::write(const std::filesystem::path& path, const Context& context) const {
  using namespace detail;
  const Call call("NgramLm.write", context);
  run_task(call, 200.0 * model_->view().num_entries, [&](const Task& task) {
    OutputFile file(path, task);
    write_arpa(*this, file, task);
    file.commit();
  });
}

}  // namespace pathsum
