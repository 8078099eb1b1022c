// OpenFst's text form. An arc is "source destination label output [cost]", without the output in
// an acceptor, and a final state is "state [cost]". The first line's state starts.
#pragma once

#include <functional>

#include "io/files.h"
#include "io/openfst_export.h"

namespace pathsum::detail {

Fsa read_openfst_text(InputFile& file, const FsaReadOptions& options);

void write_openfst_text(const Exported& fst, const FsaWriteOptions& options,
                        const std::function<void(std::string_view)>& write);

/// Throws unless the symbol can be a field of a line.
void check_field(std::string_view symbol, const Task& task);

}  // namespace pathsum::detail
