// What an `MMILoss` holds.
#pragma once

#include <memory>

#include "loss/mmi/numerator.h"

namespace pathsum::detail {

struct MmiModel {
  Tokens tokens;
  MmiOptions options;
  std::unique_ptr<const mmi::TokenLm> lm;
  graph::Plan denominator;

  mmi::Numerators numerators() const {
    using graph::Parameters;
    return {tokens, *lm, options.lexicon,
            options.trainable ? Parameters::variable : Parameters::fixed};
  }
};

/// For the tests and benchmarks.
struct MmiAccess {
  static const MmiModel& model_of(const MMILoss& loss) { return *loss.model_; }
};

}  // namespace pathsum::detail
