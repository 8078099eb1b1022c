// Options for reading, writing and drawing automata.
#pragma once

namespace pathsum {

struct FsaReadOptions {};
struct FsaWriteOptions {};
struct DrawOptions {};

}  // namespace pathsum
