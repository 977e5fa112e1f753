# What the tests, examples and benchmarks share. None of it reaches a user of the library.

option(DESCENT_WARNINGS_AS_ERRORS "Make warnings in descent's own programs errors" OFF)
option(DESCENT_HEADER_ONLY "Build descent's tests and examples without descent::compiled" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
if(NOT CMAKE_CXX_STANDARD GREATER 20 OR CMAKE_CXX_STANDARD EQUAL 98)
  set(CMAKE_CXX_STANDARD 20)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

include("${CMAKE_CURRENT_LIST_DIR}/SystemPackages.cmake")

add_library(descent_warnings INTERFACE)
if(MSVC)
  # Templates overflow the default number of sections in an object file, and the sources are UTF-8.
  target_compile_options(descent_warnings INTERFACE /W3 /bigobj /utf-8 /permissive-)
  target_compile_definitions(descent_warnings INTERFACE _CRT_SECURE_NO_WARNINGS)
else()
  set(warnings -Wall -Wextra -Wpedantic -Wconversion -Wshadow)
  if(DESCENT_WARNINGS_AS_ERRORS)
    list(APPEND warnings -Werror)
  endif()
  target_compile_options(descent_warnings INTERFACE
    "$<$<COMPILE_LANGUAGE:CXX>:${warnings}>" $<$<BOOL:${MINGW}>:-Wa,-mbig-obj>)
endif()

target_link_libraries(descent_compiled PRIVATE descent_warnings)

# What the tests and the examples link.
if(DESCENT_HEADER_ONLY)
  set(descent_library descent::descent)
else()
  set(descent_library descent::compiled)
endif()

# The clang23 preset builds with conda-forge's packages of these versions; ./run names them.
set(descent_Catch2_archive
  URL https://github.com/catchorg/Catch2/archive/refs/tags/v3.7.1.tar.gz
  URL_HASH SHA256=c991b247a1a0d7bb9c39aa35faf0fe9e19764213f28ffba3109388e62ee0269c)
set(descent_CLI11_archive
  URL https://github.com/CLIUtils/CLI11/archive/refs/tags/v2.4.2.tar.gz
  URL_HASH SHA256=f2d893a65c3b1324c50d4e682c0cdc021dd0477ae2c048544f39eed6654b699a)
set(descent_fmt_archive
  URL https://github.com/fmtlib/fmt/archive/refs/tags/12.1.0.tar.gz
  URL_HASH SHA256=ea7de4299689e12b6dddd392f9896f08fb0777ac7168897a244a6d6085043fea)
set(descent_muparser_archive
  URL https://github.com/beltoforion/muparser/archive/v2.3.5.tar.gz
  URL_HASH SHA256=20b43cc68c655665db83711906f01b20c51909368973116dfc8d7b3c4ddb5dd4)
set(descent_nlohmann_json_archive
  URL https://github.com/nlohmann/json/releases/download/v3.11.3/json.tar.xz
  URL_HASH SHA256=d6c65aca6b1ed68e7a182f4757257b107ae403032760ed6ef121c9d55e81757d)

find_package(ZLIB QUIET)
if(ZLIB_FOUND)
  descent_search_system_headers_last(ZLIB::ZLIB)
endif()

# Provides the target <package>::<package>, from the installed package or else the archive above.
function(descent_require package)
  if(NOT TARGET ${package}::${package})
    find_package(${package} QUIET NO_MODULE)
    if(${package}_FOUND)
      descent_search_system_headers_last(${package}::${package})
    endif()
  endif()
  if(NOT TARGET ${package}::${package})
    message(STATUS "descent: ${package} is not installed; downloading it")
    include(FetchContent)
    set(FMT_INSTALL OFF)
    # These three are muparser's options.
    set(ENABLE_SAMPLES OFF)
    set(ENABLE_OPENMP OFF)
    set(BUILD_SHARED_LIBS OFF)
    set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
    FetchContent_Declare(${package} ${descent_${package}_archive})
    FetchContent_MakeAvailable(${package})
  endif()
  if(NOT TARGET ${package}::${package})  # muparser's sources do not define the installed name
    add_library(${package}::${package} ALIAS ${package})
  endif()
endfunction()
