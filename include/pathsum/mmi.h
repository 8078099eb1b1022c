// Lattice-free maximum mutual information (Povey et al., 2016), over the CTC topology.
//
// With P a language model over tokens, and A(y) the sum over the CTC alignments of the token
// sequence y of exp(their frame scores),
//
//   loss = den_scale * ln (sum over all y of P(y) A(y)) - ln (sum over the target's y of P(y) A(y))
//
// The second sum is part of the first, so at a den_scale of 1 the loss is never negative. Its
// derivative in a frame score is den_scale times the first sum's occupancy, minus the second's.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <variant>

#include "pathsum/array.h"
#include "pathsum/context.h"
#include "pathsum/fsa.h"
#include "pathsum/lexicon.h"
#include "pathsum/ngram.h"
#include "pathsum/targets.h"
#include "pathsum/tokens.h"

namespace pathsum {

namespace detail {
struct MmiAccess;
struct MmiModel;
}  // namespace detail

/// A language model over tokens. An automaton names them by its input symbols or, if it has none,
/// by their ids.
using TokenModel = std::variant<NgramLm, Fsa>;

/// Options for making an `MMILoss`.
struct MmiOptions {
  /// With one, targets are its word ids. Each token sequence that pronounces them counts once, with
  /// one separator between words if the tokens have one.
  std::optional<Lexicon> lexicon = {};
  /// The weight of the sum over all sequences.
  double den_scale = 1;
  /// Whether calls may replace the model's scores, and ask for their derivative.
  bool trainable = false;
};

/// Options for one call of an `MMILoss`.
struct MmiCallOptions {
  /// To use in place of `MMILoss::lm_scores()`, of any floating type.
  std::optional<Vector> lm_scores = {};
  /// [batch], on the scores' device. Each utterance's derivatives are multiplied by its weight.
  std::optional<Vector> weights = {};
  /// As in `GraphScoreOptions`.
  bool check = false;
};

/// Arrays for the results, on the scores' device. They must not overlap the inputs.
struct MmiOutputs {
  /// [batch]: float64 for float64 scores, otherwise float32.
  MutableVector losses;
  /// Each loss's derivative, with the scores' shape, and their type or that of the losses.
  std::optional<MutableScores> gradient = {};
  /// float32 or float64: the derivative in each of `lm_scores()`, summed over the batch.
  std::optional<MutableVector> lm_gradient = {};
};

/// The denominator, built once. It is immutable: copies share it, and so may threads.
class MMILoss {
 public:
  /// Tokens that the model lacks have probability zero. An n-gram's back-off is exact.
  MMILoss(const Tokens& tokens, const TokenModel& lm, const MmiOptions& options = {},
          const Context& context = {});

  /// An automaton's are its arcs'. An n-gram model's are its n-grams', shortest first, and then its
  /// histories' back-offs. One that is -inf here stays so, whatever replaces it.
  std::span<const float> lm_scores() const;
  /// The model with other scores, such as those that training has given it.
  TokenModel lm(const Vector& lm_scores, const Context& context = {}) const;

  /// Runs on the scores' device; on a GPU it queues work on `context.stream`, and waits only on its
  /// first call there, and for targets that are on a GPU. An utterance that no path can spell gets
  /// +inf and zero derivatives.
  void operator()(const Scores& scores, const Targets& targets,
                  const std::optional<Vector>& lengths, const MmiOutputs& outputs,
                  const MmiCallOptions& options = {}, const Context& context = {}) const;

 private:
  friend struct detail::MmiAccess;

  std::shared_ptr<const detail::MmiModel> model_;
};

}  // namespace pathsum
