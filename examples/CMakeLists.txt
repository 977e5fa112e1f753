descent_require(CLI11)
descent_require(fmt)
find_package(Threads REQUIRED)

set(output "${CMAKE_CURRENT_BINARY_DIR}/output")
file(MAKE_DIRECTORY "${output}")

add_library(example_support STATIC
  support/colours.cpp support/figure.cpp support/landscape.cpp support/script.cpp support/table.cpp)
target_include_directories(example_support PUBLIC .)
target_link_libraries(example_support PUBLIC descent::descent descent_warnings fmt::fmt)

set(examples
  quick_start learning_rate decay momentum ravine local_minimum saddle race
  batch_size online sparse_features schedules rate_finder custom_rule curve_fit multi_start)
foreach(example IN LISTS examples)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE example_support)
  list(APPEND run_examples COMMAND ${example})
endforeach()
target_link_libraries(race PRIVATE CLI11::CLI11)
target_link_libraries(multi_start PRIVATE Threads::Threads)

add_custom_target(demo ${run_examples}
  COMMAND "${CMAKE_COMMAND}" -E echo ""
  COMMAND "${CMAKE_COMMAND}" -E echo "The pictures and CSV files are in ${output}"
  COMMENT "Running the examples"
  WORKING_DIRECTORY "${output}" USES_TERMINAL VERBATIM)

# Left out of `all`, because it is tuned to the machine that builds it.
find_package(ZLIB)
if(ZLIB_FOUND)
  add_executable(fashion_mnist EXCLUDE_FROM_ALL
    fashion_mnist/data.cpp fashion_mnist/main.cpp fashion_mnist/network.cpp)
  target_link_libraries(fashion_mnist PRIVATE example_support CLI11::CLI11 ZLIB::ZLIB)
  target_compile_definitions(fashion_mnist PRIVATE DEFAULT_OUTPUT="${output}")
  # The flag is for Eigen's matrix products; descent needs none. GCC 12 then warns about its own
  # AVX-512 header.
  target_compile_options(fashion_mnist PRIVATE
    $<$<CXX_COMPILER_ID:GNU,Clang>:-march=native>
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
endif()

include("${PROJECT_SOURCE_DIR}/cmake/DescentMpi.cmake")
if(MPI_FOUND)
  add_executable(mpi_train EXCLUDE_FROM_ALL mpi/train.cpp)
  target_include_directories(mpi_train PRIVATE .)
  target_link_libraries(mpi_train PRIVATE descent::descent descent_warnings MPI::MPI_CXX)
  descent_run_on_two_ranks(mpi_demo mpi_train)
endif()
