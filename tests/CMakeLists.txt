# Every folder here is a suite. Its *_test.cpp files make one program, <folder>_tests, unless the
# folder has a CMakeLists.txt of its own.

set(DESCENT_TEST_SUITES "" CACHE STRING "The folders under tests/ to build; empty for all")
set(DESCENT_SKIPPED_SUITES "" CACHE STRING "The folders under tests/ to leave out")
option(DESCENT_BUILD_FUZZER "Build the checkpoint fuzzer (needs Clang)" OFF)
option(DESCENT_QUICK_TESTS "Build the tests for the least compile time, mostly unoptimized" OFF)

descent_require(Catch2)
find_package(OpenMP COMPONENTS CXX)
find_package(Threads REQUIRED)

# For code that takes much longer to optimize than to run.
set(descent_unoptimized $<$<COMPILE_LANG_AND_ID:CXX,GNU,Clang,AppleClang>:-O0>)
# For code that the presets for optimizer flags must optimize, and that otherwise runs briefly.
set(descent_unoptimized_if_quick $<$<BOOL:${DESCENT_QUICK_TESTS}>:${descent_unoptimized}>)

# GCC spends 7% of its time collecting garbage. This puts that off until it holds 1 GB.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:--param=ggc-min-heapsize=1000000>)

add_library(descent_test_support STATIC EXCLUDE_FROM_ALL support/allocations.cpp)
target_include_directories(descent_test_support PUBLIC . "${PROJECT_SOURCE_DIR}/examples")
target_compile_definitions(descent_test_support PUBLIC
  CATCH_CONFIG_FAST_COMPILE
  DESCENT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(descent_test_support PUBLIC
  ${descent_library} descent_warnings Catch2::Catch2 Threads::Threads
  $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)
# Clang 22 calls Catch2's __COUNTER__ an extension.
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 22)
  target_compile_options(descent_warnings INTERFACE -Wno-c2y-extensions)
endif()

# Catch2 2 has its runner in a header, which takes long to compile. Debian also ships it built by GCC.
get_target_property(catch_type Catch2::Catch2 TYPE)
if(DESCENT_QUICK_TESTS AND catch_type STREQUAL "INTERFACE_LIBRARY" AND TARGET Catch2::Catch2WithMain
   AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND NOT CMAKE_CROSSCOMPILING)
  add_library(descent_test_main INTERFACE)
  target_link_libraries(descent_test_main INTERFACE descent_test_support Catch2::Catch2WithMain)
else()
  add_library(descent_test_main OBJECT EXCLUDE_FROM_ALL support/main.cpp)
  target_link_libraries(descent_test_main PUBLIC descent_test_support)
  target_compile_options(descent_test_main PRIVATE ${descent_unoptimized})
endif()

add_library(descent_test_includes OBJECT EXCLUDE_FROM_ALL "${CMAKE_CURRENT_BINARY_DIR}/includes.cpp")
file(CONFIGURE OUTPUT includes.cpp CONTENT "")
target_link_libraries(descent_test_includes PRIVATE descent_test_support)
target_compile_options(descent_test_includes PRIVATE ${descent_unoptimized})
target_precompile_headers(descent_test_includes PRIVATE support/catch.hpp <descent/descent.hpp>)

# Builds the Catch2 program <suite>_tests from the given sources and registers it as <suite>.
# The sources use the same templates, so compiling them as one file takes less than half the time.
# With OPTIMIZED, the suite keeps the flags of the build type under DESCENT_QUICK_TESTS too.
function(descent_add_test suite)
  cmake_parse_arguments(PARSE_ARGV 1 arg OPTIMIZED "" "")
  add_executable(${suite}_tests ${arg_UNPARSED_ARGUMENTS})
  if(DESCENT_QUICK_TESTS AND NOT arg_OPTIMIZED)
    target_compile_options(${suite}_tests PRIVATE ${descent_unoptimized})
    target_precompile_headers(${suite}_tests REUSE_FROM descent_test_includes)
  endif()
  target_link_libraries(${suite}_tests PRIVATE descent_test_main)
  set_target_properties(${suite}_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  add_test(NAME ${suite} COMMAND ${suite}_tests)
  set_tests_properties(${suite} PROPERTIES TIMEOUT 600)
endfunction()

set(suites ${DESCENT_TEST_SUITES})
if(NOT suites)
  file(GLOB suites CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *)
endif()
list(REMOVE_ITEM suites ${DESCENT_SKIPPED_SUITES})

foreach(suite IN LISTS suites)
  file(GLOB sources CONFIGURE_DEPENDS ${suite}/*_test.cpp)
  if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${suite}/CMakeLists.txt")
    add_subdirectory(${suite})
  elseif(sources)
    descent_add_test(${suite} ${sources})
  elseif(DESCENT_TEST_SUITES)
    message(FATAL_ERROR "DESCENT_TEST_SUITES names ${suite}, but tests/${suite} holds no tests.")
  endif()
endforeach()
