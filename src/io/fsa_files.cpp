// Choosing the format in which an automaton is read or written.
#include "io/foreign_files.h"
#include "io/openfst_binary.h"
#include "io/openfst_text.h"
#include "io/stored_fsa.h"

namespace pathsum {

using detail::Call;
using detail::InputFile;
using detail::Task;

namespace {

/// `by_suffix` if the suffix does not tell.
FsaFormat format_of(const std::filesystem::path& path) {
  const std::string suffix = detail::content_suffix_of(path);
  if (suffix == ".fsa") return FsaFormat::fsa;
  if (suffix == ".fst") return FsaFormat::vector;
  return suffix == ".txt" || suffix == ".att" ? FsaFormat::text : FsaFormat::by_suffix;
}

void check_tables(const FsaReadOptions& options, const Call& call) {
  if (options.acceptor && !options.output_symbols.empty() &&
      options.output_symbols != options.input_symbols) {
    call.fail("an acceptor has one table; give it as input_symbols");
  }
}

Fsa read_own(InputFile& file, const FsaReadOptions& options) {
  const Fsa fsa = load_fsa(detail::Container(file, detail::kFsaFile), "fsa");
  if (options.acceptor && fsa.is_transducer()) {
    file.fail("this is a transducer; read it without acceptor=True");
  }
  const Symbols& inputs = options.input_symbols;
  const Symbols& outputs = options.output_symbols;
  return fsa.with_symbols(inputs.empty() ? fsa.input_symbols() : inputs,
                          outputs.empty() && fsa.is_transducer() ? fsa.output_symbols() : outputs);
}

}  // namespace

Fsa Fsa::read(const std::filesystem::path& path, const FsaReadOptions& options,
              const Context& context) {
  const Call call("Fsa.read", context);
  check_tables(options, call);
  return run_task(call, 0, [&](const Task& task) {
    InputFile file(path, task);
    if (detail::Container::is_one(file)) return read_own(file, options);
    const std::string_view head = file.peek(4);
    if (!head.empty() && detail::kFstSignature.starts_with(head)) {
      return read_openfst_binary(file, options);
    }
    // No lines are an automaton with no states, but a binary file is never empty.
    const FsaFormat named = format_of(path);
    if (head.empty() && (named == FsaFormat::fsa || named == FsaFormat::vector)) {
      file.fail("the file is empty, so it was cut short; copy or write it again");
    }
    if (head.empty()) call.warn(file.name() + " is empty, so the automaton accepts nothing");
    refuse_foreign(file);
    return read_openfst_text(file, options);
  });
}

Fsa Fsa::from_text(std::string_view text, const FsaReadOptions& options, const Context& context) {
  const Call call("Fsa.from_text", context);
  check_tables(options, call);
  return run_task(call, 0, [&](const Task& task) {
    InputFile file(text, "the text", task);
    return read_openfst_text(file, options);
  });
}

void Fsa::write(const std::filesystem::path& path, const FsaWriteOptions& options,
                const Context& context) const {
  const Call call("Fsa.write", context);
  const FsaFormat format =
      options.format == FsaFormat::by_suffix ? format_of(path) : options.format;
  if (format == FsaFormat::by_suffix) {
    call.fail(path.string(), " does not end in .fsa, .fst, .txt or .att; give format as ",
              R"("fsa", "vector", "const" or "text")");
  }
  const Fsa on_host = to(Device::cpu(), context);
  run_task(call, 40.0 * static_cast<double>(num_arcs()), [&](const Task& task) {
    if (format == FsaFormat::fsa) {
      detail::ContainerWriter writer(detail::kFsaFile, task);
      store_fsa(writer, "fsa", on_host);
      writer.write(path);
      return;
    }
    const detail::Exported fst(on_host, options.labels, task);
    detail::OutputFile file(path, task);
    if (format == FsaFormat::text) {
      write_openfst_text(fst, options, [&](std::string_view line) { file.write(line); });
    } else {
      write_openfst_binary(fst, format == FsaFormat::constant, options.arc_type, file);
    }
    file.commit();
  });
}

std::string Fsa::to_text(const FsaWriteOptions& options, const Context& context) const {
  const Fsa on_host = to(Device::cpu(), context);
  std::string text;
  run_task(Call("Fsa.to_text", context), 20.0 * static_cast<double>(num_arcs()),
           [&](const Task& task) {
             write_openfst_text(detail::Exported(on_host, options.labels, task), options,
                                [&](std::string_view line) { text += line; });
           });
  return text;
}

}  // namespace pathsum
