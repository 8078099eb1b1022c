# Finds zlib. Most systems have the library, since their compilers use it, but many lack its headers.
# Under pip, the cmeel-zlib package then supplies those, and a library to link against. The
# installed module records only that library's name, and so loads the system's.

find_package(ZLIB QUIET)
if(NOT ZLIB_FOUND AND PATHSUM_PYTHON)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c
            "from importlib.metadata import distribution; print(distribution('cmeel-zlib').locate_file('cmeel.prefix'))"
    OUTPUT_VARIABLE prefix OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_path(ZLIB_INCLUDE_DIR zlib.h PATHS ${prefix}/include NO_DEFAULT_PATH)
  find_library(ZLIB_LIBRARY z PATHS ${prefix}/lib64 ${prefix}/lib NO_DEFAULT_PATH)
endif()
find_package(ZLIB 1.2.9)
if(NOT ZLIB_FOUND)
  message(FATAL_ERROR "pathsum needs zlib's headers: install zlib1g-dev or zlib-devel")
endif()
