#include "io/foreign_files.h"

#include "core/text.h"
#include "io/container.h"
#include "io/openfst_binary.h"
#include "io/sentencepiece_model.h"

namespace pathsum::detail {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kNowhere = std::string_view::npos;
constexpr std::string_view kLatticeToFst = "lattice-to-fst --acoustic-scale=1 --lm-scale=1";

bool is_arpa(InputFile& file) {
  constexpr std::string_view kMark = "\\data\\";
  constexpr std::int64_t kMostPreambleBytes = 4096;
  const std::string_view head = file.peek(kMostPreambleBytes);
  const std::size_t mark = head.find(kMark);
  if (mark == kNowhere) return false;
  const std::size_t next = head.find_first_not_of(" \t\r\n", mark + kMark.size());
  return next != kNowhere && head.substr(next).starts_with("ngram ");
}

/// An archive is a series of keys, each followed by a space and an object.
void refuse_kaldi_archive(const InputFile& file, std::string_view head) {
  const std::size_t space = head.find_first_of(" \t\n\0"sv);
  if (space == kNowhere || space == 0 || head[space] != ' ') return;
  const std::string_view key = head.substr(0, space);
  std::string_view object = head.substr(space + 1);
  if (object.starts_with("\0B"sv)) object.remove_prefix(2);
  const bool is_text = object.starts_with('\n') && !parse_integer(key) && is_utf8(key) &&
                       !key.starts_with(kByteOrderMark);
  if (!is_text && !object.starts_with(kFstSignature)) return;
  const bool has_lattices = object.substr(0, 40).find(is_text ? "," : "lattice") != kNowhere;
  const std::string program =
      message(has_lattices ? kLatticeToFst : "fstcopy", " ark:- 'scp,p:echo KEY converted.fst|'");
  file.fail("this is a Kaldi archive, whose first key is ", in_quotes(key),
            "; take the automaton of one KEY out of it with: ", command_on(file, program));
}

}  // namespace

std::string command_on(const InputFile& file, std::string_view program) {
  const std::string path = shell_quoted(file.name());
  return file.is_gzipped() ? message("gunzip < ", path, " | ", program)
                           : message(program, " < ", path);
}

void refuse_known_binaries(InputFile& file, std::string_view wanted) {
  const auto refuse = [&](bool is_it, const char* what, const char* remedy) {
    if (is_it) file.fail("this is ", what, ", not ", wanted, "; ", remedy);
  };
  refuse(file.peek(4) == kFstSignature, "an OpenFst automaton", "read it with Fsa.read");
  refuse(file.peek(4) == kTableSignature, "a binary symbol table", "read it with Symbols.read");
  refuse(Container::is_one(file), "a file in pathsum's own format",
         "Fsa.read reads automata, and Decoder.load decoders");
  refuse(is_sentencepiece_model(file), "a SentencePiece model", "read it with Tokens.read");
  refuse(is_pytorch_file(file.peek(512)), "a PyTorch file", "Fsa.read reads k2's automata");
}

void refuse_other_readers_files(InputFile& file, std::string_view wanted) {
  refuse_known_binaries(file, wanted);
  if (is_arpa(file)) {
    file.fail("this is an ARPA language model, not ", wanted, "; read it with NgramLm.read");
  }
}

void refuse_foreign(InputFile& file) {
  const std::string_view head = file.peek(512);
  if (is_pytorch_file(head)) {
    file.fail("this is a PyTorch file, such as k2's .pt, which only Python's Fsa.read opens, and ",
              "not from a pipe; convert it with: pathsum convert ", shell_quoted(file.name()),
              " converted.fsa");
  }
  if (head.starts_with("\x5c\xf3\xb2\x7e") || head.starts_with("\x5c\x51\x56\0"sv)) {
    const std::string path = shell_quoted(file.name());
    file.fail("this is an OpenFst archive (FAR); take its automata out with: ",
              file.is_gzipped() ? message("gunzip < ", path, " > unpacked.far && ") : "",
              "farextract ", file.is_gzipped() ? "unpacked.far" : path);
  }
  refuse_other_readers_files(file, "an automaton");
  refuse_kaldi_archive(file, file.peek(512));
}

void refuse_fst_type(const InputFile& file, std::string_view type) {
  file.fail("its OpenFst type is ", in_quotes(type), ", but pathsum reads vector and const; ",
            "convert it with: ", command_on(file, "fstconvert --fst_type=vector"),
            " > converted.fst");
}

void refuse_arc_type(const InputFile& file, std::string_view arc_type) {
  const std::string fault = message("its OpenFst arc type is ", in_quotes(arc_type),
                                    ", but pathsum reads standard, log and log64; ");
  if (arc_type.find("lattice") == kNowhere) {
    file.fail(fault,
              "give each arc one cost, in the text from: ", command_on(file, "fstprint --numeric"),
              " > converted.txt");
  }
  file.fail(fault, "convert this Kaldi lattice with: (printf 'key '; ", command_on(file, "cat"),
            ") | ", kLatticeToFst, " ark:- 'scp:echo key converted.fst|'");
}

}  // namespace pathsum::detail
