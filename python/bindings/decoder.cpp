// The decoder, its lattices and streams, and their hypotheses.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>

#include <map>
#include <mutex>

#include "bindings/arrays.h"
#include "bindings/core.h"
#include "bindings/spans.h"
#include "decode/access.h"
#include "decode/stored_decoder.h"

namespace pathsum::python {
namespace {

namespace decode = detail::decode;

using Number = std::optional<double>;
/// The members of `DecoderOptions`, with whether the semiring is log.
using Options = std::tuple<Number, Number, Number, Number, Number, Number,
                           std::optional<std::int64_t>, std::optional<bool>>;
/// The members of `DecoderParts`, with each enumerator as its number.
using Parts = std::tuple<std::optional<Tokens>, std::optional<Lexicon>, std::optional<NgramLm>, int,
                         std::optional<Fsa>, Symbols, int>;
using Asked = std::tuple<std::int64_t, Hotwords, bool>;

DecoderOptions options_of(const Options& options) {
  const auto& [lm_weight, word, unknown, letter, beam, lattice_beam, max_active, is_log] = options;
  return {lm_weight,
          word,
          unknown,
          letter,
          beam,
          lattice_beam,
          max_active,
          is_log ? std::optional(*is_log ? Semiring::log : Semiring::tropical) : std::nullopt};
}

DecodeOptions options_of(const Asked& asked) { return std::make_from_tuple<DecodeOptions>(asked); }

void bind_hypothesis(const nb::module_& module) {
  nb::class_<Hypothesis>(module, "Hypothesis")
      .def_static("make",
                  [](std::string text, const Spans<std::string>& words, const Spans<Label>& tokens,
                     double score, double acoustic_score, double lm_score, double lm_weight,
                     bool complete, bool beam_tightened) {
                    return Hypothesis{std::move(text),
                                      spans_of<WordSpan>(words),
                                      spans_of<TokenSpan>(tokens),
                                      score,
                                      acoustic_score,
                                      lm_score,
                                      lm_weight,
                                      complete,
                                      beam_tightened};
                  })
      .def_ro("text", &Hypothesis::text)
      .def("words", [](const Hypothesis& self) { return rows_of(self.words, &WordSpan::word); })
      .def("tokens", [](const Hypothesis& self) { return rows_of(self.tokens, &TokenSpan::token); })
      .def_ro("score", &Hypothesis::score)
      .def_ro("acoustic_score", &Hypothesis::acoustic_score)
      .def_ro("lm_score", &Hypothesis::lm_score)
      .def_ro("lm_weight", &Hypothesis::lm_weight)
      .def_ro("complete", &Hypothesis::complete)
      .def_ro("beam_tightened", &Hypothesis::beam_tightened);
}

/// Calls release the GIL, so two of Python's threads could otherwise meet in one stream.
struct GuardedStream {
  Stream stream;
  std::unique_ptr<std::mutex> mutex = std::make_unique<std::mutex>();

  std::unique_lock<std::mutex> claim() const {
    std::unique_lock lock(*mutex, std::try_to_lock);
    if (!lock)
      throw ArgumentError("Stream: another thread is using it; give each a stream of its own");
    return lock;
  }

  template <class Action>
  auto use(const Resources& resources, Action action) {
    return compute(resources, [&](const Context& context) {
      const auto lock = claim();
      return action(context);
    });
  }
};

void bind_stream(const nb::module_& module) {
  nb::class_<GuardedStream>(module, "Stream")
      .def("feed",
           [](GuardedStream& self, const Input& chunk, const Resources& resources) {
             const Matrix view = view_of<2>(chunk, "Stream.feed: chunk");
             self.use(resources, [&](const Context& context) { self.stream.feed(view, context); });
           })
      .def("partial",
           [](GuardedStream& self, const Resources& resources) {
             return self.use(resources, [&](const Context&) { return self.stream.partial(); });
           })
      .def("finish", [](GuardedStream& self, const Resources& resources) {
        return self.use(resources,
                        [&](const Context& context) { return self.stream.finish(context); });
      });
}

void bind_lattice(const nb::module_& module) {
  nb::class_<Lattice>(module, "Lattice")
      .def_prop_ro("num_frames", &Lattice::num_frames)
      .def_prop_ro("num_arcs", &Lattice::num_arcs)
      .def("nbest",
           [](const Lattice& self, std::int64_t n, const Resources& resources) {
             return compute(resources,
                            [&](const Context& context) { return self.nbest(n, context); });
           })
      .def(
          "rescore",
          [](const Lattice& self, const NgramLm& lm, Number lm_weight, const Resources& resources) {
            return compute(resources, [&](const Context& context) {
              return self.rescore(lm, lm_weight, context);
            });
          },
          nb::arg(), nb::arg().none(), nb::arg())
      .def("to_fsa", [](const Lattice& self, const Resources& resources) {
        return compute(resources, [&](const Context& context) { return self.to_fsa(context); });
      });
}

/// One array and its lengths, or a list of arrays.
using Batch = std::tuple<MaybeInput, MaybeInput, std::vector<Input>>;

std::vector<Matrix> listed_in(const Batch& batch) {
  std::vector<Matrix> utterances;
  for (const Input& each : std::get<2>(batch))
    utterances.push_back(view_of<2>(each, "each of log_probs"));
  return utterances;
}

template <auto OfArray, auto OfEach>
auto search(const Decoder& self, const Batch& batch, const Asked& asked,
            const Resources& resources) {
  const MaybeInput& scores = std::get<0>(batch);
  const std::vector<Matrix> utterances = listed_in(batch);
  return compute(resources, [&](const Context& context) {
    if (!scores) return OfEach(self, utterances, options_of(asked), context);
    return (self.*OfArray)(scores_of(*scores, "log_probs"),
                           view_of<1>(std::get<1>(batch), "lengths"), options_of(asked), context);
  });
}

void feed(const Decoder& self, const std::vector<GuardedStream*>& guarded, const Batch& batch,
          const Resources& resources) {
  const MaybeInput& scores = std::get<0>(batch);
  const std::vector<Matrix> chunks = listed_in(batch);
  compute(resources, [&](const Context& context) {
    std::vector<Stream*> streams;
    std::map<const GuardedStream*, std::unique_lock<std::mutex>> locks;
    for (GuardedStream* each : guarded) {
      if (!locks.contains(each)) locks.emplace(each, each->claim());
      streams.push_back(&each->stream);
    }
    if (scores) {
      self.feed(streams, scores_of(*scores, "log_probs"), view_of<1>(std::get<1>(batch), "lengths"),
                context);
    } else {
      decode::feed_each(self, streams, chunks, context);
    }
  });
}

Decoder::Results rescore(const Decoder& self, Decoder::Results results, nb::handle scorer,
                         const std::tuple<Number, double, std::int64_t>& given,
                         const Resources& resources) {
  const auto options = std::make_from_tuple<RescoreOptions>(given);
  if (nb::isinstance<NgramLm>(scorer)) {
    const auto lm = nb::cast<NgramLm>(scorer);
    return compute(resources, [&](const Context& context) {
      return self.rescore(std::move(results), lm, options, context);
    });
  }
  // The time goes on the function, so this keeps the GIL.
  return self.rescore(
      std::move(results),
      [&](std::span<const std::string> texts) {
        return nb::cast<std::vector<double>>(scorer(std::vector(texts.begin(), texts.end())));
      },
      options);
}

}  // namespace

// NOLINTNEXTLINE(misc-const-correctness): every part is bound through the same signature
void bind_decoder(nb::module_& module) {
  bind_hypothesis(module);
  bind_stream(module);
  bind_lattice(module);
  nb::class_<Hotwords>(module, "Hotwords")
      .def_static("make", [](const std::vector<std::pair<std::string, Number>>& given) {
        std::vector<Hotword> hotwords;
        hotwords.reserve(given.size());
        for (const auto& [text, boost] : given)
          hotwords.push_back({text, boost.value_or(Hotword().boost)});
        return Hotwords(std::move(hotwords));
      });
  nb::class_<Decoder>(module, "Decoder")
      .def_static("make",
                  [](const Parts& given, const Options& options, const Resources& resources) {
                    const auto& [tokens, lexicon, lm, unit, graph, words, topology] = given;
                    const DecoderParts parts{tokens,
                                             lexicon,
                                             lm,
                                             static_cast<LmUnit>(unit),
                                             graph,
                                             words,
                                             static_cast<Topology>(topology)};
                    return compute(resources, [&](const Context& context) {
                      return Decoder(parts, options_of(options), context);
                    });
                  })
      .def_static("load",
                  [](const std::filesystem::path& path, const Options& options,
                     const Resources& resources) {
                    return compute(resources, [&](const Context& context) {
                      return Decoder::load(path, options_of(options), context);
                    });
                  })
      .def("save",
           [](const Decoder& self, const std::filesystem::path& path, const Resources& resources) {
             compute(resources, [&](const Context& context) { self.save(path, context); });
           })
      .def_static("from_bytes",
                  [](const nb::bytes& bytes, const Resources& resources) {
                    const std::string_view view(bytes.c_str(), bytes.size());
                    return compute(resources, [&](const Context& context) {
                      return decode::decoder_from_bytes(view, context);
                    });
                  })
      .def("to_bytes",
           [](const Decoder& self, const Resources& resources) {
             const std::string bytes = compute(resources, [&](const Context& context) {
               return decode::decoder_to_bytes(self, context);
             });
             return nb::bytes(bytes.data(), bytes.size());
           })
      .def("parts",
           [](const Decoder& self) {
             const auto& [tokens, lexicon, lm, unit, graph, words, topology] = self.parts();
             return Parts{tokens,
                          lexicon,
                          lm,
                          static_cast<int>(unit),
                          graph,
                          words,
                          static_cast<int>(topology)};
           })
      .def("options",
           [](const Decoder& self) {
             const auto [lm_weight, word, unknown, letter, beam, lattice_beam, max_active,
                         semiring] = self.options();
             return Options{lm_weight, word,         unknown,    letter,
                            beam,      lattice_beam, max_active, semiring == Semiring::log};
           })
      .def("with_options",
           [](const Decoder& self, const Options& options) {
             return self.with_options(options_of(options));
           })
      .def("decode", search<&Decoder::decode, decode::decode_each>)
      .def("lattices", search<&Decoder::lattices, decode::lattice_of_each>)
      .def("stream",
           [](const Decoder& self, const Asked& asked, const Resources& resources) {
             return GuardedStream{compute(resources, [&](const Context& context) {
               return self.stream(options_of(asked), context);
             })};
           })
      .def("feed", feed)
      .def("rescore", rescore);
}

}  // namespace pathsum::python
