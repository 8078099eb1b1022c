add_subdirectory(emulator)

# The whole library, with emulated CUDA and every vector width in baseline instructions.
pathsum_add_host_library(pathsum_emulated PORTABLE)
pathsum_add_emulated_cuda_sources(pathsum_emulated ${PATHSUM_CUDA_SOURCES})
if(PATHSUM_PYTHON)
  pathsum_add_python_module(_core_emulated pathsum_emulated emulated_module.cpp)
endif()

include_directories(${PROJECT_SOURCE_DIR}/src)  # tests may see the private headers
add_subdirectory(fuzz/cpp)
add_compile_options(-O1)  # the tests themselves take far longer to compile than to run

find_package(GTest REQUIRED)
file(GLOB test_sources CONFIGURE_DEPENDS cpp/*.cpp)
add_executable(cpp_tests ${test_sources})
pathsum_enable_warnings(cpp_tests)
pathsum_precompile_headers(cpp_tests gmock/gmock.h)
target_compile_definitions(cpp_tests PRIVATE TESTS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(cpp_tests PRIVATE fuzz_targets pathsum GTest::gmock GTest::gtest_main ZLIB::ZLIB)
add_test(NAME cpp COMMAND cpp_tests)

file(GLOB emulated_test_sources CONFIGURE_DEPENDS emulated_cpp/*.cpp)
add_executable(emulated_cpp_tests ${emulated_test_sources})
pathsum_enable_warnings(emulated_cpp_tests)
target_link_libraries(emulated_cpp_tests PRIVATE pathsum_emulated GTest::gmock GTest::gtest_main)
add_test(NAME emulated_cpp COMMAND emulated_cpp_tests)

add_executable(decode_example_emulated ${PROJECT_SOURCE_DIR}/examples/cpp/decode_example.cpp)
pathsum_enable_warnings(decode_example_emulated)
target_compile_definitions(decode_example_emulated PRIVATE HAS_CUDA)
target_include_directories(decode_example_emulated PRIVATE emulator/include)
target_link_libraries(decode_example_emulated PRIVATE pathsum_emulated)

# That this links shows that a build without CUDA lacks nothing, and costs no second compilation.
if(PATHSUM_HAS_CUDA)
  get_target_property(objects pathsum SOURCES)
  list(FILTER objects INCLUDE REGEX TARGET_OBJECTS)
  add_executable(ctc_example_without_cuda ${PROJECT_SOURCE_DIR}/examples/cpp/ctc_example.cpp
    ${PATHSUM_NO_CUDA_SOURCES} ${objects} "$<FILTER:$<TARGET_OBJECTS:pathsum>,EXCLUDE,\\.(cu\\.o|[gp]ch)$>")
  pathsum_enable_warnings(ctc_example_without_cuda)
  target_include_directories(ctc_example_without_cuda PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(ctc_example_without_cuda PRIVATE Threads::Threads ZLIB::ZLIB Iconv::Iconv)
endif()
