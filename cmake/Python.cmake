# Finds Python and nanobind, for the extension module and its emulated twin in tests/.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
if(NOT nanobind_DIR)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
find_package(nanobind CONFIG REQUIRED)

# Compiled once for both modules, with the settings that nanobind gives the first.
function(pathsum_add_bindings module)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/bindings/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/module\\.cpp$")
  add_library(pathsum_bindings OBJECT ${sources})
  foreach(property COMPILE_DEFINITIONS COMPILE_OPTIONS INCLUDE_DIRECTORIES)
    set_property(TARGET pathsum_bindings PROPERTY ${property} $<TARGET_PROPERTY:${module},${property}>)
  endforeach()
  get_target_property(libraries ${module} LINK_LIBRARIES)
  target_link_libraries(pathsum_bindings PRIVATE ${libraries})
  pathsum_precompile_headers(pathsum_bindings nanobind/nanobind.h)
endfunction()

function(pathsum_add_python_module name library)
  nanobind_add_module(${name} NB_SUPPRESS_WARNINGS NB_DOMAIN pathsum${name} ${ARGN})
  pathsum_enable_warnings(${name})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/python ${PROJECT_SOURCE_DIR}/src)
  target_compile_definitions(${name} PRIVATE PATHSUM_VERSION="${PROJECT_VERSION}")
  target_link_libraries(${name} PRIVATE ${library})
  if(NOT TARGET pathsum_bindings)
    pathsum_add_bindings(${name})
  endif()
  target_sources(${name} PRIVATE $<TARGET_OBJECTS:pathsum_bindings>)
  if(LINUX)
    # Keeps our static CUDA runtime apart from the one that a framework has loaded.
    target_link_options(${name} PRIVATE LINKER:--exclude-libs,ALL)
  endif()
endfunction()
