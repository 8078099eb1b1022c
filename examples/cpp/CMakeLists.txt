cmake_minimum_required(VERSION 3.25)
project(pathsum_examples LANGUAGES CXX)

# Use an installed pathsum, or build it as part of this project.
if(PATHSUM_CHECKOUT)
  add_subdirectory(${PATHSUM_CHECKOUT} pathsum)
else()
  find_package(pathsum REQUIRED)
endif()

foreach(example ctc_example decode_example)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE pathsum::pathsum)
endforeach()

find_package(CUDAToolkit QUIET)
if(CUDAToolkit_FOUND)
  target_compile_definitions(decode_example PRIVATE HAS_CUDA)
  target_link_libraries(decode_example PRIVATE CUDA::cudart_static)
endif()
