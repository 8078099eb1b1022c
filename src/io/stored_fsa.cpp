#include "io/stored_fsa.h"

#include "fsa/operation.h"
#include "io/stored_symbols.h"

namespace pathsum::detail {
namespace {

struct StoredForm {
  std::int32_t is_transducer;
  std::int32_t is_batch;
  Label epsilon;
};

}  // namespace

void store_fsa(ContainerWriter& writer, const std::string& name, const Fsa& fsa) {
  const FsaView& view = fsa.view();
  writer.add_value(name + ".form",
                   StoredForm{view.is_transducer ? 1 : 0, view.is_batch ? 1 : 0, view.epsilon});
  writer.add(name + ".state_offsets", view.state_offsets);
  writer.add(name + ".arc_offsets", view.arc_offsets);
  writer.add(name + ".arcs", view.arcs);
  writer.add(name + ".outputs", view.outputs);
  store_symbols(writer, name + ".input_symbols", fsa.input_symbols());
  store_symbols(writer, name + ".output_symbols",
                fsa.is_transducer() ? fsa.output_symbols() : Symbols());
}

Fsa load_fsa(const Container& container, const std::string& name) {
  const auto form = container.value<StoredForm>(name + ".form");
  const FsaView view{.arcs = container.array<Arc>(name + ".arcs"),
                     .outputs = container.array<Label>(name + ".outputs"),
                     .state_offsets = container.array<std::int64_t>(name + ".state_offsets"),
                     .arc_offsets = container.array<std::int64_t>(name + ".arc_offsets"),
                     .is_transducer = form.is_transducer != 0,
                     .is_batch = form.is_batch != 0,
                     .epsilon = form.epsilon};
  const Call& call = container.file().task().call();
  const std::string place =
      message(call.operation(), ": ", container.file().name(), ": the file is not valid");
  validate(Call(place.c_str(), call.context()), view);
  const Symbols outputs =
      view.is_transducer ? load_symbols(container, name + ".output_symbols") : Symbols();
  return FsaAccess::trust(view, container.owner())
      .with_symbols(load_symbols(container, name + ".input_symbols"), outputs);
}

std::string fsa_to_bytes(const Fsa& fsa, const Context& context) {
  const Fsa on_host = fsa.to(Device::cpu(), context);
  return run_task(Call("pickling an Fsa", context), 0, [&](const Task& task) {
    ContainerWriter writer(kFsaFile, task);
    store_fsa(writer, "fsa", on_host);
    return writer.to_bytes();
  });
}

Fsa fsa_from_bytes(std::string_view bytes, const Context& context) {
  return run_task(Call("unpickling an Fsa", context), 0, [&](const Task& task) {
    InputFile file(bytes, "the pickle", task);
    return load_fsa(Container(file, kFsaFile), "fsa");
  });
}

}  // namespace pathsum::detail
