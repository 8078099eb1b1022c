# The CUDA emulator, and its own tests. See docs/emulator.md.

add_library(pathsum_emulator STATIC
  binary.cpp
  device_memory.cpp
  fiber.cpp
  grid.cpp
  hooks.cpp
  ordering.cpp
  runtime_api.cpp
  scheduler.cpp
  shadow.cpp
  statistics.cpp
)
pathsum_enable_warnings(pathsum_emulator)
set_target_properties(pathsum_emulator PROPERTIES VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(pathsum_emulator
  PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}
  PRIVATE include ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
# Sanitizers and shadow stacks cannot follow its fibers.
target_compile_options(pathsum_emulator PRIVATE
  -O2 -fno-lto -fno-sanitize=all -fcf-protection=none)
target_link_libraries(pathsum_emulator PRIVATE Threads::Threads)

# Adds .cu files to a target as C++ whose every load and store calls the emulator.
function(pathsum_add_emulated_cuda_sources target)
  # Optimised even in a debug build, so that kernels are flattened.
  set(flags -O2 -g1 -fno-lto -fno-sanitize=all -fsanitize=thread -fno-strict-aliasing
            -fno-math-errno -U_FORTIFY_SOURCE
            -fno-builtin-memcpy -fno-builtin-memmove -fno-builtin-memset)
  if(CMAKE_CXX_COMPILER_ID MATCHES Clang)
    list(APPEND flags -fno-vectorize -fno-slp-vectorize -mllvm -tsan-instrument-read-before-write
                      -mllvm -tsan-instrument-atomics=0)
  endif()
  set(includes ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/include ${PROJECT_SOURCE_DIR}/include
               ${PROJECT_SOURCE_DIR}/src)
  foreach(source IN LISTS ARGN)
    # The properties go on a wrapper, because nvcc may compile the same file for another target.
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE name)
    string(MAKE_C_IDENTIFIER ${name} name)
    set(wrapper ${CMAKE_CURRENT_BINARY_DIR}/emulated/${name}.cpp)
    file(CONFIGURE OUTPUT ${wrapper} @ONLY CONTENT [[
#include "instrument.h"
#include "@source@"  // NOLINT(bugprone-suspicious-include)
]])
    target_sources(${target} PRIVATE ${wrapper})
    set_source_files_properties(${wrapper} TARGET_DIRECTORY ${target} PROPERTIES
      COMPILE_OPTIONS "${flags}" INCLUDE_DIRECTORIES "${includes}" SKIP_PRECOMPILE_HEADERS ON)
  endforeach()
  target_link_libraries(${target} PUBLIC pathsum_emulator)
endfunction()

find_package(GTest)
if(GTest_FOUND)
  add_executable(emulator_tests ${PROJECT_SOURCE_DIR}/src/core/message.cpp)
  pathsum_enable_warnings(emulator_tests)
  target_include_directories(emulator_tests PRIVATE
    ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  pathsum_add_emulated_cuda_sources(emulator_tests
    ${PROJECT_SOURCE_DIR}/src/core/cuda/runtime.cu
    tests/collectives_test.cu
    tests/intrinsics_test.cu
    tests/memory_test.cu
    tests/races_test.cu
    tests/random_programs_test.cu
    tests/runtime_test.cu
    tests/statistics_test.cu
  )
  target_link_libraries(emulator_tests PRIVATE GTest::gmock GTest::gtest_main)
  add_test(NAME emulator COMMAND emulator_tests)
endif()
