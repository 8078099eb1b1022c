#include "bindings/core.h"

#include <nanobind/stl/string_view.h>

#include <chrono>
#include <exception>
#include <memory>
#include <thread>

#include "bindings/arrays.h"
#include "core/gpu.h"
#include "core/isa.h"
#include "pathsum/backends.h"
#include "pathsum/error.h"

namespace pathsum::python {
namespace {

/// A message may name a file, whose name need not be UTF-8.
nb::object text_of(const char* bytes) { return nb::steal(PyUnicode_DecodeFSDefault(bytes)); }

void translate(const std::exception_ptr& error, void*) {
  try {
    std::rethrow_exception(error);
  } catch (const TypeError& wrong_type) {
    PyErr_SetString(PyExc_TypeError, wrong_type.what());
  } catch (const LimitError& limit) {
    const nb::object type = nb::module_::import_("pathsum._errors").attr("LimitError");
    PyErr_SetObject(type.ptr(), text_of(limit.what()).ptr());
  } catch (const FileError& failure) {
    const nb::object path = text_of(failure.path1().c_str());
    const nb::tuple arguments =
        nb::make_tuple(failure.code().value(), failure.code().message(), path);
    PyErr_SetObject(PyExc_OSError, arguments.ptr());
  } catch (const ArgumentError& wrong) {
    PyErr_SetObject(PyExc_ValueError, text_of(wrong.what()).ptr());
  }
}

/// Releases the GIL for as long as it lives.
class Unlocked {
 public:
  Unlocked() : state_(PyEval_SaveThread()) {}
  ~Unlocked() { lock(); }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;

  /// Runs `action` with the GIL, on the thread that released it.
  template <class Action>
  auto locked(Action action) const {
    lock();
    const std::unique_ptr<PyThreadState, void (*)(PyThreadState*)> unlock(
        state_, [](PyThreadState*) { PyEval_SaveThread(); });
    return action();
  }

 private:
  void lock() const noexcept {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      // Python is exiting, and is unwinding this daemon thread, which would abort the process.
      while (true) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  }

  PyThreadState* state_;
};

Allocator borrow(nb::handle allocate, const Unlocked& gil) {
  return [allocate, &gil](std::size_t bytes, Device) {
    auto* array = gil.locked([&] { return new Output(nb::cast<Output>(allocate(bytes))); });
    return std::shared_ptr<void>(array->data(),
                                 [array, &gil](void*) { gil.locked([&] { delete array; }); });
  };
}

void raise_pending_signals() {
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

}  // namespace

Warnings run(const Resources& resources, const std::function<void(const Context&)>& operation) {
  const auto& [threads, memory_limit, stream, allocate] = resources;
  Warnings warnings;
  const bool has_allocator = !allocate.is_none();
  const Unlocked gil;
  const Context context{
      .threads = threads,
      .memory_limit = memory_limit,
      .stream = reinterpret_cast<void*>(stream),  // NOLINT(performance-no-int-to-ptr)
      .allocator = has_allocator ? borrow(allocate, gil) : Allocator(),
      .progress = [&](double) { gil.locked(raise_pending_signals); },
      .warning = [&](const std::string& text) { warnings.push_back(text); },
  };
  operation(context);
  return warnings;
}

void raise_warnings(const Warnings& warnings) {
  for (const std::string& text : warnings) {
    nb::module_::import_("pathsum._errors").attr("warn")(text_of(text.c_str()));
  }
}

void bind_core(nb::module_& module) {
  // Other libraries' caches can keep a user's objects alive to the end, which is no leak of ours.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.attr("__version__") = PATHSUM_VERSION;
  module.attr("HAS_CUDA") = detail::gpu::is_built();
  module.attr("DEFAULT_MEMORY_LIMIT") = kDefaultMemoryLimit;
  module.def("backends", [] {
    std::vector<std::tuple<std::string, bool, std::string>> rows;
    for (const Backend& backend : backends())
      rows.emplace_back(backend.name, backend.usable, backend.detail);
    return rows;
  });
  module.def("force_cpu_backend", detail::force_cpu_backend);
  module.def("wait_for_default_stream", [](int index) {
    const Unlocked gil;
    detail::gpu::wait(Device::cuda(index), nullptr);
  });
  bind_arrays(module);
  bind_losses(module);
  bind_transducer(module);
  bind_fsa(module);
  bind_algebra(module);
  bind_paths(module);
  bind_optimize(module);
  bind_dense(module);
  bind_k2(module);
  bind_fsa_files(module);
  bind_ngram(module);
  bind_lexicon(module);
  bind_graphs(module);
  bind_decoder(module);
  bind_graph_sums(module);
  bind_alignment(module);
}

}  // namespace pathsum::python
