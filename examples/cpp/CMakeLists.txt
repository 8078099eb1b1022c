cmake_minimum_required(VERSION 3.25)
project(pathsum_examples LANGUAGES CXX)

find_package(pathsum REQUIRED)
foreach(example ctc_example decode_example)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE pathsum::pathsum)
endforeach()

find_package(CUDAToolkit QUIET)
if(CUDAToolkit_FOUND)
  target_compile_definitions(decode_example PRIVATE HAS_CUDA)
  target_link_libraries(decode_example PRIVATE CUDA::cudart_static)
endif()
