descent_require(CLI11)
descent_require(fmt)
descent_require(muparser)
find_package(Threads REQUIRED)

# The small examples take far longer to optimize than to run.
set(gcc_style_release "$<AND:$<CONFIG:Release>,$<CXX_COMPILER_ID:GNU,Clang,AppleClang>>")
add_compile_options($<${gcc_style_release}:-O1>)

set(output "${CMAKE_CURRENT_BINARY_DIR}/output")
file(MAKE_DIRECTORY "${output}")

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(example_support STATIC ${support_sources})
target_include_directories(example_support PUBLIC .)
target_link_libraries(example_support PUBLIC
  ${descent_library} descent_warnings CLI11::CLI11 fmt::fmt Threads::Threads)

file(CONFIGURE OUTPUT includes.cpp CONTENT "")
add_library(example_includes OBJECT "${CMAKE_CURRENT_BINARY_DIR}/includes.cpp")
target_link_libraries(example_includes PRIVATE example_support)
target_precompile_headers(example_includes PRIVATE <descent/descent.hpp> <fmt/core.h>)

# quick_start.cpp is the README's program, letter for letter, so a copy of it gains --help.
file(READ quick_start.cpp code)
string(REPLACE "int main() {" [[#include "support/command_line.hpp"
int main(int argc, char** argv) {
  support::describe(argc, argv, "The README's first program: Adam minimizes a quadratic.");]]
  code "${code}")
file(CONFIGURE OUTPUT quick_start.cpp CONTENT "@code@" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS quick_start.cpp)

# Every .cpp file here is an example. index.html shows them in this order, with a heading
# before some, and then those that are not listed.
set(examples
  quick_start learning_rate decay momentum ravine local_minimum saddle race batch_size
  online sparse_features recommender schedules rate_finder custom_rule lookahead
  curve_fit likelihood gaussian_process close_loops multi_start pid pendulum)
set(heading_before_learning_rate "The classic experiments")
set(heading_before_online "Training, and optimizers of your own")
set(heading_before_curve_fit "Fitting and minimizing")
file(GLOB others CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.cpp)
list(TRANSFORM others REPLACE "\\.cpp$" "")
list(APPEND examples ${others})
list(REMOVE_DUPLICATES examples)
set(descent_examples ${examples} PARENT_SCOPE)

foreach(example IN LISTS examples)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE example_support)
  target_precompile_headers(${example} REUSE_FROM example_includes)
  if(DEFINED heading_before_${example})
    list(APPEND run_examples
      COMMAND "${CMAKE_COMMAND}" -E echo "<h2>${heading_before_${example}}</h2>" >> index.html)
  endif()
  list(APPEND run_examples COMMAND "${CMAKE_COMMAND}" -E env DESCENT_DEMO_INDEX=index.html
    "../$<$<BOOL:${CMAKE_CONFIGURATION_TYPES}>:$<CONFIG>/>$<TARGET_FILE_NAME:${example}>")
endforeach()
file(GLOB race_sources CONFIGURE_DEPENDS race/*.cpp)
add_library(race_parts STATIC ${race_sources})
target_link_libraries(race_parts PUBLIC example_support PRIVATE muparser::muparser)
target_link_libraries(race PRIVATE race_parts)
set_property(TARGET quick_start PROPERTY SOURCES "${CMAKE_CURRENT_BINARY_DIR}/quick_start.cpp")

add_custom_target(demo
  COMMAND "${CMAKE_COMMAND}" -E copy "${CMAKE_CURRENT_SOURCE_DIR}/support/index_head.html" index.html
  ${run_examples}
  COMMAND "${CMAKE_COMMAND}" -E echo ""
  COMMAND "${CMAKE_COMMAND}" -E echo "Open ${output}/index.html to see the pictures."
  DEPENDS ${examples} COMMENT "Running the examples"
  WORKING_DIRECTORY "${output}" USES_TERMINAL VERBATIM)

add_subdirectory(device)
add_subdirectory(fine_tune)

# Left out of `all`, because it is tuned to the machine that builds it.
if(ZLIB_FOUND)
  add_executable(fashion_mnist EXCLUDE_FROM_ALL
    fashion_mnist/data.cpp fashion_mnist/main.cpp fashion_mnist/network.cpp)
  target_link_libraries(fashion_mnist PRIVATE example_support ZLIB::ZLIB)
  target_compile_definitions(fashion_mnist PRIVATE DEFAULT_OUTPUT="${output}")
  # The flag is for Eigen's matrix products; descent needs none. GCC 12 then warns about its own
  # AVX-512 header.
  target_compile_options(fashion_mnist PRIVATE
    $<${gcc_style_release}:-O3>
    $<$<CXX_COMPILER_ID:GNU,Clang>:-march=native>
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
endif()

include("${PROJECT_SOURCE_DIR}/cmake/DescentMpi.cmake")
if(MPI_FOUND)
  add_executable(mpi_train EXCLUDE_FROM_ALL mpi/train.cpp)
  target_link_libraries(mpi_train PRIVATE example_support MPI::MPI_CXX)
  descent_run_on_two_ranks(mpi_demo mpi_train)
endif()
