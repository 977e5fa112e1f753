# Provides Eigen3::Eigen: the parent project's, else an installed one, else a download.

if(TARGET Eigen3::Eigen)
  return()
endif()

# No version is requested, because no one request is satisfied by both Eigen 3.4 and Eigen 5.
find_package(Eigen3 QUIET NO_MODULE)
if(Eigen3_FOUND)
  if(Eigen3_VERSION VERSION_LESS 3.4)
    message(FATAL_ERROR
      "descent needs Eigen 3.4 or later and found ${Eigen3_VERSION} in ${Eigen3_DIR}. Point "
      "Eigen3_DIR at a newer one, or set CMAKE_DISABLE_FIND_PACKAGE_Eigen3=ON to download one.")
  endif()
  return()
endif()

message(STATUS "descent: Eigen is not installed; downloading the headers of Eigen 3.4.0")
include(FetchContent)
# A SOURCE_SUBDIR without a CMakeLists.txt keeps Eigen's own targets and install rules out.
FetchContent_Declare(descent_eigen
  URL https://gitlab.com/libeigen/eigen/-/archive/3.4.0/eigen-3.4.0.tar.gz
  URL_HASH SHA256=8586084f71f9bde545ee7fa6d00288b264a2b7ac3607b974e54d13e7162c1c72
  SOURCE_SUBDIR headers-only)
FetchContent_MakeAvailable(descent_eigen)
add_library(Eigen3::Eigen INTERFACE IMPORTED)
target_include_directories(Eigen3::Eigen INTERFACE "${descent_eigen_SOURCE_DIR}")
