# Installs the C++ library, for find_package(pathsum).

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/pathsum)
install(TARGETS pathsum EXPORT pathsum-targets)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ DESTINATION include)
install(EXPORT pathsum-targets NAMESPACE pathsum:: DESTINATION ${package_dir})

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
        DESTINATION ${package_dir})
