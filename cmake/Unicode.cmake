# The C++ library knows letter case and accents only by the process's locale, so the tables come
# from Python's standard library. They are written while configuring, where the linters find them.

function(pathsum_write_unicode_tables)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
  set(script ${PROJECT_SOURCE_DIR}/cmake/unicode_tables.py)
  set(folder ${PROJECT_BINARY_DIR}/generated)
  if(${script} IS_NEWER_THAN ${folder}/unicode_tables.inc)
    file(MAKE_DIRECTORY ${folder})
    execute_process(COMMAND ${Python_EXECUTABLE} ${script} ${folder}/unicode_tables.inc
                    COMMAND_ERROR_IS_FATAL ANY)
  endif()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
  set_property(SOURCE ${PROJECT_SOURCE_DIR}/src/lang/unicode.cpp PROPERTY INCLUDE_DIRECTORIES ${folder})
endfunction()

pathsum_write_unicode_tables()
