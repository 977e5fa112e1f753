# What the tests, examples and benchmarks share. None of it reaches a user of the library.

option(DESCENT_WARNINGS_AS_ERRORS "Make warnings in descent's own programs errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

add_library(descent_warnings INTERFACE)
if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  target_compile_options(descent_warnings INTERFACE
    -Wall -Wextra -Wpedantic -Wconversion -Wshadow $<$<BOOL:${DESCENT_WARNINGS_AS_ERRORS}>:-Werror>)
endif()

set(descent_Catch2_archive
  URL https://github.com/catchorg/Catch2/archive/refs/tags/v3.7.1.tar.gz
  URL_HASH SHA256=c991b247a1a0d7bb9c39aa35faf0fe9e19764213f28ffba3109388e62ee0269c)
set(descent_CLI11_archive
  URL https://github.com/CLIUtils/CLI11/archive/refs/tags/v2.4.2.tar.gz
  URL_HASH SHA256=f2d893a65c3b1324c50d4e682c0cdc021dd0477ae2c048544f39eed6654b699a)
set(descent_fmt_archive
  URL https://github.com/fmtlib/fmt/archive/refs/tags/11.0.2.tar.gz
  URL_HASH SHA256=6cb1e6d37bdcb756dbbe59be438790db409cdb4868c66e888d5df9f13f7c027f)

# Provides the target <package>::<package>, from the installed package or else the archive above.
function(descent_require package)
  if(NOT TARGET ${package}::${package})
    find_package(${package} QUIET NO_MODULE)
  endif()
  if(NOT TARGET ${package}::${package})
    message(STATUS "descent: ${package} is not installed; downloading it")
    include(FetchContent)
    set(FMT_INSTALL OFF)
    FetchContent_Declare(${package} ${descent_${package}_archive})
    FetchContent_MakeAvailable(${package})
  endif()
endfunction()
