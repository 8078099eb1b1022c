// `pathsum._core` again, on the CUDA emulator. The tests swap it in for the real one.
#include "bindings/core.h"
#include "emulator.h"

namespace nb = nanobind;
namespace emulator = pathsum::emulator;

NB_MODULE(_core_emulated, module) {
  pathsum::python::bind_core(module);
  nb::class_<emulator::Launch>(module, "Launch")
      .def_ro("kernel", &emulator::Launch::kernel)
      .def_ro("device", &emulator::Launch::device)
      .def_ro("stream", &emulator::Launch::stream)
      .def_ro("blocks", &emulator::Launch::blocks)
      .def_ro("threads_per_block", &emulator::Launch::threads_per_block)
      .def_ro("active_threads", &emulator::Launch::active_threads)
      .def_ro("busiest_share", &emulator::Launch::busiest_share)
      .def_ro("coalescing", &emulator::Launch::coalescing);
  nb::class_<emulator::Activity>(module, "Activity")
      .def_ro("launches", &emulator::Activity::launches)
      .def_ro("host_waits", &emulator::Activity::host_waits)
      .def_ro("peak_bytes", &emulator::Activity::peak_bytes);
  module.def("take_activity", emulator::take_activity);
  module.def("current_device", emulator::current_device);
  module.def("fail_allocation", emulator::fail_allocation);
  module.def("set_seed", emulator::set_seed);
}
