#include "decode/stored_decoder.h"

#include "decode/access.h"
#include "io/foreign_files.h"
#include "io/ngram_container.h"
#include "io/stored_fsa.h"
#include "io/stored_symbols.h"
#include "lang/token_table.h"

namespace pathsum {
namespace detail::decode {
namespace {

constexpr ContainerKind kKind{"decoder", 1};

struct StoredSettings {
  double lm_weight;
  double word_score;
  double unknown_score;
  double unknown_letter_score;
  double beam;
  double lattice_beam;
  std::int64_t max_active;
  std::int64_t is_log;
  std::int64_t has_token_lm;
  std::int64_t has_ctc_topology;
  std::int64_t was_unit_automatic;
};

/// A constructor that refuses what the file holds knows nothing of the file, so this names it.
template <class Make>
auto made_from(const Container& container, Make make) {
  try {
    return make();
  } catch (const ArgumentError& error) {
    const std::string_view text = error.what();
    const std::string_view after_operation = text.substr(text.find(": ") + 2);
    container.fail_invalid(after_operation);
  }
}

void store_tokens(ContainerWriter& writer, const Tokens& tokens) {
  store_symbols(writer, "tokens.symbols", tokens.symbols());
  std::vector<Label> ids{tokens.blank(), tokens.separator().value_or(-1)};
  for (Label id = 0; id < tokens.size(); ++id) {
    if (tokens.is_special(id)) ids.push_back(id);
  }
  writer.add_copy<Label>("tokens.ids", ids);
  writer.add("tokens.piece_scores", tokens.piece_scores());
}

Tokens load_tokens(const Container& container, const Call& call) {
  std::vector<std::string> symbols;
  const Symbols table = load_symbols(container, "tokens.symbols");
  for (const Symbols::Entry& entry : table.entries()) symbols.push_back(entry.symbol);
  const auto ids = container.array<Label>("tokens.ids");
  if (ids.size() < 2) container.fail_invalid("the tokens have no blank");
  const auto symbol = [&](Label id) {
    if (id < 0 || id >= std::ssize(symbols)) container.fail_invalid("there is no token ", id);
    return symbols[id];
  };
  const auto scores = container.array<float>("tokens.piece_scores");
  TokenOptions options{
      ids[0], ids[1] == -1 ? "" : symbol(ids[1]), {}, {scores.begin(), scores.end()}};
  symbol(ids[0]);
  for (const Label id : ids.subspan(2)) options.specials.push_back(symbol(id));
  return made_from(container, [&] { return TokenTable::make(std::move(symbols), options, call); });
}

void store_lexicon(ContainerWriter& writer, const Lexicon& lexicon) {
  store_symbols(writer, "lexicon.words", lexicon.words());
  std::vector<Label> word_ids;
  std::vector<double> probabilities;
  std::vector<std::int64_t> ends;
  std::vector<Label> token_ids;
  for (const auto& [word, tokens, probability] : lexicon.pronunciations()) {
    word_ids.push_back(word);
    probabilities.push_back(probability);
    token_ids.insert(token_ids.end(), tokens.begin(), tokens.end());
    ends.push_back(std::ssize(token_ids));
  }
  writer.add_copy<Label>("lexicon.word_ids", word_ids);
  writer.add_copy<double>("lexicon.probabilities", probabilities);
  writer.add_copy<std::int64_t>("lexicon.ends", ends);
  writer.add_copy<Label>("lexicon.token_ids", token_ids);
}

Lexicon load_lexicon(const Container& container, const std::optional<Tokens>& tokens,
                     const Context& context) {
  const Symbols words = load_symbols(container, "lexicon.words");
  const auto word_ids = container.array<Label>("lexicon.word_ids");
  const auto probabilities = container.array<double>("lexicon.probabilities");
  const auto ends = container.array<std::int64_t>("lexicon.ends");
  const auto token_ids = container.array<Label>("lexicon.token_ids");
  const auto require = [&](bool holds) {
    if (!holds) container.fail_invalid("the sections of the lexicon do not fit one another");
  };
  require(tokens && word_ids.size() == ends.size() && probabilities.size() == ends.size());
  std::vector<Lexicon::Entry> entries;
  entries.reserve(ends.size());
  std::int64_t start = 0;
  for (std::size_t at = 0; at < ends.size(); start = ends[at++]) {
    const auto word = words.symbol(word_ids[at]);
    require(word && start <= ends[at] && ends[at] <= std::ssize(token_ids));
    entries.push_back({std::string(*word),
                       {token_ids.begin() + start, token_ids.begin() + ends[at]},
                       probabilities[at]});
  }
  return made_from(container, [&] { return Lexicon(entries, *tokens, context); });
}

void store(ContainerWriter& writer, const Decoder& decoder) {
  const Settings& settings = Access::setup_of(decoder)->settings;
  const DecoderParts& parts = decoder.parts();
  writer.add_value(
      "decoder.settings",
      StoredSettings{settings.lm_weight, settings.word_score, settings.unknown_score,
                     settings.unknown_letter_score, settings.beam, settings.lattice_beam,
                     settings.max_active, settings.semiring == Semiring::log ? 1 : 0,
                     parts.lm_unit == LmUnit::tokens ? 1 : 0,
                     parts.topology == Topology::ctc ? 1 : 0,
                     Access::setup_of(decoder)->model->given_unit == LmUnit::automatic ? 1 : 0});
  if (parts.tokens) store_tokens(writer, *parts.tokens);
  if (parts.lexicon) store_lexicon(writer, *parts.lexicon);
  if (parts.lm) add_ngram_sections(writer, NgramAccess::model_of(*parts.lm));
  if (parts.graph) {
    store_fsa(writer, "graph", *parts.graph);
    store_symbols(writer, "words", parts.words);
  }
}

/// `open(task)` gives the file.
template <class Open>
Decoder load(const char* operation, const DecoderOptions& options, const Context& given,
             Open open) {
  // Whatever there was to warn of was said when the decoder was made.
  Context context = for_building(given);
  context.warning = [](const std::string&) {};
  const Call call(operation, context);
  return run_task(call, 1e8, [&](const Task& task) {
    InputFile file = open(task);
    if (!Container::is_one(file)) refuse_other_readers_files(file, "a saved decoder");
    const Container container(file, kKind);
    const auto stored = container.value<StoredSettings>("decoder.settings");
    DecoderParts parts{.lm_unit = stored.has_token_lm != 0 ? LmUnit::tokens : LmUnit::words,
                       .topology = stored.has_ctc_topology != 0 ? Topology::ctc : Topology::none};
    if (container.has("tokens.ids")) parts.tokens = load_tokens(container, call);
    if (container.has("lexicon.ends"))
      parts.lexicon = load_lexicon(container, parts.tokens, context);
    if (container.has("graph.form")) {
      parts.graph = load_fsa(container, "graph");
      parts.words = load_symbols(container, "words");
    } else if (container.has("ngram.order")) {
      parts.lm = NgramAccess::lm_of(ngram_model_in(container, task));
    }
    auto model =
        made_from(container, [&] { return std::make_shared<Model>(std::move(parts), task); });
    if (stored.was_unit_automatic != 0) model->given_unit = LmUnit::automatic;
    const Settings saved = made_from(container, [&] {
      return Settings::defaults_for(*model).with(
          {stored.lm_weight, stored.word_score, stored.unknown_score, stored.unknown_letter_score,
           stored.beam, stored.lattice_beam, stored.max_active,
           stored.is_log != 0 ? Semiring::log : Semiring::tropical},
          call);
    });
    return Access::decoder_of(std::move(model), saved.with(options, call));
  });
}

}  // namespace

std::string decoder_to_bytes(const Decoder& decoder, const Context& context) {
  return run_task(Call("pickling a Decoder", context), 0, [&](const Task& task) {
    ContainerWriter writer(kKind, task);
    store(writer, decoder);
    return writer.to_bytes();
  });
}

Decoder decoder_from_bytes(std::string_view bytes, const Context& context) {
  return load("unpickling a Decoder", {}, context,
              [&](const Task& task) { return InputFile(bytes, "the pickle", task); });
}

}  // namespace detail::decode

Decoder Decoder::load(const std::filesystem::path& path, const DecoderOptions& options,
                      const Context& context) {
  return detail::decode::load("Decoder.load", options, context, [&](const detail::Task& task) {
    return detail::InputFile(path, task);
  });
}

void Decoder::save(const std::filesystem::path& path, const Context& context) const {
  using namespace detail;
  run_task(Call("Decoder.save", context), 0, [&](const Task& task) {
    ContainerWriter writer(decode::kKind, task);
    decode::store(writer, *this);
    writer.write(path);
  });
}

}  // namespace pathsum
