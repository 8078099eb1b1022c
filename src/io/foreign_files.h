// Naming a file that a reader does not take, with the reader or the command that does.
#pragma once

#include "io/files.h"

namespace pathsum::detail {

/// Each returns only if the unread file is of no such kind. `wanted` is as in "a lexicon".
void refuse_known_binaries(InputFile& file, std::string_view wanted);
/// Those, and ARPA.
void refuse_other_readers_files(InputFile& file, std::string_view wanted);
/// Those, and other tools' files of automata.
void refuse_foreign(InputFile& file);

[[noreturn]] void refuse_fst_type(const InputFile& file, std::string_view type);
[[noreturn]] void refuse_arc_type(const InputFile& file, std::string_view arc_type);

/// The shell command that gives the file's contents to `program` as its standard input.
std::string command_on(const InputFile& file, std::string_view program);

}  // namespace pathsum::detail
