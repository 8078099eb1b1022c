add_library(fuzz_targets OBJECT targets.cpp)
pathsum_enable_warnings(fuzz_targets)
target_include_directories(fuzz_targets INTERFACE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(fuzz_targets PRIVATE pathsum)

# Only Clang can link it, but any compiler can check it.
add_library(fuzz_main OBJECT main.cpp)
pathsum_enable_warnings(fuzz_main)
if(CMAKE_CXX_FLAGS MATCHES fuzzer-no-link)
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzz_main fuzz_targets pathsum -fsanitize=fuzzer)
endif()
