// The insides of the decoder's public classes, for its own files and the bindings.
#pragma once

#include <memory>
#include <span>

#include "decode/lattice.h"

namespace pathsum::detail::decode {

struct Access {
  static const std::shared_ptr<const Setup>& setup_of(const Decoder& decoder) {
    return decoder.setup_;
  }
  static Decoder decoder_of(std::shared_ptr<const Model> model, const Settings& settings) {
    Decoder decoder;
    decoder.setup_ = std::make_shared<const Setup>(std::move(model), settings);
    return decoder;
  }
  /// Null if it has been moved from.
  static StreamState* state_of(const Stream& stream) { return stream.state_.get(); }
  /// Null if there are none.
  static const HotwordList* list_of(const Hotwords& hotwords) { return hotwords.list_.get(); }
  /// It can only be assigned to.
  static Lattice blank_lattice() { return {}; }
  static Lattice lattice_of(LatticeState&& state) {
    Lattice lattice;
    lattice.state_ = std::make_shared<const LatticeState>(std::move(state));
    return lattice;
  }
};

inline void check_nbest(const Call& call, const char* name, std::int64_t n) {
  if (n < 1) call.fail(name, " is ", n, ", but must be positive");
}

/// Validates a batch, and gives each utterance's frames.
std::vector<Matrix> utterances_of(const Call& call, const Decoder& decoder, const Scores& scores,
                                  const std::optional<Vector>& lengths);

/// As the `Decoder`'s own, for utterances that are each an array [time, classes].
Decoder::Results decode_each(const Decoder& decoder, std::span<const Matrix> utterances,
                             const DecodeOptions& options, const Context& context);
std::vector<Lattice> lattice_of_each(const Decoder& decoder, std::span<const Matrix> utterances,
                                     const DecodeOptions& options, const Context& context);
void feed_each(const Decoder& decoder, std::span<Stream* const> streams,
               std::span<const Matrix> chunks, const Context& context);

}  // namespace pathsum::detail::decode
