# Finds nvcc, and sets PATHSUM_HAS_CUDA.

set(PATHSUM_HAS_CUDA OFF)
if(PATHSUM_CUDA)
  if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
    find_program(PATHSUM_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
    if(PATHSUM_NVCC)
      set(CMAKE_CUDA_COMPILER ${PATHSUM_NVCC} CACHE FILEPATH "nvcc")
    endif()
  elseif(NOT CMAKE_CUDA_COMPILER)
    set(CMAKE_CUDA_COMPILER $ENV{CUDACXX} CACHE FILEPATH "nvcc")
  endif()

  if(CMAKE_CUDA_COMPILER)
    # An nvcc that is too old, or that rejects this host compiler, must not stop a CPU install.
    file(WRITE ${PROJECT_BINARY_DIR}/nvcc_probe.cu "#include <concepts>\n__global__ void probe() {}\n")
    execute_process(
      COMMAND ${CMAKE_CUDA_COMPILER} -std=c++20 -ccbin ${CMAKE_CXX_COMPILER} -c nvcc_probe.cu
      WORKING_DIRECTORY ${PROJECT_BINARY_DIR}
      RESULT_VARIABLE probe_status OUTPUT_VARIABLE probe_output ERROR_VARIABLE probe_output)
    if(probe_status EQUAL 0)
      set(PATHSUM_HAS_CUDA ON)
    else()
      message(WARNING "pathsum needs CUDA 12 or later, and a host compiler that it accepts. "
                      "${CMAKE_CUDA_COMPILER} said: ${probe_output}")
    endif()
  endif()
  if(NOT PATHSUM_HAS_CUDA AND NOT PATHSUM_CUDA STREQUAL AUTO)
    message(FATAL_ERROR "PATHSUM_CUDA is ${PATHSUM_CUDA}, but no working nvcc was found; put one on PATH")
  endif()
endif()
message(STATUS "pathsum: CUDA back end: ${PATHSUM_HAS_CUDA}")

if(PATHSUM_HAS_CUDA)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(choose_architectures ON)
  endif()
  if(NOT CMAKE_CUDA_HOST_COMPILER)
    set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
  endif()
  set(CMAKE_CUDA_STANDARD 20)
  set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
  enable_language(CUDA)
  find_package(CUDAToolkit REQUIRED)
  if(CMAKE_VERSION VERSION_LESS 3.25.2)  # Debian 12's does not know this flag
    set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
    set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  endif()
  if(choose_architectures)
    # Machine code runs on later GPUs of its major version, and PTX on any later GPU.
    set(architectures 75-real 80-real 90)
    if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
      list(APPEND architectures 100-real 120-real)
    endif()
    set(CMAKE_CUDA_ARCHITECTURES ${architectures} CACHE STRING "GPUs to compile for" FORCE)
  endif()
endif()

function(pathsum_add_cuda_sources target)
  target_sources(${target} PRIVATE ${ARGN})
  # The static runtime looks for a driver only when first used, so the binary loads without one.
  set_target_properties(${target} PROPERTIES CUDA_RUNTIME_LIBRARY Static)
  target_link_libraries(${target} PRIVATE CUDA::cudart_static)
  set(flags --expt-relaxed-constexpr --extended-lambda --resource-usage --threads=0)
  if(PATHSUM_TESTS)
    list(APPEND flags -lineinfo -Werror=all-warnings)
  endif()
  set(launcher sh ${PROJECT_SOURCE_DIR}/cmake/keep-log.sh ${CMAKE_CUDA_COMPILER_LAUNCHER})
  set_target_properties(${target} PROPERTIES CUDA_COMPILER_LAUNCHER "${launcher}")
  # Unfused, a path's score has the bits that the host gives it when it reads the lattice.
  set_source_files_properties(${PROJECT_SOURCE_DIR}/src/decode/cuda/launches.cu PROPERTIES
    COMPILE_OPTIONS --fmad=false)
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${flags}>")
endfunction()
