#include <atomic>
#include <cmath>

#include "decode/model.h"

namespace pathsum::detail::decode {

Settings Settings::defaults_for(const Model& model) {
  Settings settings{};
  settings.lm_weight = model.mode == Mode::graph ? 1 : 0.5;
  settings.unknown_score = model.mode == Mode::lexicon ? -kInfinity<double> : -5;
  settings.unknown_letter_score = -1;
  settings.beam = 16;
  settings.lattice_beam = 8;
  settings.max_active = 1000;
  settings.semiring = Semiring::tropical;
  return settings;
}

Settings Settings::with(const DecoderOptions& options, const Call& call) const {
  // Sums of these must fit a float.
  constexpr double kLargest = 1e9;
  const auto number = [&](const char* name, std::optional<double> given, double current,
                          double least, std::optional<double> infinity = {}) {
    const double value = given.value_or(current);
    if (!(value >= least && value <= kLargest) && value != infinity) {
      call.fail(name, " is ", value, ", but must be from ", least, " to ", kLargest,
                infinity ? message(", or ", *infinity) : "");
    }
    return value;
  };
  Settings changed{};
  changed.lm_weight = number("lm_weight", options.lm_weight, lm_weight, 0);
  changed.word_score = number("word_score", options.word_score, word_score, -kLargest);
  changed.unknown_score =
      number("unknown_score", options.unknown_score, unknown_score, -kLargest, -kInfinity<double>);
  changed.unknown_letter_score =
      number("unknown_letter_score", options.unknown_letter_score, unknown_letter_score, -kLargest);
  changed.beam = number("beam", options.beam, beam, 0, kInfinity<double>);
  changed.lattice_beam =
      number("lattice_beam", options.lattice_beam, lattice_beam, 0, kInfinity<double>);
  changed.max_active = options.max_active.value_or(max_active);
  changed.semiring = options.semiring.value_or(semiring);
  if (changed.max_active < 1)
    call.fail("max_active is ", changed.max_active, ", but must be positive");
  return changed;
}

Setup::Setup(std::shared_ptr<const Model> shared, const Settings& chosen)
    : model(std::move(shared)), settings(chosen), serial([] {
        static std::atomic<int> count = 0;
        return count++;
      }()) {}

}  // namespace pathsum::detail::decode
