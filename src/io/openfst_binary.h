// OpenFst's binary files, which are little-endian, with each string after its 32-bit length.
//
//   header  signature, type, arc type, FstHeader, and the tables that its flags announce
//   table   signature, name, int64 next free id, int64 size, and each symbol and int64 id
//   vector  for each state: final cost, int64 count, and its arcs with no padding
//   const   each ConstState, and then every arc; in an aligned file, both start at multiples of 16
#pragma once

#include "io/files.h"
#include "io/openfst_export.h"

namespace pathsum::detail {

inline constexpr std::string_view kFstSignature = "\xd6\xfd\xb2\x7e";
inline constexpr std::string_view kTableSignature = "\x74\xfb\xb2\x7e";

struct FstHeader {
  static constexpr std::int32_t kVersion = 2;
  static constexpr std::int32_t kAlignedConstVersion = 1;
  // Flags.
  static constexpr std::int32_t kHasInputSymbols = 1;
  static constexpr std::int32_t kHasOutputSymbols = 2;
  static constexpr std::int32_t kIsAligned = 4;
  // Properties.
  static constexpr std::uint64_t kExpanded = 1;
  static constexpr std::uint64_t kMutable = 2;
  static constexpr std::uint64_t kError = 4;

  std::int32_t version;
  std::int32_t flags;
  std::uint64_t properties;
  std::int64_t start;       ///< -1 if there is none
  std::int64_t num_states;  ///< -1 if a vector's states run to the end of the file
  std::int64_t num_arcs;    ///< only a const file sets it
};

template <class Cost>
struct ConstState {
  Cost final_cost;
  std::uint32_t first_arc;
  std::uint32_t num_arcs;
  std::uint32_t input_epsilons;
  std::uint32_t output_epsilons;
};

Fsa read_openfst_binary(InputFile& file, const FsaReadOptions& options);
/// A file that is one table.
Symbols read_binary_symbols(InputFile& file);

void write_openfst_binary(const Exported& fst, bool is_const, ArcType arc_type, OutputFile& file);

}  // namespace pathsum::detail
