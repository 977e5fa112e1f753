if(NOT TARGET Eigen3::Eigen)
  include(CMakeFindDependencyMacro)
  # No version is requested, because no one request is satisfied by both Eigen 3.4 and Eigen 5.
  find_dependency(Eigen3 NO_MODULE)
  if(Eigen3_VERSION VERSION_LESS 3.4)
    set(descent_FOUND FALSE)
    set(descent_NOT_FOUND_MESSAGE
      "descent needs Eigen 3.4 or later and found ${Eigen3_VERSION} in ${Eigen3_DIR}.")
    return()
  endif()
endif()

include("${CMAKE_CURRENT_LIST_DIR}/descent-targets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/Compiled.cmake")
descent_add_compiled("${CMAKE_CURRENT_LIST_DIR}/src")
