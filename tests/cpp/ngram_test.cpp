// NgramLm from C++, and the view of it that losses and decoders walk.
#include "pathsum/ngram.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <numeric>
#include <random>

#include "io/ngram_container.h"
#include "lang/ngram_graph.h"

namespace pathsum::detail {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Sentences = std::vector<std::vector<std::string>>;

/// Low numbers are the frequent words, so histories have few entries and many.
Sentences random_sentences(unsigned seed) {
  std::mt19937 random(seed);
  Sentences sentences(2000);
  for (auto& words : sentences) {
    words.resize(random() % 9);
    for (std::string& word : words) word = std::to_string(random() % (1 + random() % 200));
  }
  return sentences;
}

TEST(NgramLm, EstimatesAndScores) {
  const NgramLm lm = NgramLm::estimate(Sentences{{"a"}}, 2);
  EXPECT_THAT(lm.words(), ElementsAre("<unk>", "<s>", "</s>", "a"));
  EXPECT_THAT(lm.counts(), ElementsAre(4, 2));
  EXPECT_NEAR(lm.score({"a"}), 2 * std::log(17.0 / 24), 1e-6);
  EXPECT_THAT(lm.score_many(std::vector<std::string_view>{"a b", ""}),
              ElementsAre(lm.score({"a", "<unk>"}), lm.score({})));
  EXPECT_THAT([&] { lm.score({"a a"}); }, ThrowsMessage<ArgumentError>(HasSubstr("word 0")));
}

TEST(NgramLm, SteppingGivesEachSentenceItsScore) {
  const NgramLm lm = NgramLm::estimate(random_sentences(1), 4);
  const NgramModel& model = NgramAccess::model_of(lm);
  const NgramView& view = model.view();
  for (const auto& words : random_sentences(2)) {
    NgramStep total{0, view.start};
    for (const std::string& word : words) {
      const WordId id = model.words().find(word);
      const NgramStep step = view.step(total.next, id == kNoWord ? view.unknown_word : id);
      total = {total.score + step.score, step.next};
    }
    ASSERT_NEAR(total.score + view.end_score(total.next), lm.score(words), 1e-9);
  }
}

TEST(NgramLm, ItsGraphIsSortedWithABackoffLabelAtEitherEnd) {
  const NgramLm lm = NgramLm::estimate(random_sentences(1), 3);
  std::vector<Label> labels(lm.words().size());
  std::iota(labels.begin(), labels.end(), 1);
  for (const Label backoff : {kEpsilon, 0, labels.back() + 1}) {
    const Context context;
    run_task(Call("test", context), 0, [&](const Task& task) {
      const Draft g = ngram_graph(NgramAccess::model_of(lm), labels, backoff, task);
      EXPECT_EQ(std::ranges::count(g.arcs, backoff, &Arc::label), g.graph().num_states - 2);
      EXPECT_TRUE(std::ranges::is_sorted(
          g.arcs, {}, [](const Arc& arc) { return std::pair(arc.source, arc.label); }));
    });
  }
}

TEST(NgramLm, StoredArraysThatDoNotFitAreRefused) {
  const NgramLm lm = NgramLm::estimate(Sentences{{"a", "b"}}, 3);
  const NgramModel& model = NgramAccess::model_of(lm);
  const NgramView& view = model.view();
  const auto reload = [&](auto change) {
    std::vector histories(view.histories, view.histories + view.num_states + 1);
    std::vector entries(view.entries, view.entries + view.num_entries);
    change(histories, entries);
    const Context context;
    const std::string bytes = run_task(Call("test", context), 0, [&](const Task& task) {
      ContainerWriter writer({"n-gram model", 1}, task);
      writer.add_value<std::int32_t>("ngram.order", 3);
      writer.add("ngram.word_text", model.words().text);
      writer.add("ngram.word_offsets", model.words().offsets);
      writer.add<NgramHistory>("ngram.histories", histories);
      writer.add<NgramEntry>("ngram.entries", entries);
      return writer.to_bytes();
    });
    return ngram_lm_from_bytes(bytes, context);
  };
  EXPECT_EQ(reload([](auto&, auto&) {}).score_text("b a"), lm.score_text("b a"));
  EXPECT_THROW(reload([](auto& each, auto&) { each[2].backoff_state = 2; }), ArgumentError);
  EXPECT_THROW(reload([](auto& each, auto&) { each[2].first_entry = 99; }), ArgumentError);
  EXPECT_THROW(reload([](auto&, auto& each) { each.back().word = 99; }), ArgumentError);
  EXPECT_THROW(reload([](auto&, auto& each) { each.back().next = 99; }), ArgumentError);
  EXPECT_THROW(reload([](auto&, auto& each) { each.back().score = NAN; }), ArgumentError);
}

}  // namespace
}  // namespace pathsum::detail
