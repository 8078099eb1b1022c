# Installs the C++ library, for find_package(pathsum).

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/pathsum)
if(SKBUILD)  # for the tests, which ask for it by name, and not for the wheel
  set(component COMPONENT cpp EXCLUDE_FROM_ALL)
endif()
install(TARGETS pathsum EXPORT pathsum-targets ARCHIVE ${component})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ DESTINATION include ${component})
install(EXPORT pathsum-targets NAMESPACE pathsum:: DESTINATION ${package_dir} ${component})

file(CONFIGURE OUTPUT pathsum-config.cmake @ONLY CONTENT [[
include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(Iconv)
find_dependency(ZLIB)
if(@PATHSUM_HAS_CUDA@)
  find_dependency(CUDAToolkit)
endif()
include(${CMAKE_CURRENT_LIST_DIR}/pathsum-targets.cmake)
]])
write_basic_package_version_file(pathsum-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/pathsum-config.cmake ${PROJECT_BINARY_DIR}/pathsum-config-version.cmake
        DESTINATION ${package_dir} ${component})
