# The library's source files.

set(PATHSUM_HOST_SOURCES
  align/cpu/driver.cpp
  core/backends.cpp
  core/buffer.cpp
  core/call.cpp
  core/isa.cpp
  core/message.cpp
  core/parallel.cpp
  core/targets.cpp
  core/text.cpp
  core/thread_pool.cpp
  core/workspace.cpp
  loss/batch.cpp
  loss/ctc/cpu/driver.cpp
  loss/ctc/entry.cpp
  loss/ctc/reference.cpp
  loss/graph/arguments.cpp
  loss/graph/cpu/driver.cpp
  loss/graph/entry.cpp
  loss/mmi/entry.cpp
  loss/priors/entry.cpp
  loss/transducer/cpu/driver.cpp
)
set(PATHSUM_SIMD_SOURCES
  align/cpu/kernels.cpp
  loss/ctc/cpu/kernels.cpp
  loss/graph/cpu/kernels.cpp
  loss/priors/kernels.cpp
  loss/transducer/cpu/kernels.cpp
)
set(PATHSUM_CUDA_SOURCES
  align/cuda.cu
  core/cuda/runtime.cu
  decode/cuda/launches.cu
  fsa/cuda/job.cu
  fsa/cuda/operations.cu
  fsa/dense/cuda.cu
  lang/cuda/builders.cu
  loss/ctc/cuda/driver.cu
  loss/graph/cuda/driver.cu
  loss/mmi/cuda.cu
  loss/priors/cuda.cu
  loss/transducer/cuda/driver.cu
)
set(PATHSUM_NO_CUDA_SOURCES
  align/gpu_absent.cpp
  core/gpu_absent.cpp
  decode/cuda/absent.cpp
  fsa/cuda/absent.cpp
  lang/cuda/absent.cpp
  loss/gpu_absent.cpp
)
foreach(kind HOST SIMD CUDA NO_CUDA)
  list(TRANSFORM PATHSUM_${kind}_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/src/)
endforeach()

# These have no vector or GPU code, so the tests' emulated library shares their objects.
file(GLOB automata_sources CONFIGURE_DEPENDS
  ${PROJECT_SOURCE_DIR}/src/fsa/*.cpp ${PROJECT_SOURCE_DIR}/src/io/*.cpp ${PROJECT_SOURCE_DIR}/src/lang/*.cpp
  ${PROJECT_SOURCE_DIR}/src/fsa/dense/*.cpp ${PROJECT_SOURCE_DIR}/src/fsa/k2/*.cpp
  ${PROJECT_SOURCE_DIR}/src/decode/*.cpp)
foreach(name graph/epsilon_cycles graph/network graph/nodes graph/panels graph/plan graph/reference
             mmi/automaton_model mmi/ngram_denominator mmi/ngram_model mmi/numerator
             transducer/entry transducer/reference)
  list(APPEND automata_sources ${PROJECT_SOURCE_DIR}/src/loss/${name}.cpp)
endforeach()
foreach(name aligner chain checkpoints entry reader reference transcript)
  list(APPEND automata_sources ${PROJECT_SOURCE_DIR}/src/align/${name}.cpp)
endforeach()
add_library(pathsum_automata OBJECT ${automata_sources})
pathsum_enable_warnings(pathsum_automata)
pathsum_precompile_headers(pathsum_automata)
target_include_directories(pathsum_automata PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(pathsum_automata PRIVATE ZLIB::ZLIB Iconv::Iconv)

# Everything but the GPU back end. With PORTABLE, every vector width runs on any CPU.
function(pathsum_add_host_library target)
  cmake_parse_arguments(PARSE_ARGV 1 with PORTABLE "" "")
  add_library(${target} STATIC ${PATHSUM_HOST_SOURCES} $<TARGET_OBJECTS:pathsum_automata>)
  pathsum_enable_warnings(${target})
  pathsum_precompile_headers(${target})
  pathsum_add_simd_sources(${target} ${with_PORTABLE} ${PATHSUM_SIMD_SOURCES})
  if(with_PORTABLE)
    target_compile_definitions(${target} PRIVATE PATHSUM_PORTABLE_SIMD)
  endif()
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>
    PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${target} PRIVATE Threads::Threads ZLIB::ZLIB Iconv::Iconv)
endfunction()
