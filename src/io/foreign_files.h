// Naming the files of automata that pathsum does not read, with the commands that convert them.
#pragma once

#include "io/files.h"

namespace pathsum::detail {

/// Returns only if the unread file is of no such kind.
void refuse_foreign(InputFile& file);

[[noreturn]] void refuse_fst_type(const InputFile& file, std::string_view type);
[[noreturn]] void refuse_arc_type(const InputFile& file, std::string_view arc_type);

/// The shell command that gives the file's contents to `program` as its standard input.
std::string command_on(const InputFile& file, std::string_view program);

}  // namespace pathsum::detail
