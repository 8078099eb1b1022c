// A decoder in pathsum's own format. It holds the parts and the settings; the tables that only
// speed up a search are made again on reading, so they are free to change. Version 1 has these
// sections, each group only if the decoder has that part:
//
//   decoder.settings  six float64, as in `Settings`; max_active, int64; and four int64 that are 1
//                     for the log semiring, a model of tokens, the CTC topology, and a model whose
//                     unit was worked out
//   tokens.*          symbols; ids, int32: the blank, the separator or -1, and then the special
//                     tokens; piece_scores, float32
//   lexicon.*         words; and for each pronunciation, word_ids (int32), probabilities (float64)
//                     and ends (int64), which divide token_ids (int32)
//   ngram.*           see io/ngram_container.h
//   graph.*, words.*  an automaton and a table of symbols
#pragma once

#include <string>
#include <string_view>

#include "pathsum/decoder.h"

namespace pathsum::detail::decode {

/// The contents of a saved decoder's file, for pickles.
std::string decoder_to_bytes(const Decoder& decoder, const Context& context);
Decoder decoder_from_bytes(std::string_view bytes, const Context& context);

}  // namespace pathsum::detail::decode
