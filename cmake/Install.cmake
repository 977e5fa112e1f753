# Installs the headers, the sources of descent::compiled, and the package that find_package(descent) reads.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir "${CMAKE_INSTALL_DATADIR}/cmake/descent")

install(DIRECTORY "${PROJECT_SOURCE_DIR}/include/descent" TYPE INCLUDE)
install(DIRECTORY "${PROJECT_SOURCE_DIR}/src" DESTINATION "${package_dir}")
install(FILES "${PROJECT_SOURCE_DIR}/LICENSE" DESTINATION "${CMAKE_INSTALL_DATADIR}/doc/descent")
install(TARGETS descent EXPORT descent-targets INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(EXPORT descent-targets NAMESPACE descent:: DESTINATION "${package_dir}")

write_basic_package_version_file("${PROJECT_BINARY_DIR}/descent-config-version.cmake"
  COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(FILES
  "${CMAKE_CURRENT_LIST_DIR}/Compiled.cmake"
  "${CMAKE_CURRENT_LIST_DIR}/descent-config.cmake"
  "${PROJECT_BINARY_DIR}/descent-config-version.cmake"
  DESTINATION "${package_dir}")
