// Each operation that has vector kernels or threads, against its float64 reference. The tests in
// Python go much further, but these also run under sanitizers and on other processors.
#include <gmock/gmock.h>

#include <functional>
#include <future>
#include <random>

#include "core/isa.h"
#include "pathsum/algebra.h"
#include "pathsum/align.h"
#include "pathsum/builders.h"
#include "pathsum/ctc.h"
#include "pathsum/decoder.h"
#include "pathsum/graph_score.h"
#include "pathsum/graphs.h"
#include "pathsum/mmi.h"
#include "pathsum/optimize.h"
#include "pathsum/paths.h"
#include "pathsum/transducer.h"

namespace pathsum {
namespace {

using Numbers = std::vector<float>;

constexpr int kBatch = 19;  // more than the widest vector, and no multiple of any
constexpr int kClasses = 7;

const Tokens& letters() {
  static const Tokens tokens({"<blk>", "|", "a", "c", "t", "s", "e"});
  return tokens;
}

NgramLm word_model() {
  const std::vector<std::vector<std::string>> sentences{
      {"a", "cat", "sat"}, {"cats", "eat"}, {"a", "test", "case"}, {"act", "a", "cat"}};
  return NgramLm::estimate(sentences, 3);
}

struct Problem {
  Problem(int frames, int labels, int rows = 1)
      : values(std::size_t{kBatch} * frames * rows * kClasses), shape(kBatch, frames, kClasses) {
    std::mt19937 random(frames);
    for (float& value : values) value = std::normal_distribution<float>(-2, 2)(random);
    for (int utterance = 0; utterance < kBatch; ++utterance) {
      lengths.push_back(frames - utterance);
      for (Label& label : targets.emplace_back(labels - utterance % 3)) {
        label = std::uniform_int_distribution(1, kClasses - 1)(random);
      }
    }
  }

  Scores scores() const { return {values.data(), shape}; }

  /// Gives `loss` room for its results, and returns the gradient followed by the losses per frame.
  template <class Loss>
  Numbers solve(Loss loss) const {
    Numbers losses(kBatch);
    Numbers gradient(values.size());
    loss(MutableVector(losses), gradient.data());
    for (const float each : losses) gradient.push_back(each / static_cast<float>(shape[1]));
    return gradient;
  }

  Numbers values;
  Dims<3> shape;
  std::vector<int> lengths;
  std::vector<std::vector<Label>> targets;
};

Numbers ctc(const Context& context) {
  static const Problem problem(400, 70);
  return problem.solve([&](const MutableVector& losses, float* gradient) {
    ctc_loss(problem.scores(), problem.targets, problem.lengths,
             {losses, MutableScores(gradient, problem.shape)}, {.from_logits = true}, context);
  });
}

Numbers graph_sum(const Context& context) {
  static const Problem problem(60, 3);
  static const Fsa graph = build_hlg(letters(), word_model());
  return problem.solve([&](const MutableVector& totals, float* gradient) {
    graph_score(problem.scores(), graph, problem.lengths,
                {totals, MutableScores(gradient, problem.shape)}, {}, context);
  });
}

Numbers mmi(const Context& context) {
  static const Problem problem(300, 40);
  const std::vector<std::vector<std::string>> sentences{{"c", "a", "t", "|", "s", "e", "e", "s"}};
  static const MMILoss loss(letters(), NgramLm::estimate(sentences, 3));
  return problem.solve([&](const MutableVector& losses, float* gradient) {
    loss(problem.scores(), problem.targets, problem.lengths,
         {losses, MutableScores(gradient, problem.shape)}, {}, context);
  });
}

Numbers transducer(const Context& context) {
  static const Problem problem(50, 20, 21);
  const Dims<4> shape(kBatch, 50, 21, kClasses);
  return problem.solve([&](const MutableVector& losses, float* gradient) {
    rnnt_loss({problem.values.data(), shape}, problem.targets, problem.lengths,
              {losses, MutableJoinerScores(gradient, shape)}, {.blank = 0}, context);
  });
}

Numbers paths_of(const std::vector<Alignment>& alignments) {
  Numbers paths;
  for (const Alignment& found : alignments) {
    for (const Label label : found.path) paths.push_back(static_cast<float>(label));
  }
  return paths;
}

Numbers alignment(const Context& context) {
  static const Problem problem(600, 150);
  return paths_of(
      align(problem.scores(), problem.targets, problem.lengths, {.from_logits = true}, context));
}

/// Threads share the frames of one utterance only if it is long.
Numbers long_alignment(const Context& context) {
  static const Problem problem(9000, 4000);
  return paths_of(align({problem.values.data(), {1, 9000, kClasses}}, {problem.targets[0]}, {},
                        {.from_logits = true}, context));
}

/// One decoder and one list of hotwords, for every thread and every kind of call.
Numbers decoding(const Context& context) {
  static const Problem problem(24, 3);
  static const Decoder decoder({.tokens = letters(), .lm = word_model()},
                               {.beam = 9, .lattice_beam = 3, .max_active = 20'000});
  static const DecodeOptions options{
      .nbest = 3, .hotwords = std::vector<Hotword>{{"a cat", 2}}, .from_logits = true};
  const Decoder closed = decoder.with_options({.unknown_score = -INFINITY});
  Numbers found;
  const auto keep = [&](const std::vector<Hypothesis>& list) {
    found.push_back(static_cast<float>(list.at(0).score / 24));
  };
  for (const auto& list : closed.decode(problem.scores(), problem.lengths, options, context))
    keep(list);
  for (const Lattice& lattice : closed.lattices(problem.scores(), {}, options, context)) {
    keep(lattice.nbest(2, context));
  }
  Stream stream = closed.stream(options, context);
  stream.feed(Matrix(problem.values.data(), {24, kClasses}), context);
  keep(stream.finish(context));
  return found;
}

Numbers automata(const Context& context) {
  static const Problem problem(20, 300);
  static const Fsa topology = ctc_topology(kClasses);
  const Fsa graphs = compose(topology, linear_fsa(Targets(problem.targets)), {}, context);
  const Fsa best = shortest_paths(project(graphs, {}, context), 2, {}, context);
  const Fsa small = minimize(determinize(best, {}, context), {}, context);
  Numbers found{static_cast<float>(small.num_arcs())};
  for (const double total : total_score(small, {}, context))
    found.push_back(static_cast<float>(total));
  return found;
}

struct Operation {
  const char* name;
  Numbers (*run)(const Context&);
};

class EveryBackend : public testing::TestWithParam<Operation> {
 protected:
  static Numbers run_on(std::string_view backend, int threads) {
    detail::force_cpu_backend(backend);
    const Numbers result = GetParam().run({.threads = threads});
    detail::force_cpu_backend("");
    return result;
  }
};

TEST_P(EveryBackend, AgreesWithTheReference) {
  const Numbers truth = run_on("reference", 1);
  for (const detail::Isa isa : detail::built_isas()) {
    if (!detail::cpu_supports(isa)) continue;
    EXPECT_THAT(run_on(name_of(isa), 1), testing::Pointwise(testing::FloatNear(2e-5F), truth))
        << name_of(isa);
  }
}

TEST_P(EveryBackend, GivesTheSameBitsToCallersThatOverlap) {
  std::vector<std::future<Numbers>> callers;
  for (const int threads : {4, 2, 3})
    callers.push_back(std::async(std::launch::async, run_on, "", threads));
  const Numbers alone = run_on("", 1);
  for (auto& caller : callers) EXPECT_TRUE(caller.get() == alone);
}

INSTANTIATE_TEST_SUITE_P(Operations, EveryBackend,
                         testing::Values(Operation{"ctc", ctc}, Operation{"graph_sum", graph_sum},
                                         Operation{"mmi", mmi}, Operation{"transducer", transducer},
                                         Operation{"alignment", alignment},
                                         Operation{"long_alignment", long_alignment},
                                         Operation{"decoding", decoding},
                                         Operation{"automata", automata}),
                         [](const auto& each) { return each.param.name; });

}  // namespace
}  // namespace pathsum
