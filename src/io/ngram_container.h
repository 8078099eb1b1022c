// An n-gram model in pathsum's own format. Version 1 has these sections; the tables that only speed
// up searches are made again on reading, so they are free to change.
//
//   ngram.order         int32
//   ngram.word_text     the words' UTF-8, end to end
//   ngram.word_offsets  int64 [words + 1]
//   ngram.histories     NgramHistory [states + 1]
//   ngram.entries       NgramEntry
#pragma once

#include <string>
#include <string_view>

#include "io/container.h"
#include "lang/ngram_model.h"

namespace pathsum::detail {

/// The model must outlive the writer.
void add_ngram_sections(ContainerWriter& writer, const NgramModel& model);
/// Checks the arrays, and uses the two large ones in place.
NgramModel ngram_model_in(const Container& container, const Task& task);

/// A container that holds only the model.
std::string ngram_lm_to_bytes(const NgramLm& lm, const Context& context);
NgramLm ngram_lm_from_bytes(std::string_view bytes, const Context& context);

}  // namespace pathsum::detail
