// Options for reading, writing and drawing automata.
#pragma once

#include <cstdint>

#include "pathsum/symbols.h"

namespace pathsum {

/// What the input labels of an OpenFst file mean. Among its outputs, 0 is always epsilon.
enum class FileLabels : std::uint8_t {
  symbols,  ///< 0 is epsilon, and n is label n
  columns,  ///< n is label n, 0 included, and there is no epsilon
  shifted,  ///< 0 is epsilon, and n is label n - 1
};

/// The formats that `Fsa::write` knows.
enum class FsaFormat : std::uint8_t {
  by_suffix,  ///< .fsa, .fst for `vector`, or .txt or .att for `text`, before any .gz
  fsa,        ///< pathsum's own, which loses nothing
  vector,     ///< OpenFst's VectorFst
  constant,   ///< OpenFst's ConstFst
  text,       ///< OpenFst's text form
};

/// OpenFst's name for a file's semiring: `standard` is the tropical one.
enum class ArcType : std::uint8_t { standard, log };

/// Options for `Fsa::read` and `Fsa::from_text`.
struct FsaReadOptions {
  /// What the file's labels mean. pathsum's own format has no need of it.
  FileLabels labels = FileLabels::symbols;
  /// Text has one label an arc. Any other file must have the same label on both sides.
  bool acceptor = false;
  /// With the file's ids. It replaces the file's own table, and lets text have symbols for labels.
  Symbols input_symbols = {};
  /// The same, for outputs.
  Symbols output_symbols = {};
};

/// Options for `Fsa::write` and `Fsa::to_text`.
struct FsaWriteOptions {
  /// What the file's labels are to mean. A form that would lose a label is refused.
  FileLabels labels = FileLabels::symbols;
  /// The format to write.
  FsaFormat format = FsaFormat::by_suffix;
  /// For OpenFst's binary formats.
  ArcType arc_type = ArcType::standard;
  /// For text: one label an arc, not two.
  bool acceptor = false;
  /// For text: symbols, not ids, on each side that has a table.
  bool symbolic = false;
};

/// Options for `Fsa::draw`, `Fsa::to_dot` and `Fsa::to_svg`.
struct DrawOptions {
  /// More arcs than this, or more states or automata, are a LimitError.
  std::int64_t max_arcs = 1000;
};

}  // namespace pathsum
