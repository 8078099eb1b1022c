// An input's size chooses the reader's options, so that each seed is an ordinary file. What a
// reader accepts is then used, since a missing check shows only when an algorithm trusts the
// result.
#include "targets.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <optional>

#include "fsa/k2/properties.h"
#include "fsa/k2/stored.h"
#include "fsa/k2/text.h"
#include "harness.h"
#include "io/checksum.h"
#include "io/ngram_container.h"
#include "io/openfst_binary.h"
#include "io/stored_fsa.h"
#include "pathsum/algebra.h"
#include "pathsum/align.h"
#include "pathsum/decoder.h"
#include "pathsum/graphs.h"
#include "pathsum/paths.h"

namespace pathsum::fuzz {
namespace {

const Tokens& letters() {
  static const Tokens tokens({"<blk>", "|", "a", "c", "t", "'", "é", "AH", "2"});
  return tokens;
}

const Tokens& pieces() {
  static const Tokens tokens({"<blk>", "▁", "▁a", "▁ca", "a", "c", "t", "<0xC3>", "<0xA9>"});
  return tokens;
}

/// One utterance that favours no class for long.
class Frames {
 public:
  Frames(std::int64_t frames, std::int64_t classes) : shape_(1, frames, classes) {
    for (std::int64_t at = 0; at < frames * classes; ++at) {
      logits_.push_back(static_cast<float>(at * at % 11));
    }
  }

  Scores scores() const { return {logits_.data(), shape_}; }

 private:
  Dims<3> shape_;
  std::vector<float> logits_;
};

void use(const Fsa& fsa) {
  require(accepted([&] { Fsa::borrow(fsa.view()); }), "the automaton is not valid");
  require(detail::fsa_from_bytes(detail::fsa_to_bytes(fsa, {}), {}) == fsa, "saving changed it");
  accepted([&] { connect(fsa, {}, context()); });
  accepted([&] { require_text(fsa.to_text({.symbolic = true}, context())); });
  accepted([&] { require_text(fsa.to_svg({.max_arcs = 20}, context())); });
  accepted([&] {
    for (const double total : total_score(fsa, {.semiring = Semiring::tropical}, context())) {
      require(!std::isnan(total), "the best score is NaN");
    }
  });
}

void use(const Decoder& decoder) {
  const auto& tokens = decoder.parts().tokens;
  const Frames frames(5, tokens ? tokens->size() : letters().size());
  accepted([&] {
    const auto results =
        decoder.decode(frames.scores(), {}, {.nbest = 2, .from_logits = true}, context());
    for (const Hypothesis& hypothesis : results.at(0)) {
      require_text(hypothesis.text);
      require(!std::isnan(hypothesis.score), "a hypothesis scores NaN");
    }
  });
}

void use(const NgramLm& lm) {
  std::string text = "unknown";
  for (const std::string_view word : lm.words()) {
    require_text(word);
    if (!word.starts_with('<')) text = std::string(word) + " " + text.substr(0, text.find(' ', 40));
  }
  accepted([&] { require(!std::isnan(lm.score_text(text)), "a sentence scores NaN"); });
  const NgramLm stored = detail::ngram_lm_from_bytes(detail::ngram_lm_to_bytes(lm, {}), {});
  require(stored.counts() == lm.counts(), "saving changed the model");
  accepted([&] { Fsa::borrow(lm.to_fsa({}, {}, context()).view()); });
  accepted([&] { use(Decoder({.tokens = letters(), .lm = lm}, {.beam = 4}, context())); });
}

bool arpa(std::string_view bytes) {
  const File file(bytes);
  const NgramReadOptions options{.order = bytes.size() % 8 == 0 ? 2 : std::optional<int>()};
  return accepted([&] { use(NgramLm::read(file.path(), options, context())); }, file.name());
}

bool automaton(std::string_view bytes) {
  FsaReadOptions options{.labels = static_cast<FileLabels>(bytes.size() % 3),
                         .acceptor = bytes.size() % 4 == 3};
  if (bytes.size() % 5 == 4) {
    options.input_symbols = options.output_symbols = Symbols({"<eps>", "a", "b", "c"});
  }
  const File file(bytes);
  return accepted([&] { use(Fsa::read(file.path(), options, context())); }, file.name());
}

bool openfst_binary(std::string_view bytes) {
  return bytes.starts_with(detail::kFstSignature) && automaton(bytes);
}

bool openfst_text(std::string_view bytes) {
  return !bytes.starts_with(detail::kFstSignature) && automaton(bytes);
}

/// With its size and checksums put right, which would otherwise stop every mutation.
std::string resealed(std::string_view container) {
  std::string bytes(container);
  const auto put = [&](std::size_t at, auto value) {
    std::memcpy(&bytes[at], &value, sizeof value);
  };
  put(48, std::uint64_t{bytes.size()});
  put(56, detail::crc_of(std::string_view(bytes).substr(64)));
  put(60, detail::crc_of(std::string_view(bytes).substr(0, 60)));
  return bytes;
}

bool stored(std::string_view input) {
  const bool has_header = input.size() >= 64;
  const std::string bytes =
      has_header && input.size() % 2 == 0 ? resealed(input) : std::string(input);
  const char kind = has_header ? bytes[12] : 'f';
  if (kind == 'n') return accepted([&] { use(detail::ngram_lm_from_bytes(bytes, context())); });
  if (kind == 'f') return accepted([&] { use(detail::fsa_from_bytes(bytes, context())); });
  const File file(bytes);
  return accepted([&] { use(Decoder::load(file.path(), {}, context())); }, file.name());
}

bool symbols(std::string_view bytes) {
  const File file(bytes);
  std::optional<Symbols> table;
  if (!accepted([&] { table = Symbols::read(file.path(), context()); }, file.name())) return false;
  for (const auto& [id, symbol] : table->entries()) {
    require_text(symbol);
    require(table->id(symbol) == id && table->symbol(id) == symbol, "the table is not one-to-one");
  }
  return true;
}

bool tokens(std::string_view bytes) {
  constexpr std::array<std::optional<std::int64_t>, 3> kBlanks{std::nullopt, 0, -1};
  const File file(bytes);
  std::optional<Tokens> list;
  const auto read = [&] {
    list = Tokens::read(file.path(), {.blank = kBlanks[bytes.size() % 3]}, context());
  };
  if (!accepted(read, file.name())) return false;
  std::vector<Label> ids;
  for (const auto& entry : list->symbols().entries()) ids.push_back(entry.id);
  const std::string text = list->text(ids);
  require_text(text);
  accepted([&] { require_text(list->text(list->spell(text, context()))); });
  accepted([&] { use(Decoder({.tokens = list}, {.beam = 1}, context())); });
  return true;
}

bool lexicon(std::string_view bytes) {
  const File file(bytes);
  std::optional<Lexicon> words;
  if (!accepted([&] { words = Lexicon::read(file.path(), letters(), context()); }, file.name())) {
    return false;
  }
  for (const auto& [word, ids, probability] : words->pronunciations()) {
    require_text(words->words().symbol(word).value());
    require(!ids.empty() && probability >= 0 && probability <= 1, "a pronunciation is not valid");
  }
  accepted([&] { Fsa::borrow(build_l(*words, context()).view()); });
  accepted([&] { use(Decoder({.tokens = letters(), .lexicon = words}, {.beam = 4}, context())); });
  return true;
}

/// Ordinary text: as a transcript, as hotwords, and as sentences for a model.
bool transcript(std::string_view bytes) {
  const std::vector<std::string> texts{std::string(bytes)};
  const Tokens& list = bytes.size() % 2 == 0 ? letters() : pieces();
  const Frames frames(2 * std::ssize(bytes) + 2, list.size());
  accepted([&] { require_text(list.text(list.spell(bytes, context()))); });
  accepted([&] { NgramLm::estimate({&texts, 1}, 2, context()).score_text(bytes); });
  accepted([&] {
    const DecodeOptions options{.hotwords = std::vector<Hotword>{{texts[0]}}, .from_logits = true};
    Decoder({.tokens = list}, {.beam = 2})
        .decode(Frames(3, list.size()).scores(), {}, options, context());
  });
  return accepted([&] {
    const Aligner aligner(list, {.unmatched = static_cast<Unmatched>(bytes.size() % 3)});
    const auto found = aligner.align(frames.scores(), texts, {}, {.from_logits = true}, context());
    std::int64_t end = 0;
    for (const WordSpan& word : found.at(0).words) {
      require_text(word.word);
      require(end <= word.start && word.start <= word.end, "the words are out of order");
      end = word.end;
    }
  });
}

void use_k2(const Fsa& fsa, const detail::Task& task) {
  detail::k2::properties_of(fsa, task);
  detail::k2::is_connected(fsa, task);
  detail::k2::stored_batch(fsa, task);
}

void k2_arcs(std::string_view bytes, const detail::Task& task) {
  const bool is_batch = bytes.size() % 16 != 0;
  std::vector<detail::k2::Index> words(bytes.size() / 4);
  std::ranges::copy(bytes.substr(0, 4 * words.size()), reinterpret_cast<char*>(words.data()));
  const auto columns = detail::k2::read_stored(words, is_batch, task);
  const auto offsets = [&](int index) {
    return std::span(static_cast<const std::int64_t*>(columns[index].data.get()),
                     columns[index].size);
  };
  const auto rows = std::span(words).subspan(is_batch ? 2 * offsets(0).size() + 2 : 0);
  const FsaView view{.arcs = {reinterpret_cast<const Arc*>(rows.data()), rows.size() / 4},
                     .state_offsets = offsets(0),
                     .arc_offsets = offsets(1),
                     .is_batch = is_batch,
                     .epsilon = detail::k2::kZero};
  use_k2(detail::FsaAccess::trust(view, nullptr), task);
}

/// k2's text, or else its saved array of arcs.
bool k2_graph(std::string_view bytes) {
  return accepted([&] {
    run_task(detail::Call("k2", context()), 0, [&](const detail::Task& task) {
      if (!detail::is_utf8(bytes) || bytes.substr(0, 4).find('\0') != std::string_view::npos) {
        k2_arcs(bytes, task);
        return;
      }
      const auto size = static_cast<int>(bytes.size());
      const bool is_ragged = bytes.find('[') != std::string_view::npos;
      use_k2(detail::k2::read_text(bytes, size % 2 == 1, size % 3, is_ragged ? 1 : 0, task).fsa,
             task);
    });
  });
}

}  // namespace

std::span<const Target> targets() {
  static constexpr Target kAll[] = {
      {"arpa", arpa},
      {"k2_graph", k2_graph},
      {"lexicon", lexicon},
      {"openfst_binary", openfst_binary},
      {"openfst_text", openfst_text},
      {"stored", stored},
      {"symbols", symbols},
      {"tokens", tokens},
      {"transcript", transcript},
  };
  return kAll;
}

}  // namespace pathsum::fuzz
